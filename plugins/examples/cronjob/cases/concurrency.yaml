name: forbid
about: A run waits until the one before it has finished.
include: [_report.yaml]
steps:
- patch: {CronJob.batch.example.com/report: {spec: {concurrencyPolicy: Forbid}}}
- advance: timer
- advance: timer
  expect: {children: [Job/report-31557605]}
- ready: [Job/report-31557605]
  expect: {children: [Job/report-31557605, Job/report-31557610]}
---
name: replace
about: A run takes the place of the one that has not finished.
include: [_report.yaml]
steps:
- patch: {CronJob.batch.example.com/report: {spec: {concurrencyPolicy: Replace}}}
- advance: timer
- advance: timer
  expect:
    children: [Job/report-31557610]
    objects:
      CronJob.batch.example.com/report: {status: {active: [report-31557610]}}
