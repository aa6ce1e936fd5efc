package main

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pintle.dev/pintle"

	v1 "example.com/cronjob/api/v1"
)

// A Job's name becomes a label of at most 63 characters, and ends with a dash and up to ten digits.
const maxNameLength = 52

func admitDefaults(_ *pintle.Review, cronJob *v1.CronJob) error {
	setDefaults(&cronJob.Spec)
	return nil
}

func admit(review *pintle.Review, cronJob, old *v1.CronJob) error {
	// The host's own marks must get through, even on an object that was stored with webhooks off.
	if old != nil {
		if setDefaults(&old.Spec); equality.Semantic.DeepEqual(old.Spec, cronJob.Spec) {
			return nil
		}
	}
	if *cronJob.Spec.FailedJobsHistoryLimit == 0 {
		review.Warnf("spec.failedJobsHistoryLimit: a Job that fails will be deleted with its logs")
	}
	_, err := validate(cronJob)
	return err
}

func setDefaults(spec *v1.CronJobSpec) {
	spec.ConcurrencyPolicy = cmp.Or(spec.ConcurrencyPolicy, v1.Allow)
	spec.SuccessfulJobsHistoryLimit = cmp.Or(spec.SuccessfulJobsHistoryLimit, new(int32(3)))
	spec.FailedJobsHistoryLimit = cmp.Or(spec.FailedJobsHistoryLimit, new(int32(1)))
	pod := &spec.JobTemplate.Spec.Template.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyOnFailure)
}

// validate finds now what would otherwise fail only when the first run is due.
func validate(cronJob *v1.CronJob) (schedule, error) {
	schedule, faults := parseSchedule(cronJob.Spec.Schedule, field.NewPath("spec", "schedule"))
	if len(cronJob.Name) > maxNameLength {
		faults = append(faults, field.TooLong(field.NewPath("metadata", "name"), cronJob.Name, maxNameLength))
	}
	pod, path := cronJob.Spec.JobTemplate.Spec.Template.Spec, field.NewPath("spec", "jobTemplate", "spec", "template", "spec")
	if len(pod.Containers) == 0 {
		faults = append(faults, field.Required(path.Child("containers"), "give at least one"))
	}
	if pod.RestartPolicy == corev1.RestartPolicyAlways {
		faults = append(faults, field.NotSupported(path.Child("restartPolicy"), pod.RestartPolicy, []string{"OnFailure", "Never"}))
	}
	return schedule, faults.ToAggregate()
}
