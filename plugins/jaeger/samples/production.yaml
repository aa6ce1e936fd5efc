# Autoscaled collectors and a query on an Elasticsearch that you run, with nightly clean-up.
apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata:
  name: archive
spec:
  strategy: production
  collector:
    maxReplicas: 5
    resources:
      requests: {cpu: 100m, memory: 128Mi}
  ingress:
    hosts: [traces.example.com]
  storage:
    type: elasticsearch
    options:
      es.server-urls: http://elasticsearch:9200
    esIndexCleaner:
      numberOfDays: 14
