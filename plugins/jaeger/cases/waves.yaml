name: what nothing needs
about: An image reaches the servers while what no Pod needs is gone and cannot be written.
steps:
- apply: [_production.yaml]
- refuse:
    Service/*: {code: 403, message: not now}
    Ingress/*: {code: 403, message: not now}
    HorizontalPodAutoscaler/*: {code: 403, message: not now}
    CronJob/*: {code: 403, message: not now}
  delete: [Service/*, Ingress/*, HorizontalPodAutoscaler/*, CronJob/*]
- patch:
    Jaeger/traces: {spec: {collector: {image: "tracing:2"}, query: {image: "tracing:2"}, ui: {options: {archiveEnabled: true}}}}
  expect: {objects: {Deployment/*: {spec: {template: {spec: {containers: [{image: "tracing:2"}]}}}}}}
---
name: autoscalers out of reach
about: An all-in-one is served where autoscalers cannot be listed.
forbid: [HorizontalPodAutoscaler]
steps:
- apply: [_traces.yaml]
  expect: {objects: {Deployment/traces: {}}}
---
name: one server's file
about: The UI's file holds the query alone.
steps:
- apply: [_production.yaml]
- refuse: {ConfigMap/*: {code: 403, message: not now}}
  patch:
    Jaeger/traces: {spec: {collector: {image: "tracing:2"}, query: {image: "tracing:2"}, ui: {options: {archiveEnabled: true}}}}
  expect: {unchanged: [Deployment/traces-query], changed: [Deployment/traces-collector]}
- refuse: {ConfigMap/*: null}
  advance: 10m
  expect: {changed: [Deployment/traces-query]}
---
name: the only server's file
about: An all-in-one mounts no file that is not there.
steps:
- apply: [_traces.yaml]
- refuse: {ConfigMap/*: {code: 403, message: not now}}
  patch: {Jaeger/traces: {spec: {ui: {options: {archiveEnabled: true}}}}}
  expect: {unchanged: [Deployment/traces]}
---
name: a running Elasticsearch
about: A change of the cluster that is refused keeps no image from the servers.
serve: [Elasticsearch]
steps:
- apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec: {strategy: production, storage: {type: elasticsearch}}
    status: {phase: Running, version: 1.65.0}
- refuse: {Elasticsearch/*: {code: 403, message: not now}}
  patch: {Jaeger/traces: {spec: {query: {image: "tracing:2"}, storage: {elasticsearch: {image: "search:2"}}}}}
  expect: {changed: [Deployment/traces-query]}
---
name: the Job's CA bundle
about: On OpenShift the bundle that the mapping Job mounts is there while the Job is waited for.
serve: [Route]
steps:
- apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {storage: {options: {es.use-aliases: true}}}}}
  expect:
    outcome: {waiting: has not succeeded}
    objects:
      Job/*: {spec: {template: {spec: {volumes: [{configMap: {name: traces-trusted-ca}}]}}}}
      ConfigMap/traces-trusted-ca: {$any: true}
