package main

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle"

	v1 "example.com/cronjob/api/v1"
)

const (
	ownerLabel = "batch.example.com/cronjob"
	// timeAnnotation is the time that a Job was started for. It makes the Jobs the record of what has run.
	timeAnnotation = "batch.example.com/scheduled-for"
)

type job struct {
	*batchv1.Job
	scheduledFor time.Time
}

// newJob has a name that follows from its time, so a run cannot start twice.
func newJob(cronJob *v1.CronJob, due time.Time) *batchv1.Job {
	template := cronJob.Spec.JobTemplate.DeepCopy()
	job := &batchv1.Job{Spec: template.Spec}
	job.Name = fmt.Sprintf("%s-%d", cronJob.Name, due.Unix()/60)
	job.Labels, job.Annotations, job.Finalizers = template.Labels, template.Annotations, template.Finalizers
	metav1.SetMetaDataLabel(&job.ObjectMeta, ownerLabel, cronJob.Name)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, timeAnnotation, due.UTC().Format(time.RFC3339))
	return job
}

// listJobs returns the newest first.
func listJobs(call *pintle.Call, cronJob *v1.CronJob) ([]job, error) {
	var list batchv1.JobList
	err := call.List(&list,
		pintle.MatchingLabels(map[string]string{ownerLabel: cronJob.Name}),
		pintle.OnlyFields("/metadata/annotations", "/metadata/ownerReferences", "/status/conditions"))
	var jobs []job
	for _, item := range list.Items {
		if !metav1.IsControlledBy(&item, cronJob) {
			continue
		}
		scheduledFor, err := time.Parse(time.RFC3339, item.Annotations[timeAnnotation])
		if err != nil {
			return nil, fmt.Errorf("the Job %s has no time in its annotation %s; delete that Job", item.Name, timeAnnotation)
		}
		jobs = append(jobs, job{&item, scheduledFor})
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return b.scheduledFor.Compare(a.scheduledFor) })
	return jobs, err
}

// ending is empty for a Job that has not finished.
func (j job) ending() batchv1.JobConditionType {
	for _, condition := range j.Status.Conditions {
		isFinal := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		if isFinal && condition.Status == corev1.ConditionTrue {
			return condition.Type
		}
	}
	return ""
}

func withEnding(jobs []job, ending batchv1.JobConditionType) []job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.ending() != ending })
}

func first(jobs []job, limit int32) []job {
	return jobs[:min(len(jobs), int(limit))]
}

func names(jobs []job) (names []string) {
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	return names
}
