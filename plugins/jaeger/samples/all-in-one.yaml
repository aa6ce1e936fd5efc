# One Pod that keeps spans in memory, and an application that asks for an agent.
apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata:
  name: traces
spec:
  storage:
    options:
      memory.max-traces: 50000
  sampling:
    options:
      default_strategy: {type: probabilistic, param: 0.5}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotrod
  annotations:
    sidecar.jaegertracing.io/inject: traces
spec:
  selector:
    matchLabels: {app: hotrod}
  template:
    metadata:
      labels: {app: hotrod}
    spec:
      containers:
      - name: hotrod
        image: jaegertracing/example-hotrod:1.41.0
        args: [all]
