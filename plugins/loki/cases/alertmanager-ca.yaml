about: On OpenShift, the CA and the server name that a user gives an Alertmanager are not overridden, and the account's token goes to no other.
include: [_openshift.yaml, _stack.yaml]
trustedNamespaces: "*"
steps:
- name: the platform's Alertmanager
  patch: {LokiStack/logs: {spec: {managementState: Managed, tenants: {mode: openshift-logging}, rules: {enabled: true}}}}
  expect:
    objects:
      StatefulSet/logs-ruler: {spec: {template: {spec: {containers: [{args: [{$contains: client.tls-ca-path}, {$contains: client.tls-server-name}, {$contains: client.credentials-file}]}]}}}}
- name: under a CA of the user's
  apply:
  - {apiVersion: loki.grafana.com/v1, kind: RulerConfig, metadata: {name: logs}, spec: {alertmanager: {endpoints: [], client: {tls: {caPath: /own/ca.crt}}}}}
  expect:
    objects:
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {ruler: {alertmanager_client: {tls_ca_path: /own/ca.crt}}}}}}
      StatefulSet/logs-ruler:
        spec: {template: {spec: {containers: [{args: [{$contains: client.tls-server-name}]}, {args: {$not: [{$contains: client.tls-ca-path}]}}]}}}
- name: the user's own Alertmanager
  patch: {RulerConfig/logs: {spec: {alertmanager: {endpoints: ["https://alerts.example"]}}}}
  expect:
    objects:
      StatefulSet/logs-ruler: {spec: {template: {spec: {containers: [{args: {$not: [{$contains: alertmanager-client.}]}}]}}}}
- name: a server name alone
  patch: {RulerConfig/logs: {spec: {alertmanager: {client: {tls: {caPath: null, serverName: alerts.ops.svc}}}}}}
  expect:
    objects:
      StatefulSet/logs-ruler:
        spec: {template: {spec: {containers: [{args: [{$contains: client.tls-ca-path}]}, {args: {$not: [{$contains: client.tls-server-name}]}}]}}}
- name: plain HTTP
  patch: {RulerConfig/logs: {spec: {alertmanager: {endpoints: ["http://alerts.example"], client: null}}}}
  expect:
    objects:
      StatefulSet/logs-ruler: {spec: {template: {spec: {containers: [{args: {$not: [{$contains: client.credentials-file}]}}]}}}}
