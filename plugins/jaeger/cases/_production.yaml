apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata: {name: traces}
spec:
  strategy: production
  storage: {type: elasticsearch, options: {es.server-urls: "http://one:9200,http://two:9200"}}
