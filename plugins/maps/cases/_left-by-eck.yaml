# A running server as ECK leaves it, down to the empty values that it writes into the spec.
apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata: {name: atlas}
spec:
  version: 9.1.3
  count: 2
  elasticsearchRef: {name: main, namespace: search}
  http:
    service: {metadata: {}, spec: {ports: [{name: https, port: 8080, targetPort: 0}]}}
    tls: {certificate: {}}
  podTemplate: {metadata: {creationTimestamp: null}, spec: {containers: [{name: maps, resources: {}}]}}
status: {associationStatus: Established, health: green, count: 2, availableNodes: 2}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-http-ca-internal
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {tls.crt: {$file: _certs/ca.crt}, tls.key: {$file: _certs/ca.key}}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-http-certs-internal
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {tls.crt: {$file: _certs/leaf.crt}, tls.key: {$file: _certs/leaf.key}, ca.crt: {$file: _certs/ca.crt}}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-http-certs-public
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
stringData: {tls.crt: {$file: _certs/leaf.crt}, ca.crt: {$file: _certs/ca.crt}}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-config
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {elastic-maps-server.yml: "host: 0.0.0.0"}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-es-ca
  labels:
    elasticsearch.k8s.elastic.co/cluster-name: main
    elasticsearch.k8s.elastic.co/cluster-namespace: search
    mapsassociation.k8s.elastic.co/name: atlas
    mapsassociation.k8s.elastic.co/namespace: default
    mapsassociation.k8s.elastic.co/type: elasticsearch
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {ca.crt: first CA, tls.crt: first leaf}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-ems-es-12345-client-cert
  labels:
    eck.k8s.elastic.co/client-certificate: "true"
    elasticsearch.k8s.elastic.co/cluster-name: main
    elasticsearch.k8s.elastic.co/cluster-namespace: search
    mapsassociation.k8s.elastic.co/name: atlas
    mapsassociation.k8s.elastic.co/namespace: default
    mapsassociation.k8s.elastic.co/type: elasticsearch
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {tls.crt: {$file: _certs/client.crt}, tls.key: {$file: _certs/client.key}}
---
apiVersion: v1
kind: Secret
metadata:
  name: atlas-maps-user
  labels:
    elasticsearch.k8s.elastic.co/cluster-name: main
    elasticsearch.k8s.elastic.co/cluster-namespace: search
    mapsassociation.k8s.elastic.co/name: atlas
    mapsassociation.k8s.elastic.co/namespace: default
    mapsassociation.k8s.elastic.co/type: elasticsearch
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
stringData: {default-atlas-maps-user: LeftBehindByTheOldOperat}
---
apiVersion: v1
kind: Secret
metadata:
  name: default-atlas-maps-user
  namespace: search
  labels:
    common.k8s.elastic.co/type: user
    elasticsearch.k8s.elastic.co/cluster-name: main
    elasticsearch.k8s.elastic.co/cluster-namespace: search
    mapsassociation.k8s.elastic.co/name: atlas
    mapsassociation.k8s.elastic.co/namespace: default
    mapsassociation.k8s.elastic.co/type: elasticsearch
  ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: main, controller: true}]
stringData:
  name: default-atlas-maps-user
  passwordHash: $2a$10$PintleTestSaltPintleTumT4Hj8.6vsufIHtrQhnS5l6r7AU8ELm
  userRoles: elastic_internal_probe_user
---
apiVersion: v1
kind: Service
metadata:
  name: atlas-ems-http
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
spec:
  selector: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
  ports: [{name: https, port: 8080, targetPort: 8080, protocol: TCP}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: atlas-ems
  labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas, retired: "true"}
  ownerReferences: [{apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, name: atlas, controller: true}]
spec:
  replicas: 2
  selector: {matchLabels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}}
  template:
    metadata:
      labels: {common.k8s.elastic.co/type: maps, maps.k8s.elastic.co/name: atlas}
      annotations: {maps.k8s.elastic.co/config-hash: "1234"}
    spec:
      containers: [{name: maps, image: "docker.elastic.co/elastic-maps-service/elastic-maps-server:9.1.3"}]
