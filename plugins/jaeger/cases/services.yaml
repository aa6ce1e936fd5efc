name: labels
about: Each Service selects by the labels that its Pods have.
steps:
- apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {labels: {app: shop}, query: {labels: {app.kubernetes.io/name: ui}}}}}
  expect:
    events: []
    objects:
      Service/*: {spec: {selector: {app: shop}}}
      Service/traces-query: {spec: {selector: {app.kubernetes.io/name: ui}}}
- name: the selectors keep them on the Pods
  patch: {Jaeger/traces: {spec: {labels: null, query: null}}}
  expect:
    objects: {Service/*: {spec: {selector: {$changed: false}}}}
- name: labels that make two workloads one
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: blurred}
    spec:
      strategy: production
      storage: {type: blackhole}
      labels: {app.kubernetes.io/name: shop, app.kubernetes.io/component: tracing}
  expect: {denied: spec.labels}
---
name: ports
about: Containers, Services, probes and agents follow each flag that moves a port.
given: [_shop.yaml]
steps:
- apply: [_traces.yaml]
  expect:
    objects:
      Service/traces-query: {spec: {ports: [{name: admin-http, port: 16687, targetPort: 14269}]}}
- patch:
    Jaeger/traces:
      spec:
        agent: {strategy: DaemonSet}
        allInOne:
          options:
            admin.http: {host-port: ":15000", tls: {cert: /tls/crt, key: /tls/key}}
            query.http-server.host-port: 8080
            collector:
              grpc-server.host-port: 15250
              grpc.tls: {cert: /tls/crt, key: /tls/key}
              otlp.http.host-port: "0.0.0.0:5318"
              zipkin.host-port: ""
  expect:
    objects:
      Ingress/traces-query: {spec: {defaultBackend: {service: {port: {number: 16686}}}}}
      Service/traces-query: {spec: {ports: [{port: 16686, targetPort: 8080}, {name: admin-http, targetPort: 15000}]}}
      Service/traces-collector:
        spec: {ports: [{name: tls-grpc-jaeger, port: 14250, targetPort: 15250}, {port: 4318, targetPort: 5318}, {port: 15000}]}
      Service/traces-collector-headless: {spec: {ports: {$length: 5, $not: [{port: 14250}]}}}
      Deployment/traces:
        spec:
          template:
            metadata: {annotations: {prometheus.io/scheme: https}}
            spec:
              containers:
              - ports: [{containerPort: 8080}, {containerPort: 15250}, {containerPort: 5318}]
                readinessProbe: {httpGet: {port: 15000, scheme: HTTPS}}
      Deployment/shop: &reporting
        spec:
          template:
            spec:
              containers:
              - args: ["--reporter.grpc.host-port=dns:///traces-collector-headless.default.svc:15250", --reporter.grpc.tls.enabled=true]
      DaemonSet/traces-agent-daemonset: *reporting
