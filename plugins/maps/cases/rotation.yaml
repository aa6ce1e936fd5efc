name: server
about: The leaf and the CA are renewed by the clock, the CA for the same key, and the Pods roll.
include: [_licensed.yaml]
config: {certValidity: 720h, certRotateBefore: 48h, caValidity: 1200h, caRotateBefore: 240h}
steps:
- name: create
  apply: [_atlas.yaml]
  expect: {outcome: complete}
- name: an hour before the leaf is due
  advance: 671h
  expect: {unchanged: ["*"]}
- name: the leaf is due
  advance: 1h
  expect:
    unchanged: [Secret/atlas-ems-http-ca-internal]
    objects:
      Secret/atlas-ems-http-certs-internal: {data: {tls.crt: {$changed: true}, tls.key: {$changed: true}, ca.crt: {$changed: false}}}
      Secret/atlas-ems-http-certs-public: {data: {tls.crt: {$from: Secret/atlas-ems-http-certs-internal data.tls.crt}}}
      Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: {$changed: true}}}}}}
- name: the CA is due
  advance: 288h
  expect:
    objects:
      Secret/atlas-ems-http-ca-internal: {data: {tls.crt: {$changed: true}, tls.key: {$changed: false}}}
      Secret/atlas-ems-http-certs-internal:
        data: {tls.key: {$changed: false}, ca.crt: {$from: Secret/atlas-ems-http-ca-internal data.tls.crt}}
- name: a broken CA gets a new key, and a new leaf
  patch: {Secret/atlas-ems-http-ca-internal: {stringData: {tls.key: broken}}}
  expect:
    objects:
      Secret/atlas-ems-http-ca-internal: {data: {tls.crt: {$changed: true}, tls.key: {$changed: true}}}
      Secret/atlas-ems-http-certs-internal: {data: {tls.key: {$changed: true}}}
---
name: client
about: A client certificate is renewed a day before its year is up.
include: [_licensed.yaml, _search.yaml]
config: {certValidity: 20000h, caValidity: 20000h}
steps:
- name: create
  apply: [_connected.yaml]
  patch:
    Elasticsearch/search/main: {metadata: {annotations: {eck.k8s.elastic.co/client-authentication-required: "true"}}}
  expect:
    objects:
      Secret/atlas-ems-es-*-client-cert:
        metadata: {labels: {eck.k8s.elastic.co/client-certificate: "true", eck.k8s.elastic.co/owner-name: main}}
- name: not yet
  advance: 363d
  expect: {unchanged: ["*"]}
- name: due
  advance: 1d
  expect:
    changed: [Deployment/atlas-ems]
    objects:
      Secret/atlas-ems-es-*-client-cert: {data: {tls.crt: {$changed: true}}}
