apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata: {name: traces}
spec: {}
