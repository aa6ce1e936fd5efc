package main

import (
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle/pintletest"

	v1 "example.com/cronjob/api/v1"
)

func TestStartsOnlyTheLatestRunThatIsDue(t *testing.T) {
	const day = 24 * time.Hour
	// The clock of a bubble starts at midnight UTC, on Saturday 1 January 2000.
	for _, row := range []struct {
		name         string
		schedule     v1.Schedule
		after        time.Duration
		scheduledFor string
		next         time.Duration
	}{
		{"not yet", v1.Schedule{Cron: "@hourly"}, 59 * time.Minute, "", time.Minute},
		{"on the second", v1.Schedule{Cron: "@hourly"}, time.Hour, "2000-01-01T01:00:00Z", time.Hour},
		{"years of misses", v1.Schedule{Cron: "* * * * *"}, 731*day + 90*time.Second, "2002-01-01T00:01:00Z", 30 * time.Second},
		{"uneven gaps", v1.Schedule{Cron: "0,1 9 * * MON"}, 4 * day, "2000-01-03T09:01:00Z", 5*day + 9*time.Hour},
		{"a time zone", v1.Schedule{Cron: "0 12 * * *", TimeZone: "Asia/Tokyo"}, 4 * time.Hour, "2000-01-01T03:00:00Z", 23 * time.Hour},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cronJob := &v1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "report", CreationTimestamp: metav1.Now()}}
				cronJob.Spec.Schedule = row.schedule
				cronJob.Spec.JobTemplate.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main"}}
				time.Sleep(row.after)

				result := pintletest.Cluster{Plugin: newPlugin()}.Reconcile(t, cronJob)
				var job batchv1.Job
				if write := result.Writes[len(result.Writes)-1]; write.Method == "Apply" {
					result.Child(t, write.Object.Name, &job)
				}
				if got := job.Annotations[timeAnnotation]; got != row.scheduledFor || *result.RequeueAfter != row.next {
					t.Errorf("it starts a Job for %q, and comes back in %v", got, *result.RequeueAfter)
				}
			})
		})
	}
}
