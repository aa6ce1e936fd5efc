about: Keeps the newest Jobs of each ending, and with a limit of none still runs each time only once.
play: true
include: [_report.yaml]
steps:
- patch:
    CronJob.batch.example.com/report:
      spec: {successfulJobsHistoryLimit: 1, jobTemplate: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never}}}}}
- advance: timer
- name: the older success goes
  advance: timer
  expect: {children: [Job/report-31557610]}
- pods: [{name: "*", state: crashing}]
  advance: timer
- name: the older failure goes, and the success stays
  advance: timer
  expect: {children: [Job/report-31557610, Job/report-31557620]}
- name: no history
  pods: []
  patch: {CronJob.batch.example.com/report: {spec: {successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0}}}
  advance: timer
  expect:
    children: []
    objects:
      CronJob.batch.example.com/report: {status: {active: null, lastScheduleTime: "2030-01-01T00:25:00Z"}}
