name: one-by-one
about: A template that means the same stays until its own change comes, and the config waits for the last one.
include: [_everything.yaml, _former.yaml]
steps:
- name: at rest
  restart: true
  expect: {unchanged: ["*"]}
- name: a change to the ingester
  patch: {LokiStack/logs: {spec: {template: {ingester: {nodeSelector: {disk: fast}}}}}}
  expect:
    unchanged: [ConfigMap/logs-config, Deployment/*]
    objects:
      StatefulSet/logs-ingester: &ours
        spec: {template: {metadata: {annotations: {loki.grafana.com/config-hash: {$length: 64}}}}}
- name: and to the querier
  patch: {LokiStack/logs: {spec: {template: {querier: {nodeSelector: {disk: fast}}}}}}
  expect:
    unchanged: [StatefulSet/*]
    objects:
      Deployment/logs-querier: *ours
      ConfigMap/logs-config: {data: {runtime-config.yaml: "overrides: {}\n"}}
---
name: new-config
about: A real change of the config replaces every former template.
include: [_everything.yaml, _former.yaml]
steps:
- patch: {LokiStack/logs: {spec: {limits: {global: {ingestion: {ingestionRate: 9}}}}}}
  expect:
    objects:
      Deployment/logs-querier: {metadata: {labels: {take-over.pintle.dev/kept-for: null}}}
      StatefulSet/logs-ingester: {spec: {template: {spec: {securityContext: {fsGroup: 10001}}}}}
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {limits_config: {ingestion_rate_mb: 9}}}}}
---
name: new-credentials
about: So does a new key for the storage, which only a hash shows.
include: [_everything.yaml, _former.yaml]
steps:
- patch: {Secret/store: {stringData: {access_key_secret: a-new-key}}}
  expect: {changed: [StatefulSet/logs-ingester, Deployment/logs-querier]}
---
name: stale-credentials
about: The stock operator's hash of the storage Secret tells whether its Pods have today's key.
include: [_everything.yaml]
steps:
- restart: true
  patch:
    ConfigMap/logs-config: {metadata: &unmarked {labels: {pintle.dev/owner: null}}}
    StatefulSet/logs-ingester:
      metadata: *unmarked
      spec: {template: {metadata: &current {annotations: {loki.grafana.com/object-store-hash: a2e457b388aa2625679315afd06d127bfaa35f80}}}}
    Deployment/logs-querier:
      metadata: *unmarked
      spec: {template: {metadata: {annotations: {loki.grafana.com/object-store-hash: 03da4b2bcfee02845f22463daf20426d69d9e66c}}}}
  expect:
    events: [{reason: TemplateReplaced, message: the storage Secret or CA has changed}]
    objects:
      StatefulSet/logs-ingester: {spec: {template: {metadata: *current}}}
      Deployment/logs-querier: {spec: {template: {metadata: {annotations: {loki.grafana.com/object-store-hash: {$length: 64}}}}}}
---
name: a-crash
about: A Pod that keeps crashing gets the improvements that were waiting.
play: true
include: [_everything.yaml, _former.yaml]
steps:
- pods: [{name: logs-ingester-0, existing: true, state: crashing}]
  expect:
    events: [{reason: TemplateReplaced, message: the Pod logs-ingester-0 keeps crashing}]
    unchanged: [Deployment/logs-querier, ConfigMap/logs-config]
    objects: {StatefulSet/logs-ingester: {spec: {template: {spec: {securityContext: {fsGroup: 10001}}}}}}
---
name: a-leak
about: A password does not wait in the shared ConfigMap.
include: [_everything.yaml]
steps:
- apply: [{apiVersion: loki.grafana.com/v1, kind: RulerConfig, metadata: {name: logs}, spec: {alertmanager: {endpoints: ["http://a.example"]}}}]
- name: a password
  restart: true
  patch:
    RulerConfig/logs: {spec: {alertmanager: {client: {basicAuth: {username: me, password: opensesame}}}}}
    ConfigMap/logs-config:
      metadata: &unmarked {labels: {pintle.dev/owner: null}}
      data: {config.yaml: "ruler: {alertmanager_client: {basic_auth_password: opensesame}}"}
    StatefulSet/logs-ingester: {metadata: *unmarked}
  expect:
    events: [{reason: CredentialsMoved}, {reason: TemplateReplaced, message: StatefulSet logs-ingester}]
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$not: {$contains: opensesame}}}}}
---
name: no-route
about: A stack that had no Route gets none, even once its children are made anew, until a user says.
include: [_openshift.yaml, _everything.yaml]
steps:
- name: taken over
  restart: true
  patch: {ConfigMap/logs-config: {metadata: {labels: {pintle.dev/owner: null}}}}
  delete: [Route/logs]
  expect:
    events: [{reason: Unexposed, message: it had no Route logs}]
    objects: {Route/*: null}
- name: the config is made again
  restart: true
  delete: [ConfigMap/logs-config]
  expect: {objects: {Route/*: null}}
- name: asked for
  patch: {LokiStack/logs: {metadata: {annotations: {loki.grafana.com/unexposed: "false"}}}}
  expect: {objects: {Route/logs: {}}}
---
name: no-way-in
about: A closed stack with no gateway is not opened to all clients.
include: [_stack.yaml]
steps:
- patch: {LokiStack/logs: {spec: {managementState: Managed, networkPolicies: {ruleSet: RestrictIngressEgress}}}}
  expect: {objects: {NetworkPolicy/logs-loki-allow-client-ingress: {}}}
- name: taken over
  restart: true
  patch: {ConfigMap/logs-config: {metadata: {labels: {pintle.dev/owner: null}}}}
  delete: [NetworkPolicy/logs-loki-allow-client-ingress]
  expect: {outcome: complete, objects: {NetworkPolicy/logs-loki-allow-client-ingress: null}}
---
name: ecdsa-ca
about: An ECDSA CA stays. Its successor has an RSA key, which the stock operator can sign with.
include: [_stack.yaml]
config: {featureGates: {grpcEncryption: true, builtInCertManagement: {enabled: true}}}
steps:
- apply:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: logs-signing-ca
      annotations: {loki.grafana.com/certificate-not-before: "2029-12-01T00:00:00Z", loki.grafana.com/certificate-not-after: "2034-12-01T00:00:00Z"}
      ownerReferences: &owner [{apiVersion: loki.grafana.com/v1, kind: LokiStack, name: logs, controller: true}]
    type: kubernetes.io/tls
    stringData: {tls.crt: {$file: _certs/ecdsa-ca.crt}, tls.key: {$file: _certs/ecdsa-ca.key}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: logs-ca-bundle, ownerReferences: *owner}, data: {service-ca.crt: {$file: _certs/ecdsa-ca.crt}}}
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect:
    objects:
      Secret/logs-signing-ca: {stringData: {tls.key: {$file: _certs/ecdsa-ca.key}}}
- name: it is deleted
  delete: [Secret/logs-signing-ca]
  expect:
    objects:
      Secret/logs-signing-ca: {stringData: {tls.key: {$contains: BEGIN RSA PRIVATE KEY}}}
      ConfigMap/logs-ca-bundle: {data: {service-ca.crt: {$matches: "(?s)^-----BEGIN.*-----BEGIN"}}}
