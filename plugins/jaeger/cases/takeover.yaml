name: instance
about: Another operator's instance is left alone. Once handed over it is upgraded, and its children are adopted.
steps:
- name: the former operator runs it
  manager: jaeger-operator
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces, labels: {jaegertracing.io/operated-by: observability.jaeger-operator}}
    spec:
      allInOne: {options: {jaeger: {tags: "a=b"}, log-level: debug}}
      collector: {options: {health-check-http-port: 15000}}
      query: {options: {query.port: 8080, downsampling.ratio: 0.5}}
      storage: {options: {es: {tls: true, max-num-spans: 10}}}
    status: {phase: Running, version: 1.14.0}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: traces
      labels: {app: jaeger, retired: "yes"}
      ownerReferences: [{apiVersion: jaegertracing.io/v1, kind: Jaeger, name: traces, controller: true}]
    spec:
      replicas: 2
      strategy: {type: Recreate}
      selector: {matchLabels: {app: jaeger}}
      template:
        metadata: {labels: {app: jaeger}}
        spec: {containers: [{name: jaeger, image: "jaegertracing/all-in-one:1.14", env: [{name: OLD, value: old}]}]}
  expect: {outcome: paused, unchanged: ["*"]}
- name: the plugin takes its identity
  config: {identity: observability.jaeger-operator}
  expect:
    objects:
      Jaeger/traces:
        status: {phase: Running, version: 1.65.0}
        spec:
          allInOne: {options: {jaeger: {$not: {tags: {$any: true}}}, collector.tags: "a=b", log-level: debug}}
          collector: {options: {$exactly: {admin.http.host-port: ":15000"}}}
          query: {options: {$exactly: {query.grpc-server.host-port: ":8080", query.http-server.host-port: ":8080"}}}
          storage: {options: {es.tls.enabled: "true", es.max-doc-count: "10"}}
          ingress: {openshift: {sar: " "}}
      Deployment/traces:
        metadata: {uid: {$changed: false}, labels: {retired: null}}
        spec:
          replicas: 2
          selector: {$changed: false}
          template:
            spec:
              containers: [{args: {$exactly: [--collector.tags=a=b, --log-level=debug, --sampling.strategies-file=/etc/jaeger/sampling/sampling.json]}, env: {$not: [{name: OLD}]}}]
---
name: agent
about: An agent that the former operator wrote is brought up to date, and goes when its instance does.
given:
- _traces.yaml
steps:
- name: an old agent
  manager: jaeger-operator
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: shop
      labels: {sidecar.jaegertracing.io/injected: traces}
      annotations: {sidecar.jaegertracing.io/inject: traces}
    spec:
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers:
          - {name: web, image: web}
          - {name: jaeger-agent, image: old, ports: [{name: admin-http, containerPort: 9000}]}
  expect:
    objects:
      Deployment/shop:
        spec:
          template:
            spec:
              containers: [{image: jaegertracing/jaeger-agent:1.62.0, ports: {$not: [{containerPort: 9000}]}}]
- name: the instance goes
  delete: [Jaeger/traces]
  expect:
    objects:
      Deployment/shop:
        metadata: {labels: {sidecar.jaegertracing.io/injected: null}}
        spec: {template: {spec: {containers: {$length: 1}}}}
