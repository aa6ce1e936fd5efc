name: beside-eck
about: An ECK that does not skip the server stops the plugin, across a restart, until the server is handed back.
include: [_handed-over.yaml]
steps:
- name: ECK writes the Deployment
  manager: elastic-operator
  patch:
    Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: by-eck}}}}}
  expect:
    unchanged: [Deployment/*]
    events: [{type: Warning, message: "ECK also writes this server's objects"}]
    objects:
      ElasticMapsServer/atlas:
        metadata: {annotations: {pintle.dev/contested: elastic-operator}}
        status:
          conditions:
          - {type: Ready, status: "False"}
          - {type: Stalled, status: "True", message: {$contains: [ECK also writes, hand the server back, pintle.dev/contested]}}
- name: nothing is written after a restart, for a new spec either
  restart: true
  patch: {ElasticMapsServer/atlas: {spec: {count: 3, config: {ui: false}}}}
  expect: {outcome: {invalid: ECK also writes}, unchanged: [Deployment/*, Service/*, Secret/*]}
- name: handed back
  patch:
    ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: null}}}
  expect:
    outcome: paused
    objects:
      ElasticMapsServer/atlas:
        metadata: {finalizers: [], annotations: {pintle.dev/contested: null}}
        status: {conditions: null}
---
name: in-place-of-eck
about: Without besideEck too. Removing the annotation is the way on, and an ECK that still runs stops the plugin again.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
- &by-eck
  name: ECK writes the Deployment
  manager: elastic-operator
  patch:
    Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: by-eck}}}}}
  expect: {outcome: {invalid: stop ECK}, unchanged: [Deployment/*]}
- name: the annotation is removed
  patch:
    ElasticMapsServer/atlas: {metadata: {annotations: {pintle.dev/contested: null}}}
  expect:
    outcome: complete
    objects:
      Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: {$changed: true}}}}}}
      ElasticMapsServer/atlas: {status: {conditions: {$not: [{type: Stalled}]}}}
- *by-eck
---
name: orchestration-paused
about: With pause-orchestration ECK writes all but the Deployment, and that stops the plugin too.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
- patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/pause-orchestration: "true"}}}}
- name: ECK writes the settings
  manager: elastic-operator
  patch: {Secret/atlas-ems-config: {stringData: {elastic-maps-server.yml: by-eck}}}
  expect: {outcome: {invalid: ECK also writes}, unchanged: [Secret/*]}
---
name: no-fight
about: Another's edit is repaired, and so is what ECK wrote while the server was paused or no host ran.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
- name: a user edits the Pods
  manager: kubectl-edit
  patch: &edit
    Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: edited}}}}}
  expect: &repaired {outcome: complete, changed: [Deployment/atlas-ems]}
- name: ECK adds a field that the plugin does not set
  manager: elastic-operator
  patch: {Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {theirs: "1"}}}}}}
  expect: {outcome: complete, unchanged: ["*"]}
- name: the user removes one of the plugin's
  manager: kubectl-edit
  patch:
    Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: null}}}}}
  expect: *repaired
- name: the count alone is changed under that name
  manager: elastic-operator
  patch: {Deployment/atlas-ems: {spec: {replicas: 0}}}
  expect: *repaired
- name: ECK ran it while no host did
  restart: true
  manager: elastic-operator
  patch: *edit
  expect: *repaired
- name: paused
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {pintle.dev/paused: "true"}}}}
- name: ECK runs it
  manager: elastic-operator
  patch: *edit
- name: resumed
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {pintle.dev/paused: null}}}}
  expect: *repaired
