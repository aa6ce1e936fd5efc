# What users and other operators had made when the state was recorded, beside the samples of AKS and
# Glance and the Relics. With Routes served, Jaeger has children in other namespaces and in none.
---
{apiVersion: v1, kind: Namespace, metadata: {name: pintle-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: tracing}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: logging}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: maps}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: search}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.route.openshift.io}
spec:
  group: route.openshift.io
  names: {kind: Route, plural: routes}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata: {name: traces, namespace: tracing}
spec:
  sampling:
    options:
      default_strategy: {type: probabilistic, param: 0.5}
  ingress:
    openshift:
      delegateUrls: '{"/": {"namespace": "tracing", "resource": "pods", "verb": "get"}}'
---
apiVersion: jaegertracing.io/v1
kind: Jaeger
metadata: {name: archive, namespace: tracing}
spec:
  strategy: production
  collector: {maxReplicas: 5}
  storage:
    type: elasticsearch
    options: {es.server-urls: "http://elasticsearch:9200"}
    esIndexCleaner: {numberOfDays: 14}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations: {sidecar.jaegertracing.io/inject: traces}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: web, image: images.example/web:1}]
---
apiVersion: v1
kind: Secret
metadata: {name: store, namespace: logging}
stringData: {endpoint: "http://objects.example:9000", bucketnames: loki, access_key_id: loki, access_key_secret: not-a-secret}
---
apiVersion: loki.grafana.com/v1
kind: LokiStack
metadata: {name: logs, namespace: logging}
spec:
  size: 1x.demo
  storageClassName: standard
  storage:
    secret: {name: store, type: s3}
    schemas: [{version: v13, effectiveDate: "2024-04-01"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: elasticsearches.elasticsearch.k8s.elastic.co}
spec:
  group: elasticsearch.k8s.elastic.co
  names: {kind: Elasticsearch, plural: elasticsearches}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: main, namespace: search}
spec: {version: 9.1.0}
status: {version: 9.1.0}
---
apiVersion: v1
kind: Service
metadata: {name: main-es-http, namespace: search}
spec:
  ports: [{name: https, port: 9200}]
---
apiVersion: v1
kind: Secret
metadata: {name: main-es-http-certs-public, namespace: search}
stringData: {ca.crt: a CA, tls.crt: a leaf}
---
apiVersion: v1
kind: Secret
metadata:
  name: licence
  namespace: maps
  labels: {license.k8s.elastic.co/scope: operator}
stringData:
  license: '{"license": {"uid": "long", "type": "enterprise", "issue_date_in_millis": 1861920000000, "start_date_in_millis": 1861920000000, "expiry_date_in_millis": 2524608000000, "max_resource_units": 5, "issued_to": "Kart & <Söhne>", "issuer": "Pintle tests", "signature": "AAAABAAAAAZmaWxsZXIAAAAgzrJrO/aV7Rrul8kTTfV21tllC8k/YIxCD6onHCSToHoAAAEAfKi/eOnA5Y88Y6VIpwVWZwjJ2vjZG9QlW3IrMDhIESRKzH4bpwaybwxZAC8oFNmcz86Qo++Ihx2yQCn74r4fEmVhutOF46hnBCTYfqLJEbaVIrFVZLzNCjvjFU+YFX5gQ4nkzaovEYt/7aAIFWAyJAnO04gAX9CzOvP9XcS0KLl3gF1bDViSP5/PjOdts2+0GWcYhr7+0X6sVJmGXRzilGQFNHHB22TPhSYu/rLaiRDnQttjocDA9D94nsKOen04AGk/Hp7HfdYQGrfYZYXF615b7FQ08eYolQNG1aa5EZOJijsnU5JR3yvAL8KEL/AkZ/j4kUbKzuKAFenRuVMklg=="}}'
---
apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata: {name: atlas, namespace: maps}
spec:
  version: 9.1.3
  count: 1
  elasticsearchRef: {name: main, namespace: search}
