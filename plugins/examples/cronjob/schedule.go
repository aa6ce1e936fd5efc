package main

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "example.com/cronjob/api/v1"
)

type schedule struct {
	cron.Schedule
	zone *time.Location
}

func parseSchedule(spec v1.Schedule, path *field.Path) (schedule, field.ErrorList) {
	refuse := func(name, value, cause string) (schedule, field.ErrorList) {
		return schedule{}, field.ErrorList{field.Invalid(path.Child(name), value, cause)}
	}
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil {
		return refuse("timeZone", spec.TimeZone, "give a name such as Europe/Lisbon")
	}
	if strings.Contains(spec.Cron, "TZ=") {
		return refuse("cron", spec.Cron, "put the time zone in timeZone")
	}
	// Its times would depend on when it is asked, and not on the calendar.
	if strings.HasPrefix(spec.Cron, "@every") {
		return refuse("cron", spec.Cron, `give fixed times, such as "*/5 * * * *"`)
	}
	parsed, err := cron.ParseStandard(spec.Cron)
	if err != nil {
		return refuse("cron", spec.Cron, err.Error())
	}
	if parsed.Next(time.Now()).IsZero() {
		return refuse("cron", spec.Cron, "no day in the next five years fits it")
	}
	return schedule{parsed, zone}, nil
}

func (s schedule) next(after time.Time) time.Time {
	return s.Next(after.In(s.zone))
}

// latest is the last time that is after since and not after now. However many were missed, it takes
// some thirty steps, as it halves the interval.
func (s schedule) latest(since, now time.Time) (due time.Time, isDue bool) {
	isFollowed := func(t time.Time) bool {
		next := s.next(t)
		return !next.IsZero() && !next.After(now)
	}
	if !isFollowed(since) {
		return time.Time{}, false
	}
	for until := now; until.Sub(since) > time.Second; {
		if middle := since.Add(until.Sub(since) / 2); isFollowed(middle) {
			since = middle
		} else {
			until = middle
		}
	}
	return s.next(since), true
}
