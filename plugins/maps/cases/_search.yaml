# An Elasticsearch in the namespace search, with what ECK would keep beside it.
serve: [Elasticsearch]
trustedNamespaces: [default]
given:
- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  metadata: {name: main, namespace: search}
  spec: {version: 9.1.0}
  status: {version: 9.1.0}
- apiVersion: v1
  kind: Service
  metadata: {name: main-es-http, namespace: search}
  spec: {ports: [{name: https, port: 9200}]}
- apiVersion: v1
  kind: Secret
  metadata: {name: main-es-http-certs-public, namespace: search}
  stringData: {ca.crt: first CA, tls.crt: first leaf}
