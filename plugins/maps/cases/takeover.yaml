about: A whole running server is taken from ECK in place, keeping its CA, certificates and password.
include: [_licensed.yaml, _search.yaml]
config: {besideEck: true}
steps:
- name: ECK runs it
  manager: elastic-operator
  apply: [_left-by-eck.yaml]
  patch:
    Elasticsearch/search/main: {metadata: {annotations: {eck.k8s.elastic.co/client-authentication-required: "true"}}}
  ready: [Deployment/atlas-ems]
  expect: {outcome: paused, unchanged: ["*"]}
- name: handed over
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: "false"}}}}
  expect:
    outcome: complete
    children: []
    objects:
      ElasticMapsServer/atlas: {status: {health: green, associationStatus: Established}}
      Secret/*: {metadata: {uid: {$changed: false}, ownerReferences: [{name: atlas, controller: true}]}}
      Secret/atlas-ems-http-*: {data: {$changed: false}}
      Secret/atlas-ems-es-*: {data: {$changed: false}}
      Secret/atlas-maps-user: {data: {$changed: false}}
      Secret/search/default-atlas-maps-user:
        metadata: {uid: {$changed: false}, ownerReferences: [{kind: Elasticsearch, controller: true}]}
        data: {$changed: false}
      Service/atlas-ems-http: {metadata: {uid: {$changed: false}}, spec: {$changed: false}}
      Deployment/atlas-ems:
        metadata: {uid: {$changed: false}, labels: {retired: null}}
        spec:
          replicas: 2
          template:
            metadata: {annotations: {maps.k8s.elastic.co/config-hash: {$changed: true}}}
            spec:
              containers: [{resources: {limits: {memory: 200Mi}}}]
              volumes: [{name: es-client-certs, secret: {secretName: atlas-ems-es-12345-client-cert}}]
- name: the RSA CA signs the next leaf
  advance: 272d
  expect:
    unchanged: [Secret/atlas-ems-http-ca-internal]
    objects:
      Secret/atlas-ems-http-certs-internal: {stringData: {tls.crt: {$changed: true}, ca.crt: {$file: _certs/ca.crt}}}
- name: and is renewed for the same key
  advance: 31d
  expect:
    objects:
      Secret/atlas-ems-http-ca-internal: {stringData: {tls.crt: {$changed: true}, tls.key: {$file: _certs/ca.key}}}
      Secret/atlas-ems-http-certs-internal: {data: {tls.key: {$changed: false}}}
- name: handed back
  patch: {ElasticMapsServer/atlas: {metadata: {annotations: {eck.k8s.elastic.co/managed: null}}, spec: {count: 5}}}
  expect:
    outcome: paused
    objects:
      Deployment/atlas-ems: {spec: {$changed: false}}
      Secret/*: {data: {$changed: false}}
