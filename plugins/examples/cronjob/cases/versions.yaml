about: An object of the earlier version is served, and an old client keeps a time zone that it cannot see.
steps:
- apply:
  - apiVersion: batch.example.com/v1alpha1
    kind: CronJob
    metadata: {name: report}
    spec:
      schedule: "0 12 * * *"
      suspend: false
      jobTemplate: {spec: {template: {spec: {containers: [{name: report, image: busybox, resources: {limits: {cpu: "0.5"}}}]}}}}
    status: {lastScheduleTime: "2030-01-01T00:00:00Z"}
  expect:
    objects:
      CronJob.batch.example.com/report: {apiVersion: batch.example.com/v1, spec: {schedule: {cron: "0 12 * * *"}, suspend: false}}
- patch: {CronJob.batch.example.com/report: {spec: {schedule: {timeZone: Asia/Tokyo}}}}
  expect:
    objects:
      CronJob.batch.example.com/report:
        apiVersion: batch.example.com/v1alpha1
        metadata: {annotations: {batch.example.com/time-zone: Asia/Tokyo}}
        spec: {schedule: "0 12 * * *"}
- name: noon in Tokyo
  advance: timer
  expect: {children: [Job/report-31557780]}
