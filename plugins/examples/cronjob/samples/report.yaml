apiVersion: batch.example.com/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule:
    cron: "*/5 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - {name: report, image: "busybox:1.37", command: [date]}
