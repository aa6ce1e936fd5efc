// Package v1 is the version that the plugin works with, and that is stored.
// +kubebuilder:object:generate=true
// +groupName=batch.example.com
package v1

import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the apiVersion of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "batch.example.com", Version: "v1"}

// AddToScheme registers the types of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &CronJob{})
	return nil
}

// ConcurrencyPolicy is what happens when a run is due and an earlier one has not finished.
// +kubebuilder:validation:Enum=Allow;Forbid;Replace
type ConcurrencyPolicy string

// The values of ConcurrencyPolicy.
const (
	Allow   ConcurrencyPolicy = "Allow"   // Both run.
	Forbid  ConcurrencyPolicy = "Forbid"  // The new one waits.
	Replace ConcurrencyPolicy = "Replace" // The earlier one is deleted.
)

// CronJobSpec is what the user asks for.
type CronJobSpec struct {
	// When to run.
	Schedule Schedule `json:"schedule"`

	Runs `json:",inline"`
}

// Schedule is a set of times.
type Schedule struct {
	// The minute, hour, day of the month, month and day of the week, as in "30 2 * * MON", or a word such as @daily.
	Cron string `json:"cron"`
	// A name such as Europe/Lisbon. Default: UTC.
	// +kubebuilder:validation:MinLength=1
	TimeZone string `json:"timeZone,omitempty"`
}

// Runs is the part of the spec that every version has.
type Runs struct {
	// What to run. The plugin checks its fields, which keeps the CRD small.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	JobTemplate batchv1.JobTemplateSpec `json:"jobTemplate"`
	// Default: Allow.
	ConcurrencyPolicy ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	// A run that would start later than this after its time is skipped. Default: no deadline.
	// +kubebuilder:validation:Minimum=1
	StartingDeadlineSeconds *int32 `json:"startingDeadlineSeconds,omitempty"`
	// Starts no further run. One that has begun goes on.
	Suspend bool `json:"suspend,omitempty"`
	// How many Jobs that have succeeded are kept. Default: 3.
	// +kubebuilder:validation:Minimum=0
	SuccessfulJobsHistoryLimit *int32 `json:"successfulJobsHistoryLimit,omitempty"`
	// How many Jobs that have failed are kept. Default: 1.
	// +kubebuilder:validation:Minimum=0
	FailedJobsHistoryLimit *int32 `json:"failedJobsHistoryLimit,omitempty"`
}

// CronJobStatus is what the plugin has found.
type CronJobStatus struct {
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The names of the Jobs that have not finished.
	Active []string `json:"active,omitempty"`
	// The time for which the latest Job was started.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CronJob starts Jobs on a schedule.
// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Schedule,type=string,JSONPath=.spec.schedule.cron
// +kubebuilder:printcolumn:name=Last,type=date,JSONPath=.status.lastScheduleTime
type CronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec CronJobSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status CronJobStatus `json:"status,omitzero"`
}
