# The smallest stack. Point the Secret at a bucket of your own, and name a class that you have.
apiVersion: v1
kind: Secret
metadata:
  name: store
stringData:
  endpoint: http://minio.minio.svc:9000
  bucketnames: loki
  access_key_id: loki
  access_key_secret: change-me
---
apiVersion: loki.grafana.com/v1
kind: LokiStack
metadata:
  name: logs
spec:
  size: 1x.demo
  storageClassName: standard
  storage:
    secret: {name: store, type: s3}
    schemas: [{version: v13, effectiveDate: "2024-04-01"}]
