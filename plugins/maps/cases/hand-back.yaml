name: released
about: A server that is handed back loses the host's finalizer and marks, and nothing else.
include: [_handed-over.yaml]
steps:
- name: handed back
  patch:
    ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: null}}}
  expect:
    outcome: paused
    objects:
      ElasticMapsServer/atlas:
        metadata: {finalizers: [], annotations: {pintle.dev/maps: null}}
        status: {conditions: null, associationStatus: Established}
      Deployment/atlas-ems: {metadata: {labels: {pintle.dev/owner: null}}, spec: {$changed: false}}
      Service/atlas-ems-http: {metadata: {labels: {pintle.dev/owner: null}}, spec: {$changed: false}}
      Secret/*: {metadata: {labels: {pintle.dev/owner: null}}, data: {$changed: false}}
      Secret/search/default-atlas-maps-user: {metadata: {labels: {pintle.dev/owner: null}}, data: {$changed: false}}
- name: its account is ECK's to delete
  delete: [ElasticMapsServer/atlas]
  expect:
    objects:
      ElasticMapsServer/atlas: null
      Secret/search/default-atlas-maps-user: {data: {$changed: false}}
---
name: and-over-again
about: What ECK wrote after a hand-back is no fight at the second take-over, which brings the finalizer back and restarts no Pod.
include: [_handed-over.yaml]
steps:
- name: handed back
  patch:
    ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: null}}}
- name: ECK runs it
  manager: elastic-operator
  patch:
    Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: by-eck}}}}}
  expect: {unchanged: ["*"]}
- name: handed over again
  patch:
    ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: "false"}}}
  expect:
    outcome: complete
    objects:
      ElasticMapsServer/atlas: {metadata: {finalizers: [pintle.dev/maps], annotations: {pintle.dev/contested: null}}}
      Deployment/atlas-ems: {spec: {template: {$changed: false}}}
      Secret/*: {data: {$changed: false}}
      Secret/search/default-atlas-maps-user: {data: {$changed: false}}
- name: ECK's Pods run until a setting changes
  patch: {ElasticMapsServer/atlas: {spec: {config: {logging.level: debug}}}}
  expect: {objects: {Deployment/atlas-ems: {spec: {template: {metadata: {annotations: {maps.k8s.elastic.co/config-hash: {$length: 64}}}}}}}}
- name: its account goes with it
  delete: [ElasticMapsServer/atlas]
  expect: {objects: {ElasticMapsServer/atlas: null, Secret/search/default-atlas-maps-user: null}}
---
name: a-pause-is-none
about: A paused server keeps the finalizer, and so does an unmanaged one where there is no ECK.
include: [_handed-over.yaml]
steps:
- name: paused
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {common.k8s.elastic.co/pause: "true"}}}}
  expect: &kept
    outcome: paused
    unchanged: ["*"]
    objects: {ElasticMapsServer/atlas: {metadata: {finalizers: [pintle.dev/maps]}}}
- name: unmanaged
  config: {besideEck: false}
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {common.k8s.elastic.co/pause: null}}}}
  expect: *kept
