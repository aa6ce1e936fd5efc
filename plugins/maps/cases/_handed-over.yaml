# A server that the plugin serves beside ECK, with an account beside Elasticsearch.
include: [_licensed.yaml, _search.yaml]
config: {besideEck: true}
steps:
- name: handed over
  apply:
  - apiVersion: maps.k8s.elastic.co/v1alpha1
    kind: ElasticMapsServer
    metadata: {name: atlas, annotations: {eck.k8s.elastic.co/managed: "false"}}
    spec: {version: 9.1.3, count: 1, elasticsearchRef: {name: main, namespace: search}}
  expect:
    outcome: complete
    objects:
      ElasticMapsServer/atlas: {metadata: {finalizers: [pintle.dev/maps]}}
