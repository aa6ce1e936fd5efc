package main

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle"

	v1 "example.com/cronjob/api/v1"
)

// reconcile names the Jobs that should exist. The host deletes those that it leaves out.
func reconcile(call *pintle.Call, cronJob *v1.CronJob) (pintle.Result, error) {
	cronJob.Status.ObservedGeneration = cronJob.Generation
	// Webhooks may be off.
	setDefaults(&cronJob.Spec)
	schedule, err := validate(cronJob)
	if err != nil {
		setReady(call, cronJob, metav1.ConditionFalse, "Invalid", err.Error())
		return pintle.Result{}, pintle.TerminalError(err)
	}
	jobs, err := listJobs(call, cronJob)
	if err != nil {
		return pintle.Result{}, err
	}

	active := withEnding(jobs, "")
	cronJob.Status.Active = names(active)
	call.Routine(&batchv1.Job{})
	report(call, cronJob)

	// Until the status has a Job's time, only that Job keeps its run from starting again, so none may go.
	if last := cronJob.Status.LastScheduleTime; len(jobs) > 0 && (last == nil || jobs[0].scheduledFor.After(last.Time)) {
		cronJob.Status.LastScheduleTime = &metav1.Time{Time: jobs[0].scheduledFor}
		return pintle.Waiting("the status to record the Job %s", jobs[0].Name), nil
	}

	due, isDue := dueRun(cronJob, schedule)
	switch policy := cronJob.Spec.ConcurrencyPolicy; {
	case !isDue || policy == v1.Forbid && len(active) > 0:
	case policy == v1.Replace && len(active) > 0:
		// Their deletion brings the call that starts the new one.
		active = nil
	default:
		job := newJob(cronJob, due)
		call.Apply(job, pintle.CreateOnly)
		call.Eventf(corev1.EventTypeNormal, "Starting", "Starting the Job %s", job.Name)
	}
	succeeded := first(withEnding(jobs, batchv1.JobComplete), *cronJob.Spec.SuccessfulJobsHistoryLimit)
	failed := first(withEnding(jobs, batchv1.JobFailed), *cronJob.Spec.FailedJobsHistoryLimit)
	for _, job := range slices.Concat(active, succeeded, failed) {
		call.Keep(job.Job)
	}
	if !cronJob.Spec.Suspend {
		call.RequeueAfter(time.Until(schedule.next(time.Now())))
	}
	return pintle.Complete(), nil
}

// dueRun is the latest time that has come and has had no Job. Earlier ones that were missed are skipped.
func dueRun(cronJob *v1.CronJob, schedule schedule) (due time.Time, isDue bool) {
	since, now := cronJob.CreationTimestamp.Time, time.Now()
	if last := cronJob.Status.LastScheduleTime; last != nil {
		since = last.Time
	}
	due, isDue = schedule.latest(since, now)
	deadline := cronJob.Spec.StartingDeadlineSeconds
	isLate := deadline != nil && now.Sub(due) > time.Duration(*deadline)*time.Second
	return due, isDue && !isLate && !cronJob.Spec.Suspend
}

func report(call *pintle.Call, cronJob *v1.CronJob) {
	switch refusals := call.Refusals(); {
	case len(refusals) > 0:
		setReady(call, cronJob, metav1.ConditionFalse, "Refused", refusals[0].Message)
	case cronJob.Spec.Suspend:
		setReady(call, cronJob, metav1.ConditionTrue, "Suspended", "")
	default:
		setReady(call, cronJob, metav1.ConditionTrue, "Scheduled", "")
	}
}

func setReady(call *pintle.Call, cronJob *v1.CronJob, status metav1.ConditionStatus, reason, message string) {
	call.SetHealthy(status == metav1.ConditionTrue)
	meta.SetStatusCondition(&cronJob.Status.Conditions, metav1.Condition{
		Type:               "Ready",
		Status:             status,
		Reason:             reason,
		Message:            message,
		ObservedGeneration: cronJob.Generation,
	})
}
