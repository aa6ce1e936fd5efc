name: stacks
about: What is refused in a LokiStack.
include: [_stack.yaml]
admission: true
config: {featureGates: {lokiStackWebhook: true}}
steps:
- patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v13, effectiveDate: "2031-01-01"}]}}}}
  expect: {denied: none is in force}
- patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v13, effectiveDate: "2025-02-29"}]}}}}
  expect: {denied: is not a day}
- patch: {LokiStack/logs: {spec: {replicationFactor: 2, replication: {}}}}
  expect: {denied: spec.replicationFactor}
- patch: {LokiStack/logs: {spec: {hashRing: {type: memberlist, memberlist: {enableIPv6: true, instanceAddrType: default}}}}}
  expect: {denied: instanceAddrType}
- patch: {LokiStack/logs: {spec: {tenants: {mode: openshift-logging}, limits: {global: {otlp: {drop: {resourceAttributes: [{name: log_source}]}}}}}}}
  expect: {denied: spec.limits.global.otlp.drop}
- patch:
    LokiStack/logs:
      spec:
        tenants: {mode: static, authentication: [{tenantName: shop, tenantId: shop}]}
        limits: {global: {otlp: {streamLabels: {resourceAttributes: [{name: ".*", regex: true}]}}}}
  expect: {denied: spec.limits.tenants.shop.otlp.streamLabels}
- name: a schema is fixed once the status has it
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect: {outcome: complete}
- patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v12, effectiveDate: "2025-01-01"}]}}}}
  expect: {denied: must stay exactly v13 from 2025-01-01}
- name: with no webhook served, a pass makes the same checks
  admission: false
  patch: {LokiStack/logs: {spec: {replicationFactor: 2, replication: {factor: 3}}}}
  expect:
    unchanged: [ConfigMap/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidConfiguration, status: "True"}]}}}
---
name: rules
about: What is refused in rules and RulerConfigs, with OpenShift's checks on.
admission: true
namespace: shop
config: {featureGates: {alertingRuleWebhook: true, recordingRuleWebhook: true, rulerConfigWebhook: true, openshift: {ruleExtendedValidation: true}}}
steps:
- name: an alert needs no `for`
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: a}
    spec:
      tenantID: application
      groups:
      - name: g
        rules: [{alert: A, expr: 'rate({k8s_namespace_name="shop"}[1m]) > 0', labels: {severity: info}, annotations: {summary: s, description: d}}]
  - {apiVersion: loki.grafana.com/v1, kind: RecordingRule, metadata: {name: r}, spec: {tenantID: application}}
  expect: {outcome: complete}
- patch: {AlertingRule/a: {spec: {tenantID: audit}}}
  expect: {denied: spec.tenantID}
- patch: {AlertingRule/a: {spec: {groups: [{name: g, interval: 1.5m, rules: [{expr: '{app="a"}', for: soon}]}, {name: g, rules: []}]}}}
  expect: {denied: ["groups[0].interval", "rules[0].expr", "rules[0].for", labels.severity, annotations.summary, "groups[1].name"]}
- name: every selector counts
  patch: &two-namespaces
    RecordingRule/r:
      spec: {groups: [{name: g, rules: [{record: r, expr: 'rate({k8s_namespace_name="shop"}[1m]) / rate({k8s_namespace_name="bank"}[1m])'}]}]}
  expect: {denied: every selector}
- name: one that got past is told so
  admission: false
  patch: *two-namespaces
  expect: {events: [{object: RecordingRule/r, type: Warning, message: every selector}]}
- name: the annotation lifts that check
  patch: {RecordingRule/r: {metadata: {annotations: {loki.grafana.com/disable-tenant-validation: "True"}}}}
  expect: {outcome: complete}
- apply:
  - apiVersion: loki.grafana.com/v1
    kind: RulerConfig
    metadata: {name: logs}
    spec: {overrides: {lab: {alertmanager: {endpoints: [], client: {headerAuth: {credentials: a, credentialsFile: b}}}}}}
  expect: {denied: spec.overrides.lab.alertmanager.client.headerAuth}
