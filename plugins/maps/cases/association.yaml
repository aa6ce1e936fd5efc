name: account
about: A server gets an account in another namespace, whose hash always matches the password.
include: [_licensed.yaml, _search.yaml]
steps:
- name: create
  apply: [_connected.yaml]
  expect:
    events: [{type: Normal, reason: AssociationStatusChange, message: Established}]
    objects:
      ElasticMapsServer/atlas:
        metadata:
          annotations:
            association.k8s.elastic.co/es-conf: {$yaml: {url: "https://main-es-http.search.svc:9200", version: 9.1.0, caCertProvided: true}}
        status: {associationStatus: Established}
      Secret/atlas-maps-user: {stringData: {default-atlas-maps-user: {$matches: "^[A-Za-z0-9]{24}$"}}}
      Secret/search/default-atlas-maps-user:
        metadata: {ownerReferences: {$length: 1}}
        stringData: {name: default-atlas-maps-user, passwordHash: {$matches: '^\$2a\$10\$.{53}$'}}
      Secret/atlas-ems-es-ca: {stringData: {ca.crt: first CA, tls.crt: first leaf}}
- name: the hash that was made passes the full check
  delete: [Secret/atlas-ems-config]
  expect: {unchanged: [Secret/search/*, Deployment/*], changed: [Secret/atlas-ems-config]}
- name: a password and its hash from another bcrypt are kept
  patch:
    Secret/atlas-maps-user: {stringData: {default-atlas-maps-user: picked by hand}}
    Secret/search/default-atlas-maps-user: {stringData: {passwordHash: $2a$10$AnotherSaltAnotherSaluAjrThunP.HXeRgs/GQsBwEujKKk1/G6}}
  expect:
    objects:
      Secret/search/default-atlas-maps-user: {stringData: {passwordHash: $2a$10$AnotherSaltAnotherSaluAjrThunP.HXeRgs/GQsBwEujKKk1/G6}}
      Secret/atlas-ems-config: {stringData: {elastic-maps-server.yml: {$yaml: {elasticsearch: {password: picked by hand}}}}}
- name: a hash of another password is replaced
  patch:
    Secret/search/default-atlas-maps-user: {stringData: {passwordHash: $2a$10$PintleTestSaltPintleTumT4Hj8.6vsufIHtrQhnS5l6r7AU8ELm}}
  expect:
    unchanged: [Deployment/*]
    objects:
      Secret/search/default-atlas-maps-user: {stringData: {passwordHash: {$not: $2a$10$PintleTestSaltPintleTumT4Hj8.6vsufIHtrQhnS5l6r7AU8ELm}}}
- name: a new password gets a new hash
  patch: {Secret/atlas-maps-user: {stringData: {default-atlas-maps-user: picked again}}}
  expect: {changed: [Secret/search/default-atlas-maps-user, Deployment/atlas-ems]}
- name: a new leaf of Elasticsearch rolls nothing
  patch: {Secret/search/main-es-http-certs-public: {stringData: {tls.crt: second leaf}}}
  expect: {changed: [Secret/atlas-ems-es-ca], unchanged: [Deployment/*]}
- name: a new CA does
  patch: {Secret/search/main-es-http-certs-public: {stringData: {ca.crt: second CA}}}
  expect: {changed: [Deployment/atlas-ems]}
- name: delete
  delete: [ElasticMapsServer/atlas]
  expect: {children: []}
---
name: moves
about: The account follows the reference and goes with it, licensed or not.
include: [_search.yaml]
given:
- {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: spare, namespace: search}, spec: {http: {tls: {selfSignedCertificate: {disabled: true}}}}}
- {apiVersion: v1, kind: Service, metadata: {name: spare-es-http, namespace: search}, spec: {ports: [{name: http, port: 80}]}}
steps:
- name: create
  apply: [_connected.yaml]
  expect:
    children: [Secret/atlas-maps-user, Secret/atlas-ems-es-ca, Secret/search/default-atlas-maps-user]
- name: to another in the same namespace
  patch: {ElasticMapsServer/atlas: {spec: {elasticsearchRef: {name: spare}}}}
  expect:
    objects:
      ElasticMapsServer/atlas:
        metadata: {annotations: {association.k8s.elastic.co/es-conf: {$yaml: {url: "http://spare-es-http.search.svc:80"}}}}
      Secret/atlas-maps-user: {data: {default-atlas-maps-user: {$changed: true}}}
      Secret/search/default-atlas-maps-user: {metadata: {ownerReferences: [{kind: Elasticsearch, name: spare, controller: true}]}}
      Secret/atlas-ems-es-ca: null
- name: to one that does not exist
  patch: {ElasticMapsServer/atlas: {spec: {elasticsearchRef: {name: absent}}}}
  expect:
    children: [Secret/atlas-maps-user]
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: Pending}}
- name: no reference
  patch: {ElasticMapsServer/atlas: {spec: {elasticsearchRef: null}}}
  expect:
    children: []
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: null}}
---
name: gates
about: A server waits for its account to be written, and for Elasticsearch to reach its version.
include: [_licensed.yaml, _search.yaml]
steps:
- name: the account is refused
  refuse: {Secret/search/default-atlas-maps-user: {code: 403, message: over quota}}
  apply: [_connected.yaml]
  expect:
    events: [{type: Warning, reason: AssociationError, message: over quota}]
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: Failed}}
      Deployment/atlas-ems: null
- name: it is allowed
  refuse: {Secret/search/default-atlas-maps-user: null}
  advance: 10m
  expect: {outcome: complete}
- name: ahead of Elasticsearch
  patch: {ElasticMapsServer/atlas: {spec: {version: 9.2.0}}}
  expect: {events: [{type: Warning, reason: Delayed}], unchanged: [Deployment/*]}
- name: Elasticsearch catches up
  patch: {Elasticsearch/search/main: {status: {version: 9.10.0}}}
  expect: {changed: [Deployment/atlas-ems]}
---
name: access
about: With enforceRbacOnRefs, a RoleBinding's coming and going is noticed within minutes.
include: [_licensed.yaml, _search.yaml]
config: {enforceRbacOnRefs: true}
given:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: reader, namespace: search}
  rules: [{apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [get]}]
steps:
- name: denied
  apply: [_connected.yaml]
  expect:
    children: []
    events: [{reason: AssociationError, message: the service account default may not get}]
- name: granted
  apply:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: reader, namespace: search}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
    subjects: [{kind: ServiceAccount, name: default, namespace: default}]
  advance: 6m
  expect: {outcome: complete}
- name: revoked
  delete: [RoleBinding/search/reader]
  advance: 6m
  expect:
    unchanged: [Deployment/*, Secret/atlas-ems-es-ca]
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: Pending}}
      Secret/atlas-maps-user: null
      Secret/search/default-atlas-maps-user: null
---
name: untrusted
about: A server in a namespace that is not trusted gets an account only by the other side's consent.
include: [_licensed.yaml, _search.yaml]
trustedNamespaces: [search]
steps:
- name: denied
  apply: [_connected.yaml]
  expect:
    children: []
    events: [{reason: AssociationError, message: add default to the Plugin's spec.trustedNamespaces}]
- name: granted
  apply:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: reader, namespace: search}
    rules: [{apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [get]}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: reader, namespace: search}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
    subjects: [{kind: ServiceAccount, name: default, namespace: default}]
  advance: 6m
  expect: {outcome: complete, objects: {Secret/search/default-atlas-maps-user: {}}}
- name: another team's Secret cannot close the licence gate
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: junk, namespace: stranger, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: junk}
  expect: {outcome: complete, unchanged: ["*"]}
---
name: external
about: An Elasticsearch outside the cluster is described by a Secret.
include: [_licensed.yaml]
steps:
- name: incomplete
  apply:
  - _atlas.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: hosted}, stringData: {url: "https://search.example", username: tiles}}
  patch: {ElasticMapsServer/atlas: {spec: {elasticsearchRef: {secretName: hosted}}}}
  expect:
    children: []
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: Failed}}
- name: complete
  patch: {Secret/hosted: {stringData: {password: "no: #\nui: 1", ca.crt: their CA}}}
  expect:
    events: [{reason: AssociationUnchecked, message: search.example is not in the Plugin's spec.remote.allow}]
    objects:
      Secret/atlas-ems-config:
        stringData: {elastic-maps-server.yml: {$yaml: {ui: null, elasticsearch: {username: tiles, password: "no: #\nui: 1"}}}}
      Deployment/atlas-ems: {spec: {template: {spec: {volumes: [{name: es-certs, secret: {secretName: hosted}}]}}}}
