about: Rules are found by label, spread over ConfigMaps, and removed with the ruler.
include: [_stack.yaml]
steps:
- name: create
  apply:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {logs: "yes"}}}
  - apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: a}
    spec: {tenantID: shop, groups: [{name: g, rules: [{alert: A, expr: vector(1), annotations: {text: {$repeat: [600, x]}}}]}]}
  - apiVersion: loki.grafana.com/v1
    kind: RecordingRule
    metadata: {name: b, namespace: team}
    spec: {tenantID: lab, groups: [{name: g, rules: [{record: lines, expr: vector(1), labels: {tenantId: shop}}]}]}
  - {apiVersion: loki.grafana.com/v1, kind: RecordingRule, metadata: {name: c, namespace: unselected}, spec: {tenantID: lab}}
  - {apiVersion: loki.grafana.com/v1, kind: RecordingRule, metadata: {name: d}, spec: {tenantID: ../elsewhere}}
  patch:
    LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true, selector: {}, namespaceSelector: {matchLabels: {logs: "yes"}}}}}
  expect:
    outcome: complete
    events: [{reason: NamespaceNotTrusted, message: only the rules in default}, {reason: RuleLeftOut, message: RecordingRule default/d}]
    objects:
      ConfigMap/logs-rules-0: {data: {$length: 1}}
      AlertingRule/a: {status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}
      RecordingRule/d: {status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}
- name: the stack's namespace is trusted
  trustedNamespaces: [default]
  expect:
    objects:
      ConfigMap/logs-rules-0: {data: {$length: 2}}
      StatefulSet/logs-ruler:
        spec:
          template:
            spec:
              volumes: [{projected: {sources: [{configMap: {items: [{path: {$matches: ^lab/team-b-}}, {path: {$matches: ^shop/default-a-}}]}}]}}]
- name: too much for one ConfigMap
  patch:
    AlertingRule/a: {spec: {groups: [{name: g, rules: [{alert: A, expr: vector(1), annotations: {text: {$repeat: [500000, x]}}}]}]}}
    RecordingRule/team/b: {spec: {groups: [{name: g, rules: [{record: lines, expr: vector(1), labels: {text: {$repeat: [500000, x]}}}]}]}}
  expect:
    unchanged: [StatefulSet/logs-ingester]
    objects:
      ConfigMap/logs-rules-1: {data: {$length: 1}}
- name: the spare ConfigMap goes
  delete: [AlertingRule/a, RecordingRule/team/b]
  expect: {objects: {ConfigMap/logs-rules-0: {data: null}, ConfigMap/logs-rules-1: null}}
- name: remote write waits for its Secret
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: RulerConfig
    metadata: {name: logs}
    spec:
      alertmanager: {endpoints: ["http://a.example", "http://b.example"], notificationQueue: {}}
      remoteWrite: {enabled: true, client: {name: out, url: "http://m.example", authorization: bearer, authorizationSecretName: push}}
  expect:
    objects:
      LokiStack/logs: {status: {conditions: [{reason: MissingRulerSecret, status: "True"}]}}
- name: it appears
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: push}, stringData: {bearer_token: 'odd"token'}}]
  expect:
    objects:
      ConfigMap/logs-config:
        data:
          config.yaml:
            $yaml:
              ruler:
                alertmanager_url: http://a.example,http://b.example
                resend_delay: 1m
                remote_write: {clients: {default: {remote_timeout: 30s, authorization: {credentials: null, credentials_file: /etc/loki/remote-write/bearer_token}}}}
      StatefulSet/logs-ruler:
        spec:
          template:
            spec:
              containers: [{volumeMounts: [{name: remote-write-token, mountPath: /etc/loki/remote-write}]}]
              volumes: [{name: remote-write-token, secret: {secretName: push, items: [{key: bearer_token, path: bearer_token}]}}]
- name: rules off
  patch: {LokiStack/logs: {spec: {rules: {enabled: false}}}}
  expect:
    objects: {ConfigMap/logs-rules-*: null, StatefulSet/logs-ruler: null, Service/logs-ruler-*: null, PodDisruptionBudget/logs-ruler: null}
