# The smallest stack, held back so that a case can patch it before its first reconcile.
steps:
- name: a stack that is not managed yet
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: store}
    stringData: {endpoint: "http://objects.example:9000", bucketnames: lines, access_key_id: writer, access_key_secret: hunter2-hunter2}
  - apiVersion: loki.grafana.com/v1
    kind: LokiStack
    metadata: {name: logs}
    spec:
      managementState: Unmanaged
      size: 1x.demo
      storageClassName: standard
      storage: {secret: {name: store, type: s3}, schemas: [{version: v13, effectiveDate: "2025-01-01"}]}
  expect: {outcome: paused, unchanged: ["*"]}
