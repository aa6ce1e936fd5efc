name: clock
about: The gate follows the licences' dates by itself, and while closed changes nothing that runs.
include: [_key.yaml]
steps:
- name: no licence
  apply: [_atlas.yaml]
  expect:
    children: []
    events: [{type: Warning, reason: ReconciliationError, message: enterprise licence}]
    objects:
      ElasticMapsServer/atlas: {status: {count: 0, health: null, observedGeneration: 1, conditions: [{type: Ready, status: "False"}]}}
- name: one for January and one from March
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: january, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: {$file: _licences/january.json}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: march, namespace: elsewhere, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {any-name: {$file: _licences/from-march.json}}
  expect: {outcome: complete}
- name: the last second of January
  advance: 2678399s
  expect: {outcome: complete}
- name: February
  advance: 1s
  expect:
    outcome: {waiting: has expired}
    unchanged: [Deployment/*, Service/*, Secret/*]
- name: changes wait
  patch: {ElasticMapsServer/atlas: {spec: {count: 3}}}
  delete: [Service/atlas-ems-http]
  expect:
    objects:
      ElasticMapsServer/atlas: {status: {observedGeneration: 2}}
      Deployment/atlas-ems: {spec: {replicas: 1}}
      Service/atlas-ems-http: null
- name: March
  advance: 28d
  expect:
    outcome: complete
    objects:
      Deployment/atlas-ems: {spec: {replicas: 3}}
      Service/atlas-ems-http: {}
---
name: signatures
about: Only a licence that the configured key signed, as it stands, opens the gate.
include: [_key.yaml]
steps:
- name: signed by another key
  apply:
  - _atlas.yaml
  - apiVersion: v1
    kind: Secret
    metadata: {name: licence, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: {$file: _licences/other-key.json}}
  expect: {outcome: {waiting: no valid signature}, children: []}
- name: extended after signing
  patch: {Secret/licence: {stringData: {license: {$file: _licences/extended.json}}}}
  expect: {outcome: {waiting: no valid signature}, children: []}
- name: with another key's fingerprint
  patch: {Secret/licence: {stringData: {license: {$file: _licences/other-fingerprint.json}}}}
  expect: {outcome: {waiting: no valid signature}, children: []}
- name: with a signature that is cut short
  patch:
    Secret/licence:
      stringData:
        license: '{"license": {"type": "enterprise", "expiry_date_in_millis": 9000000000000, "signature": "AAAABP////8="}}'
  expect: {outcome: {waiting: no valid signature}, children: []}
- name: a good one
  patch: {Secret/licence: {stringData: {license: {$file: _licences/long.json}}}}
  expect: {outcome: complete}
- name: no key to check it with
  config: {licensePublicKey: null}
  expect: {outcome: {waiting: licensePublicKey}}
---
name: no-key
about: With no key to check a paid licence, the Event says where to get one.
include: [_licensed.yaml]
config: {licensePublicKey: null}
steps:
- apply: [_atlas.yaml]
  expect:
    children: []
    events: [{type: Warning, reason: ReconciliationError, message: "licensePublicKey, which you must ask Elastic for"}]
---
name: strays
about: A Secret that is labelled as a licence and is none closes the gate, beside a valid one too.
include: [_licensed.yaml]
steps:
- name: another type
  apply:
  - _atlas.yaml
  - apiVersion: v1
    kind: Secret
    metadata: {name: stray, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: '{"license": {"type": "gold"}}'}
  expect: {outcome: {waiting: Secret default/stray is labelled as a licence but is not of an enterprise type}, children: []}
- name: not JSON
  patch: {Secret/stray: {stringData: {license: gold}}}
  expect: {outcome: {waiting: does not hold a licence in JSON}}
- name: two entries
  patch: {Secret/stray: {stringData: {license: {$file: _licences/long.json}, note: mine}}}
  expect: {outcome: {waiting: exactly one entry}}
- name: removed
  delete: [Secret/stray]
  expect: {outcome: complete}
---
name: trial
about: A trial that ECK started is checked with ECK's trial key, which vouches for nothing else.
steps:
- name: the key is missing
  apply:
  - _atlas.yaml
  - apiVersion: v1
    kind: Secret
    metadata: {name: trial, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: {$file: _licences/trial.json}}
  expect: {outcome: {waiting: trial-status}, children: []}
- name: the key appears
  apply: [_licences/trial-status.yaml]
  expect: {outcome: complete}
- name: the trial ends
  advance: 30d
  expect: {outcome: {waiting: has expired}}
- name: a full licence signed with that key
  patch: {Secret/trial: {stringData: {license: {$file: _licences/trial-key-enterprise.json}}}}
  expect: {outcome: {waiting: licensePublicKey}}
