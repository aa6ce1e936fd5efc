name: users-certificate
about: The user's certificate is waited for, checked, copied, and given up with TLS.
include: [_licensed.yaml]
steps:
- name: missing
  apply: [_atlas.yaml]
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {certificate: {secretName: site}}}}}}
  expect:
    children: [Service/atlas-ems-http]
    events: [{reason: ReconciliationError, message: spec.http.tls.certificate.secretName}]
- name: with a bad key
  apply:
  - {apiVersion: v1, kind: Secret, metadata: {name: site}, stringData: {tls.crt: {$file: _certs/leaf.crt}, tls.key: garbled}}
  expect: {outcome: {waiting: "Secret default/site: tls.key"}, children: [Service/atlas-ems-http]}
- name: mended
  patch: {Secret/site: {stringData: {tls.key: {$file: _certs/leaf.key}}}}
  expect:
    objects:
      Secret/atlas-ems-http-certs-internal:
        stringData: {tls.crt: {$file: _certs/leaf.crt}}
        data: {ca.crt: null}
      Secret/atlas-ems-http-certs-public: {data: {ca.crt: null}}
- name: TLS off
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {certificate: null, selfSignedCertificate: {disabled: true}}}}}}
  expect:
    children: [Deployment/atlas-ems, Service/atlas-ems-http, Secret/atlas-ems-config]
    objects:
      Service/atlas-ems-http: {spec: {ports: [{name: http}]}}
---
name: users-certificate-alone
about: The user's certificate is never beside an issued CA, nor beside one that the user has withdrawn.
include: [_licensed.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: site}, stringData: {tls.crt: {$file: _certs/leaf.crt}, tls.key: {$file: _certs/leaf.key}}}
steps:
- name: an issued one first
  apply: [_atlas.yaml]
  expect: {objects: {Secret/atlas-ems-http-certs-*: {data: {ca.crt: {$any: true}}}}}
- name: the user's, with no CA
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {certificate: {secretName: site}}}}}}
  expect:
    objects:
      Secret/atlas-ems-http-certs-*: {stringData: {tls.crt: {$file: _certs/leaf.crt}, ca.crt: null}}
- name: with its CA
  patch: {Secret/site: {stringData: {ca.crt: {$file: _certs/ca.crt}}}}
  expect: {objects: {Secret/atlas-ems-http-certs-*: {stringData: {ca.crt: {$file: _certs/ca.crt}}}}}
- name: and without it again
  patch: {Secret/site: {data: {ca.crt: null}}}
  expect: {objects: {Secret/atlas-ems-http-certs-*: {data: {ca.crt: null}}}}
- name: an issued one has a key of its own
  patch: {ElasticMapsServer/atlas: {spec: {http: null}}}
  expect: {objects: {Secret/atlas-ems-http-certs-internal: {data: {tls.key: {$changed: true}}}}}
---
name: users-ca
about: The user's CA signs in place of the server's own, which is kept, until it expires.
include: [_licensed.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: team}, stringData: {ca.crt: {$file: _certs/ca.crt}, ca.key: {$file: _certs/ca.key}}}
steps:
- name: its own CA first
  apply: [_atlas.yaml]
  expect: {outcome: complete}
- name: the user's
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {certificate: {secretName: team}}}}}}
  expect:
    unchanged: [Secret/atlas-ems-http-ca-internal]
    objects:
      Secret/atlas-ems-http-certs-internal: {stringData: {ca.crt: {$file: _certs/ca.crt}, tls.key: {$changed: true}}}
- name: a name that is no address
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {selfSignedCertificate: {subjectAltNames: [{ip: 10.0.0}]}}}}}}
  expect: {outcome: {waiting: "subjectAltNames[0].ip"}, unchanged: [Secret/*]}
- name: one that is
  patch: {ElasticMapsServer/atlas: {spec: {http: {tls: {selfSignedCertificate: {subjectAltNames: [{ip: 10.0.0.1}]}}}}}}
  expect: {changed: [Secret/atlas-ems-http-certs-internal]}
- name: the CA expires
  advance: 304d
  expect: {outcome: {waiting: is valid only from}, unchanged: [Secret/*, Deployment/*]}
---
name: global-ca
about: Servers wait for the global CA, and then need none of their own.
include: [_licensed.yaml]
config: {globalCaSecret: company}
steps:
- name: missing
  apply: [_atlas.yaml]
  expect: {outcome: {waiting: globalCaSecret}, children: [Service/atlas-ems-http]}
- name: there
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: company, namespace: pintle-system}
    stringData: {tls.crt: {$file: _certs/ca.crt}, tls.key: {$file: _certs/ca.key}}
  expect:
    objects:
      Secret/atlas-ems-http-ca-internal: null
      Secret/atlas-ems-http-certs-public: {stringData: {ca.crt: {$file: _certs/ca.crt}}}
