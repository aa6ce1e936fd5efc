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
---
name: running-pods
about: A template that means the same as ours stays, until the strategies that its Pods have read change.
given:
- apiVersion: jaegertracing.io/v1
  kind: Jaeger
  metadata: {name: traces}
  spec:
    strategy: production
    storage: {type: kafka, options: {kafka.producer.brokers: "kafka.bus.svc:9092"}}
    sampling: {options: {default_strategy: {type: probabilistic, param: 0.5}}}
steps:
- expect: {outcome: complete}
- name: as the former operator spells it
  restart: true
  patch:
    ConfigMap/traces-sampling-configuration: &unmarked {metadata: {labels: {pintle.dev/owner: null}}}
    Deployment/traces-collector: &former
      <<: *unmarked
      spec:
        template:
          metadata: {annotations: {kubectl.kubernetes.io/restartedAt: yesterday}}
          spec:
            containers:
            - name: jaeger-collector
              image: "jaegertracing/jaeger-collector:1.65.0"
              args: [--sampling.strategies-file=/etc/jaeger/sampling/sampling.json, "--kafka.producer.brokers=kafka.bus.svc.cluster.local:9092"]
              ports: [{name: c-tchan-trft, containerPort: 14267}]
              env: {$from: "spec.template.spec.containers[0].env"}
              volumeMounts: {$from: "spec.template.spec.containers[0].volumeMounts"}
              livenessProbe: {$from: "spec.template.spec.containers[0].livenessProbe"}
              readinessProbe: {$from: "spec.template.spec.containers[0].readinessProbe"}
  expect:
    objects:
      Deployment/traces-collector: &kept
        metadata: {labels: {pintle.dev/owner: {$any: true}}}
        spec: {template: {spec: {containers: [{args: {$length: 2}}]}}}
- name: a restart of the host, and an edit that is not the Pods' business
  restart: true
  patch: {Jaeger/traces: {spec: {collector: {replicas: 3}}}}
  expect: {objects: {Deployment/traces-collector: {spec: {replicas: 3, template: {$changed: false}}}}}
- name: new strategies
  patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {param: 0.1}}}}}}
  expect:
    objects:
      Deployment/traces-collector: &ours
        metadata: {labels: {take-over.pintle.dev/kept-for: null}}
        spec: {template: {spec: {containers: [{args: [--sampling.strategies-reload-interval=10s]}]}}}
- name: Pods that are all down lose nothing by a restart
  patch:
    ConfigMap/traces-sampling-configuration: *unmarked
    Deployment/traces-collector: {<<: *former, status: {replicas: 3, readyReplicas: 0}}
  expect:
    events: [{reason: TemplateReplaced, message: none of its Pods is ready}]
    objects: {Deployment/traces-collector: *ours}
- name: strategies that the plugin has already rewritten do not vouch for the Pods
  patch: {Deployment/traces-collector: {<<: *former, status: {readyReplicas: 3}}}
  expect:
    events: [{reason: TemplateReplaced, message: ConfigMap traces-sampling-configuration has changed}]
    objects: {Deployment/traces-collector: *ours}
- name: drift in a kept template is repaired
  restart: true
  patch: {ConfigMap/traces-sampling-configuration: *unmarked, Deployment/traces-collector: *former}
  expect: {objects: {Deployment/traces-collector: *kept}}
- patch: {Deployment/traces-collector: {spec: {template: {spec: {serviceAccountName: admin}}}}}
  expect: {objects: {Deployment/traces-collector: {spec: {template: {spec: {serviceAccountName: traces}}}}}}
