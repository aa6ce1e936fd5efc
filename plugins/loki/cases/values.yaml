name: stack
about: A value that Loki cannot load is refused by name with every gate off, and the running config stays.
include: [_stack.yaml]
steps:
- name: create
  patch:
    LokiStack/logs: {spec: {managementState: Managed, limits: {global: {queries: {blocked: [{hash: 4294967295}]}}}}}
  expect:
    objects:
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {limits_config: {blocked_queries: [{hash: 4294967295}]}}}}}
- name: at admission
  patch: &bad
    LokiStack/logs:
      spec:
        proxy: {httpProxy: "ftp://out.example"}
        replication: {zones: [{topologyKey: "a zone", maxSkew: 0}]}
        limits:
          global:
            ingestion: {perStreamRateLimit: -1}
            queries: {blocked: [{hash: -5}, {regex: true}, {pattern: "*error", regex: true}]}
            otlp: {drop: {logAttributes: [{name: "(?!a)", regex: true}]}}
          tenants:
            "<<": {}
            shop: {retention: {days: 200000, streams: [{days: 1, selector: app=x}, {days: 1, selector: '{app=~".*"}'}]}}
  expect:
    denied: &fields
    - spec.proxy.httpProxy
    - spec.replication.zones[0].topologyKey
    - spec.replication.zones[0].maxSkew
    - spec.limits.global.ingestion.perStreamRateLimit
    - spec.limits.global.queries.blocked[0].hash
    - spec.limits.global.queries.blocked[1].pattern
    - spec.limits.global.queries.blocked[2].pattern
    - spec.limits.global.otlp.drop.logAttributes[0].name
    - spec.limits.tenants.<<
    - spec.limits.tenants.shop.retention.days
    - spec.limits.tenants.shop.retention.streams[0].selector
    - spec.limits.tenants.shop.retention.streams[1].selector
- patch: {LokiStack/logs: {spec: {limits: {global: {queries: {queryTimeout: -1m}}}}}}
  expect: {denied: spec.limits.global.queries.queryTimeout}
- patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v13, effectiveDate: "2025-02-30"}]}}}}
  expect: {denied: spec.storage.schemas}
- patch:
    LokiStack/logs:
      spec:
        tenants:
          mode: dynamic
          authentication:
          - {tenantName: a/b, tenantId: "a|b", oidc: {issuerURL: id.example, secret: {name: login}}}
          - {tenantName: a/b, tenantId: a}
          authorization: {opa: {url: "opa:8181"}}
  expect:
    denied: ["[0].tenantName", "[0].tenantId", "[0].oidc.issuerURL", "[1].tenantName: an earlier", authorization.opa.url]
- name: in the status
  patch: *bad
  expect:
    unchanged: [ConfigMap/*, Deployment/*, StatefulSet/*]
    objects:
      LokiStack/logs:
        status: {conditions: [{type: Degraded, status: "True", reason: InvalidConfiguration, message: {$contains: *fields}}]}
- name: a stack that is stored so can still be relabelled
  admission: true
  patch: {LokiStack/logs: {metadata: {labels: {team: shop}}}}
  expect: {objects: {LokiStack/logs: {metadata: {labels: {team: shop}}}}}
---
name: ruler
about: A RulerConfig's values are converted where their meaning is plain, and otherwise refused by name.
include: [_stack.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: push}, stringData: {username: ruler, password: "not-a-password\n"}}
steps:
- name: converted
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: RulerConfig
    metadata: {name: logs}
    spec:
      evaluationInterval: 1d
      alertmanager:
        endpoints: ["http://a.example"]
        externalLabels: {team: all.of.us, key: "${AWS_ACCESS_KEY_SECRET}"}
        notificationQueue: {forOutageTolerance: 1w}
      remoteWrite:
        enabled: true
        client: {name: out, url: "http://m.example", timeout: 0.5m, authorization: basic, authorizationSecretName: push}
      overrides:
        blue: {alertmanager: {endpoints: ["http://b.example"], externalLabels: {team: $blue}, notificationQueue: {resendDelay: 5m}}}
  patch: {LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true}}}}
  expect:
    outcome: complete
    events: [{reason: IneffectiveField, message: spec.overrides.blue.alertmanager.notificationQueue.resendDelay}]
    objects:
      Secret/logs-ruler-config:
        stringData:
          config.yaml:
            $contains: 'key: "\x24{AWS_ACCESS_KEY_SECRET}"'
            $yaml:
              ruler:
                evaluation_interval: 24h
                for_outage_tolerance: 168h
                remote_write: {clients: {default: {remote_timeout: 30s, basic_auth: {password: not-a-password}}}}
          runtime-config.yaml:
            $yaml:
              overrides:
                blue:
                  ruler_alertmanager_config:
                    external_labels: null
                    enable_alertmanager_v2: true
                    alert_relabel_configs: [{source_labels: [team], regex: '|all\.of\.us', target_label: team, replacement: $$blue}]
- name: at admission
  patch: &bad-ruler
    RulerConfig/logs:
      spec:
        pollInterval: 0s
        alertmanager:
          endpoints: ["alerts:9093"]
          externalUrl: "http://alerts.example/100%"
          relabelConfigs: [{sourceLabels: [a], regex: "(a"}, {sourceLabels: [a], action: hashmod, targetLabel: b}]
          client: {tls: {certPath: /tls.crt}}
        remoteWrite:
          client:
            url: m.example
            additionalHeaders: {Authorization: x}
            relabelConfigs: [{sourceLabels: [a]}, {sourceLabels: [a], action: labeldrop}]
          queue: {maxShards: 10, minBackOffPeriod: 1s}
        overrides:
          blue: {alertmanager: {externalUrl: "http://blue.example", discovery: {enableSRV: true}}}
  expect:
    denied: &ruler-fields
    - spec.pollInterval
    - spec.alertmanager.endpoints
    - spec.alertmanager.externalUrl
    - spec.alertmanager.relabelConfigs[0].regex
    - spec.alertmanager.relabelConfigs[1].modulus
    - spec.alertmanager.client.tls
    - spec.remoteWrite.client.url
    - spec.remoteWrite.client.additionalHeaders[Authorization]
    - spec.remoteWrite.client.relabelConfigs[0].targetLabel
    - spec.remoteWrite.client.relabelConfigs[1].sourceLabels
    - spec.remoteWrite.queue.minShards
    - spec.remoteWrite.queue.maxBackOffPeriod
    - spec.overrides.blue.alertmanager.externalUrl
    - spec.overrides.blue.alertmanager.endpoints
- patch: {RulerConfig/logs: {spec: {remoteWrite: {client: null}}}}
  expect: {denied: "spec.remoteWrite.client: is needed"}
- name: in the status
  patch: *bad-ruler
  expect:
    unchanged: [ConfigMap/*, Deployment/*, StatefulSet/*]
    objects:
      LokiStack/logs:
        status: {conditions: [{type: Degraded, status: "True", reason: InvalidConfiguration, message: {$contains: *ruler-fields}}]}
---
name: rules
about: A rule that would keep the ruler from loading any is refused, or left out by name.
include: [_stack.yaml]
steps:
- name: at admission
  apply:
  - &bad-rule
    apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: bad}
    spec:
      tenantID: shop
      groups:
      - name: g
        rules:
        - {alert: A, expr: 'rate({app="shop"})', for: soon, labels: {app.kubernetes.io/name: a}, annotations: {text: "{{ $label.pod }}"}}
        - {expr: vector(1)}
      - {name: g, rules: []}
  expect:
    denied: ["rules[0].expr", "rules[0].for", "labels[app.kubernetes.io/name]", "annotations[text]", "rules[1].alert", "groups[1].name"]
- apply:
  - apiVersion: loki.grafana.com/v1
    kind: RecordingRule
    metadata: {name: bad}
    spec: {tenantID: "a b", groups: [{name: g, rules: [{record: lines-per-second, expr: vector(1)}]}]}
  expect: {denied: [spec.tenantID, "rules[0].record"]}
- name: one that got past costs only itself
  apply:
  - *bad-rule
  - apiVersion: loki.grafana.com/v1
    kind: AlertingRule
    metadata: {name: good}
    spec: {tenantID: shop, groups: [{name: g, interval: 1.5m, rules: [{alert: A, expr: vector(1), for: 1d}]}]}
  patch: {LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true, selector: {}}}}}
  expect:
    outcome: complete
    events:
    - {object: LokiStack/logs, reason: RuleLeftOut, message: "AlertingRule default/bad: spec.groups[0].rules[0].expr"}
    - {object: AlertingRule/bad, type: Warning, message: "spec.groups[0].rules[0].expr"}
    objects:
      ConfigMap/logs-rules-0: {data: {$length: 1}}
      LokiStack/logs: {status: {conditions: [{reason: RulesLeftOut, status: "True", message: {$contains: default/bad}}]}}
- name: it is still left out while the stack is degraded
  patch: {Secret/store: {stringData: {bucketnames: ""}}}
  expect: {objects: {LokiStack/logs: {status: {conditions: [{reason: RulesLeftOut, status: "True"}]}}}}
- name: it goes
  patch: {Secret/store: {stringData: {bucketnames: lines}}}
  delete: [AlertingRule/bad]
  expect: {objects: {LokiStack/logs: {status: {conditions: [{reason: RulesLeftOut, status: "False"}]}}}}
