name: runs
about: Starts a Job each time that its timer is due, and tells of them in the status.
include: [_report.yaml]
steps:
- name: the first run
  advance: timer
  expect:
    children: [Job/report-31557605]
    events: [{reason: Starting, message: report-31557605}]
    objects:
      Job/report-31557605: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{command: [date]}]}}}}
      CronJob.batch.example.com/report: {status: {active: [report-31557605], lastScheduleTime: "2030-01-01T00:05:00Z"}}
- name: a new template is for later runs
  patch: {CronJob.batch.example.com/report: {spec: {jobTemplate: {metadata: {labels: {team: sales}}}}}}
  expect:
    unchanged: [Job/report-31557605]
- advance: timer
  expect:
    objects:
      Job/report-31557610: {metadata: {labels: {team: sales}}}
- name: a Job that is deleted does not run again
  delete: [Job/report-31557610]
  expect:
    children: [Job/report-31557605]
---
name: missed
about: Of the runs that were missed, only the latest starts, and only within its deadline.
include: [_report.yaml]
steps:
- name: an hour at once
  advance: 62m
  expect: {children: [Job/report-31557660]}
- patch: {CronJob.batch.example.com/report: {spec: {startingDeadlineSeconds: 60}}}
- name: too late
  advance: 5m
  expect: {children: [Job/report-31557660]}
- name: the next is in time
  advance: timer
  expect: {children: [Job/report-31557660, Job/report-31557670]}
---
name: suspended
about: Starts nothing while it is suspended.
include: [_report.yaml]
steps:
- patch: {CronJob.batch.example.com/report: {spec: {suspend: true}}}
- advance: 11m
  restart: true
  expect: {children: []}
- patch: {CronJob.batch.example.com/report: {spec: {suspend: false}}}
  expect: {children: [Job/report-31557610]}
---
name: refused
about: A Job that the server refuses shows in the status, and starts once it can.
include: [_report.yaml]
steps:
- refuse: {Job/*: {message: over quota}}
  advance: timer
  expect:
    healthy: false
    objects:
      CronJob.batch.example.com/report:
        status: {lastScheduleTime: "2030-01-01T00:00:00Z", conditions: [{type: Ready, status: "False", message: {$contains: over quota}}]}
- refuse: {Job/*: null}
  expect: {healthy: true, children: [Job/report-31557605]}
