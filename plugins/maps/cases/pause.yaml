about: Pausing orchestration holds the Deployment alone, and an unmanaged server is not touched.
include: [_licensed.yaml]
steps:
- name: create
  apply: [_atlas.yaml]
  expect: {outcome: complete}
- name: paused with nothing waiting
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/pause-orchestration: "true"}}}}
  expect:
    events: []
    objects:
      ElasticMapsServer/atlas: {status: {conditions: [{type: OrchestrationPaused, status: "True"}]}}
- name: a change waits
  patch: {ElasticMapsServer/atlas: {spec: {config: {ui: false}}}}
  expect: {events: [{type: Warning, reason: Paused}], changed: [Secret/atlas-ems-config], unchanged: [Deployment/*]}
- name: resumed
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/pause-orchestration: null}}}}
  expect:
    events: [{type: Normal, reason: Resumed}]
    changed: [Deployment/atlas-ems]
    objects:
      ElasticMapsServer/atlas: {status: {conditions: [{type: OrchestrationPaused, status: "False"}]}}
- name: unmanaged
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: "false"}}, spec: {count: 4}}}
  expect: {outcome: paused, unchanged: ["*"]}
- name: not even if it cannot be read
  patch: {ElasticMapsServer/atlas: {spec: {podTemplate: {spec: {containers: many}}}}}
  expect: {outcome: paused, unchanged: ["*"]}
