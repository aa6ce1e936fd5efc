// Package v1alpha1 is the earlier version, whose schedule is one string and has no time zone.
// +kubebuilder:object:generate=true
// +groupName=batch.example.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "example.com/cronjob/api/v1"
)

// AddToScheme registers the types of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(schema.GroupVersion{Group: v1.GroupVersion.Group, Version: "v1alpha1"}, &CronJob{})
	return nil
}

// CronJobSpec is what the user asks for.
type CronJobSpec struct {
	// When to run, as in "30 2 * * MON".
	Schedule string `json:"schedule"`

	v1.Runs `json:",inline"`
}

// CronJob starts Jobs on a schedule.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type CronJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec CronJobSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status v1.CronJobStatus `json:"status,omitzero"`
}

// timeZoneAnnotation keeps what this version has no field for, so that an old client loses nothing.
const timeZoneAnnotation = "batch.example.com/time-zone"

// ConvertTo fills the hub. The SDK has copied the metadata.
func (c *CronJob) ConvertTo(hub *v1.CronJob) error {
	hub.Spec.Schedule = v1.Schedule{Cron: c.Spec.Schedule, TimeZone: c.Annotations[timeZoneAnnotation]}
	hub.Spec.Runs, hub.Status = c.Spec.Runs, c.Status
	delete(hub.Annotations, timeZoneAnnotation)
	return nil
}

// ConvertFrom is the way back.
func (c *CronJob) ConvertFrom(hub *v1.CronJob) error {
	c.Spec.Schedule, c.Spec.Runs, c.Status = hub.Spec.Schedule.Cron, hub.Spec.Runs, hub.Status
	if zone := hub.Spec.Schedule.TimeZone; zone != "" {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, timeZoneAnnotation, zone)
	}
	return nil
}
