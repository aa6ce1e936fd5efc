name: what nothing needs
about: An image reaches every workload while what no Pod needs is gone and cannot be written.
include: [_everything.yaml]
steps:
- refuse:
    Service/*: {code: 403, message: not now}
    Ingress/*: {code: 403, message: not now}
    PodDisruptionBudget/*: {code: 403, message: not now}
    ServiceMonitor/*: {code: 403, message: not now}
    PrometheusRule/*: {code: 403, message: not now}
  delete: [Service/*, Ingress/*, PodDisruptionBudget/*, ServiceMonitor/*, PrometheusRule/*]
- config: {images: {loki: "loki:next", gateway: "gateway:next"}}
  patch: {Secret/login: {stringData: {clientSecret: second-secret}}}
  expect:
    objects:
      StatefulSet/*: {spec: {template: {spec: {containers: [{image: "loki:next"}]}}}}
      Deployment/logs-querier: {spec: {template: {spec: {containers: [{image: "loki:next"}]}}}}
      Deployment/logs-gateway: {spec: {template: {spec: {containers: [{image: "gateway:next"}]}}}}
---
name: what all need
about: No workload runs ahead of the config, its account or a policy.
include: [_everything.yaml]
steps:
- name: the config
  refuse: {ConfigMap/logs-config: {code: 403, message: not now}}
  patch: {LokiStack/logs: {spec: {limits: {global: {ingestion: {ingestionRate: 9}}}}}}
  expect: {unchanged: [StatefulSet/*, Deployment/*]}
- refuse: {ConfigMap/logs-config: null}
  advance: 10m
  expect: {changed: [StatefulSet/logs-ingester]}
- name: a policy
  refuse: {NetworkPolicy/*: {code: 403, message: not now}}
  patch: {Secret/store: {stringData: {endpoint: "http://objects.example:9100"}}}
  expect: {unchanged: [StatefulSet/*, Deployment/*]}
- refuse: {NetworkPolicy/*: null}
  advance: 10m
  expect: {changed: [StatefulSet/logs-ingester]}
- name: the account
  refuse: {ServiceAccount/logs: {code: 403, message: not now}}
  delete: [ServiceAccount/logs]
- config: {images: {loki: "loki:next"}}
  expect: {unchanged: [StatefulSet/*, Deployment/*]}
---
name: what the gateway needs
about: The gateway's files hold the gateway alone.
include: [_everything.yaml]
steps:
- refuse: {Secret/logs-gateway: {code: 403, message: not now}}
  patch: {Secret/login: {stringData: {clientSecret: second-secret}}}
  config: {images: {loki: "loki:next"}}
  expect:
    unchanged: [Deployment/logs-gateway]
    objects: {StatefulSet/*: {spec: {template: {spec: {containers: [{image: "loki:next"}]}}}}}
- refuse: {Secret/logs-gateway: null}
  advance: 10m
  expect: {changed: [Deployment/logs-gateway]}
---
name: what the ruler needs
about: The ruler mounts no file that is not there, and its files hold nothing else.
include: [_everything.yaml]
steps:
- refuse: {ConfigMap/logs-rules-0: {code: 403, message: not now}}
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: RecordingRule
    metadata: {name: lines}
    spec: {tenantID: shop, groups: [{name: g, rules: [{record: lines, expr: vector(1)}]}]}
  expect: {unchanged: [StatefulSet/logs-ruler]}
- config: {images: {loki: "loki:next", gateway: "gateway:next"}}
  expect:
    unchanged: [StatefulSet/logs-ruler]
    changed: [StatefulSet/logs-ingester, Deployment/logs-gateway]
- refuse: {ConfigMap/logs-rules-0: null}
  advance: 10m
  expect: {changed: [StatefulSet/logs-ruler]}
