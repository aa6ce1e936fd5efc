about: Certificates are renewed on time, and each renewal restarts the Pods once.
include: [_stack.yaml]
config:
  featureGates:
    httpEncryption: true
    grpcEncryption: true
    builtInCertManagement: {enabled: true, caValidity: 1000h, caRefresh: 150h, certValidity: 400h, certRefresh: 100h}
steps:
- name: first issue leaves no mark
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect:
    outcome: complete
    objects:
      Secret/logs-signing-ca: {stringData: {tls.key: {$contains: BEGIN RSA PRIVATE KEY}}}
      Secret/logs-ruler-grpc: {type: kubernetes.io/tls, metadata: {annotations: {loki.grafana.com/certificate-not-after: "2030-01-17T16:00:00Z"}}}
      StatefulSet/*: {spec: {template: {metadata: {annotations: {loki.grafana.com/certRotationRequiredAt: ""}}}}}
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {internal_server: {http_listen_address: {$exactly: ""}}}}}}
- name: not yet
  advance: 99h
  restart: true
  expect: {unchanged: ["*"]}
- name: the leaves are due
  advance: 1h
  expect:
    unchanged: [Secret/logs-signing-ca, ConfigMap/*]
    objects:
      Secret/logs-*-http: {data: {tls.key: {$changed: true}}}
      Deployment/*: {spec: {template: {metadata: {annotations: {loki.grafana.com/certRotationRequiredAt: "2030-01-05T04:00:00Z"}}}}}
- name: a new CA joins the bundle, and replaces no leaf
  advance: 50h
  expect:
    changed: [Secret/logs-signing-ca, StatefulSet/logs-ingester]
    unchanged: [Secret/logs-*-http, Secret/logs-*-grpc]
    objects:
      ConfigMap/logs-ca-bundle: {data: {service-ca.crt: {$matches: "(?s)BEGIN.*BEGIN"}}}
- name: the user asks for a restart
  patch: {LokiStack/logs: {metadata: {annotations: {loki.grafana.com/certRotationRequiredAt: please}}}}
  expect:
    unchanged: [Secret/*]
    objects:
      Deployment/*: {spec: {template: {metadata: {annotations: {loki.grafana.com/certRotationRequiredAt: please}}}}}
- name: a lost bundle no longer vouches for the old leaves
  delete: [ConfigMap/logs-ca-bundle]
  expect:
    objects:
      Secret/logs-*-grpc: {data: {tls.key: {$changed: true}}}
      Deployment/*: {spec: {template: {metadata: {annotations: {loki.grafana.com/certRotationRequiredAt: "2030-01-07T06:00:00Z"}}}}}
- name: a damaged bundle is left alone
  patch: {ConfigMap/logs-ca-bundle: {data: {service-ca.crt: oops}}}
  expect:
    unchanged: [Secret/*, ConfigMap/*]
    objects:
      LokiStack/logs: {status: {conditions: [{reason: FailedCertificateRotation, status: "True"}]}}
- name: without management they stay, as the user's
  config: {featureGates: {builtInCertManagement: {enabled: false}}}
  expect: {outcome: complete, unchanged: [Secret/*, ConfigMap/*]}
- name: a leaf of the user's is for another host
  patch: {Secret/logs-ingester-grpc: {data: {tls.crt: {$from: Secret/logs-querier-grpc data.tls.crt}}}}
  expect:
    unchanged: [StatefulSet/*]
    objects:
      LokiStack/logs:
        status: {conditions: [{reason: InvalidCertificate, status: "True", message: {$contains: logs-ingester-grpc.default.svc}}]}
