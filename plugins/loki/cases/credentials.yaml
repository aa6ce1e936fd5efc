about: Whatever form a credential has, it is in the ruler's Secret and in no ConfigMap.
include: [_stack.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: push}, stringData: {username: ruler, password: opensesame, bearer_token: token}}
steps:
- name: no credential
  apply:
  - {apiVersion: loki.grafana.com/v1, kind: RulerConfig, metadata: {name: logs}, spec: {alertmanager: {endpoints: ["http://a.example"]}}}
  patch: {LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true}}}}
  expect: &shared
    objects:
      Secret/logs-ruler-config: null
      ConfigMap/logs-config: {data: {config.yaml: {$contains: a.example}}}
      StatefulSet/logs-ruler: {spec: {template: {spec: {volumes: [{configMap: {name: logs-config}}]}}}}
- name: a password for remote write
  patch:
    RulerConfig/logs:
      spec: {remoteWrite: {enabled: true, client: {name: out, url: "http://m.example", authorization: basic, authorizationSecretName: push}}}
  expect: &secret
    objects:
      ConfigMap/logs-config: &clean {data: {config.yaml: {$not: {$contains: opensesame}}, runtime-config.yaml: {$not: {$contains: opensesame}}}}
      Secret/logs-ruler-config: {stringData: {config.yaml: {$contains: [opensesame, a.example]}}}
      StatefulSet/logs-ruler: {spec: {template: {spec: {volumes: [{secret: {secretName: logs-ruler-config}}]}}}}
- name: a new one restarts only the ruler
  patch: {Secret/push: {stringData: {password: opensesame-2}}}
  expect: {changed: [StatefulSet/logs-ruler], unchanged: [ConfigMap/*, Deployment/*, StatefulSet/logs-ingester]}
- name: a header
  patch: {RulerConfig/logs: {spec: {remoteWrite: {client: {authorization: bearer, additionalHeaders: {X-Key: opensesame}}}}}}
  expect: *secret
- name: a login in the proxy's URL
  patch: {RulerConfig/logs: {spec: {remoteWrite: {client: {additionalHeaders: null, proxyUrl: "http://me:opensesame@out.example"}}}}}
  expect: *secret
- name: a password for Alertmanager
  patch: {RulerConfig/logs: {spec: {remoteWrite: null, alertmanager: {client: {basicAuth: {username: me, password: opensesame}}}}}}
  expect: *secret
- name: a token for one tenant's
  patch:
    RulerConfig/logs:
      spec:
        alertmanager: {client: null}
        overrides: {blue: {alertmanager: {endpoints: ["http://b.example"], client: {headerAuth: {type: Bearer, credentials: opensesame}}}}}
  expect:
    objects:
      ConfigMap/logs-config: *clean
      Secret/logs-ruler-config: {stringData: {runtime-config.yaml: {$contains: opensesame}}}
- name: none again
  patch: {RulerConfig/logs: {spec: {overrides: null}}}
  expect: *shared
