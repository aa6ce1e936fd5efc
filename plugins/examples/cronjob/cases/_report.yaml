# A case's clock starts at 2030-01-01T00:00:00Z, which is minute 31557600, and a Job is named by its minute.
# A real server would date the CronJob by its own clock, so the status says where its schedule starts.
given:
- ../samples/report.yaml
steps:
- name: create
  patch: {CronJob.batch.example.com/report: {status: {lastScheduleTime: "2030-01-01T00:00:00Z"}}}
  expect:
    children: []
    objects:
      CronJob.batch.example.com/report: {status: {conditions: [{type: Ready, status: "True", reason: Scheduled}]}}
