about: Fills in the defaults, and refuses at once what would fail when a run is due.
admission: true
steps:
- name: defaults
  apply: [../samples/report.yaml]
  expect:
    warnings: []
    objects:
      CronJob.batch.example.com/report:
        spec:
          concurrencyPolicy: Allow
          successfulJobsHistoryLimit: 3
          failedJobsHistoryLimit: 1
          jobTemplate:
            $exactly: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: report, image: "busybox:1.37", command: [date]}]}}}}
- patch: {CronJob.batch.example.com/report: {spec: {failedJobsHistoryLimit: 0}}}
  expect: {warnings: [deleted with its logs]}
- patch: {CronJob.batch.example.com/report: {spec: {schedule: {cron: "61 * * * *"}, jobTemplate: {spec: {template: {spec: {containers: null}}}}}}}
  expect: {denied: [spec.schedule.cron, spec.jobTemplate.spec.template.spec.containers]}
- patch: {CronJob.batch.example.com/report: {spec: {schedule: {cron: "0 0 30 2 *"}}}}
  expect: {denied: no day in the next five years}
- patch: {CronJob.batch.example.com/report: {spec: {schedule: {timeZone: Mars/Olympus}}}}
  expect: {denied: spec.schedule.timeZone}
- patch: {CronJob.batch.example.com/report: {spec: {jobTemplate: {spec: {backofLimit: 1}}}}}
  expect: {denied: "spec.jobTemplate.spec.backofLimit: the plugin has no such field"}
- name: with webhooks off, the same is said in the status
  admission: false
  patch: {CronJob.batch.example.com/report: {spec: {schedule: {cron: "@every 1m"}}}}
  expect:
    outcome: {invalid: spec.schedule.cron}
    objects:
      CronJob.batch.example.com/report: {status: {conditions: [{type: Ready, reason: Invalid}]}}
