about: A server with no Elasticsearch comes up, reports its health and version, and is deleted.
include: [_licensed.yaml]
steps:
- name: create
  apply: [_atlas.yaml]
  expect:
    outcome: complete
    children:
    - Deployment/atlas-ems
    - Service/atlas-ems-http
    - Secret/atlas-ems-config
    - Secret/atlas-ems-http-ca-internal
    - Secret/atlas-ems-http-certs-internal
    - Secret/atlas-ems-http-certs-public
    objects:
      ElasticMapsServer/atlas:
        status:
          $exactly:
            count: 0
            health: red
            observedGeneration: 1
            selector: common.k8s.elastic.co/type=maps,maps.k8s.elastic.co/name=atlas
            conditions: [{type: Ready, status: "False", reason: Progressing, message: Deployment atlas-ems has not rolled out, lastTransitionTime: "2030-01-01T00:00:00Z"}]
      Deployment/atlas-ems:
        spec:
          replicas: 1
          template:
            spec:
              securityContext: {seccompProfile: {type: RuntimeDefault}}
              containers:
              - image: docker.elastic.co/elastic-maps-service/elastic-maps-server:9.1.3
                env: [{name: ELASTICSEARCH_PREVALIDATED, value: "true"}]
                resources: {limits: {memory: 200Mi}}
      Service/atlas-ems-http: {spec: {ports: [{name: https, port: 8080}]}}
      Secret/atlas-ems-http-certs-public: {data: {tls.crt: {$any: true}, ca.crt: {$any: true}, tls.key: null}}
- name: Pods of two versions run
  apply:
  - apiVersion: v1
    kind: Pod
    metadata: {name: new, labels: {maps.k8s.elastic.co/name: atlas, maps.k8s.elastic.co/version: 8.19.10}}
    spec: {containers: [{name: maps, image: maps}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: old, labels: {maps.k8s.elastic.co/name: atlas, maps.k8s.elastic.co/version: 8.19.9}}
    spec: {containers: [{name: maps, image: maps}]}
  ready: [Deployment/atlas-ems]
  expect:
    objects:
      ElasticMapsServer/atlas: {status: {health: green, count: 1, availableNodes: 1, version: 8.19.9}}
- name: a restart writes nothing
  restart: true
  expect: {unchanged: ["*"], healthy: true}
- name: only an old Pod serves
  patch: {Deployment/atlas-ems: {status: {updatedReplicas: 0}}}
  expect: {healthy: false, unchanged: [Deployment/*, Service/*, Secret/*]}
- name: an outage
  patch:
    Deployment/atlas-ems: {status: {availableReplicas: 0, conditions: [{type: Available, status: "False"}]}}
  expect:
    events: [{type: Warning, reason: Unhealthy}]
    objects:
      ElasticMapsServer/atlas: {status: {health: red, availableNodes: null}}
- name: OpenShift brings its own security context
  serve: [SecurityContextConstraints]
  expect:
    objects:
      Deployment/atlas-ems: {spec: {template: {spec: {securityContext: {$not: {seccompProfile: {$any: true}}}}}}}
- name: delete
  delete: [ElasticMapsServer/atlas]
  expect: {children: []}
