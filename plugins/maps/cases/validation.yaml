name: admission
about: Admission refuses a bad server by field, and warns of what is only unwise.
include: [_licensed.yaml]
admission: true
steps:
- apply: [_atlas.yaml]
  expect: {warnings: []}
- patch: {ElasticMapsServer/atlas: {spec: {version: 7.10.9, elasticsearchRef: {name: a, secretName: b}}}}
  expect: {denied: [spec.version, give name or secretName]}
- patch: {ElasticMapsServer/atlas: {spec: {version: "9.1", elasticsearchRef: {serviceName: a}}}}
  expect: {denied: [spec.version, spec.elasticsearchRef.serviceName]}
- patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/pause-orchestration: "True"}}}}
  expect: {denied: pause-orchestration}
- patch: {ElasticMapsServer/atlas: {spec: {resources: {limits: {memory: plenty}}}}}
  expect: {denied: spec.resources.limits.memory}
- apply:
  - {apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, metadata: {name: {$repeat: [37, a]}}, spec: {version: 9.1.3}}
  expect: {denied: metadata.name}
- patch:
    ElasticMapsServer/atlas:
      metadata: {annotations: {eck.k8s.elastic.co/license: ENTERPRISE}}
      spec:
        version: 7.17.0
        resources: {requests: {cpu: 1}}
        podTemplate: {spec: {containers: [{name: maps, resources: {requests: {cpu: 2}}}]}}
  expect: {warnings: [7.x, spec.resources.requests.cpu]}
- delete: [Secret/elastic-system/licence]
- patch: {ElasticMapsServer/atlas: {spec: {count: 2}}}
  expect: {denied: asks for a licence}
---
name: reconcile
about: Without admission, the same checks stop the pass and leave what runs.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
  expect: {outcome: complete}
- patch: {ElasticMapsServer/atlas: {spec: {version: 10.0.0}}}
  expect:
    outcome: {invalid: spec.version}
    events: [{type: Warning, reason: Validation}]
    unchanged: [Deployment/*, Secret/*, Service/*]
- patch: {ElasticMapsServer/atlas: {spec: {version: 9.1.3, podTemplate: {spec: {containers: many}}}}}
  expect:
    outcome: {invalid: spec.podTemplate.spec.containers}
    objects:
      ElasticMapsServer/atlas: {status: {observedGeneration: 3}}
- apply:
  - apiVersion: maps.k8s.elastic.co/v1alpha1
    kind: ElasticMapsServer
    metadata: {name: {$repeat: [70, a]}}
    spec: {version: 9.1.3, elasticsearchRef: {name: main}}
  expect:
    events: [{reason: Validation, message: metadata.name}]
