about: Large rules cost only themselves, selected or not.
include: [_stack.yaml]
steps:
- name: more than a stack can hold
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: small}
    spec: {tenantID: shop, groups: [{name: g, rules: [{alert: A, expr: vector(1)}]}]}
  - &large
    apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: large-a}
    spec: {tenantID: shop, groups: [{name: g, rules: [{alert: A, expr: vector(1), annotations: {text: {$repeat: [990000, x]}}}]}]}
  - {<<: *large, metadata: {name: large-b}}
  - {<<: *large, metadata: {name: large-c}}
  - {<<: *large, metadata: {name: large-d}}
  - {<<: *large, metadata: {name: large-e}}
  - {<<: *large, metadata: {name: large-f}}
  - {<<: *large, metadata: {name: large-g}}
  - {<<: *large, metadata: {name: large-h}}
  - {<<: *large, metadata: {name: large-i}}
  - {<<: *large, metadata: {name: large-j}}
  - {<<: *large, metadata: {name: large-k}}
  - {<<: *large, metadata: {name: large-l}}
  - {<<: *large, metadata: {name: large-m}}
  - {<<: *large, metadata: {name: large-n}}
  - {<<: *large, metadata: {name: large-o}}
  - {<<: *large, metadata: {name: large-p}}
  - {<<: *large, metadata: {name: large-q}}
  - {<<: *large, metadata: {name: other, namespace: unselected}}
  patch:
    LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true, selector: {}, namespaceSelector: {matchLabels: {logs: "yes"}}}}}
  expect:
    outcome: complete
    events: [{reason: RuleLeftOut, message: "default/large-q: the stack's rules exceed 12 MiB"}]
    objects:
      ConfigMap/logs-rules-11: {$any: true}
      ConfigMap/logs-rules-12: null
      StatefulSet/logs-ruler:
        spec: {template: {spec: {volumes: [{projected: {sources: [{configMap: {items: [{path: {$contains: default-small-}}]}}]}}]}}}
      LokiStack/logs:
        status: {conditions: [{reason: RulesLeftOut, status: "True", message: {$not: {$contains: unselected}}}]}
- name: the stack is still repaired
  delete: [Service/logs-distributor-http]
  expect: {objects: {Service/logs-distributor-http: {$any: true}}}
