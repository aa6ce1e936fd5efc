name: provisioned
about: A new instance waits for its Elasticsearch, whose certificates are made again only as they expire.
serve: [Elasticsearch]
steps:
- name: create
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec:
      strategy: production
      storage:
        type: elasticsearch
        options: {es.timeout: 1m}
        elasticsearch: {nodeCount: 5, redundancyPolicy: MultipleRedundancy}
  expect:
    outcome: {waiting: 0 of 5 nodes}
    children:
    - Elasticsearch/elasticsearch
    - Secret/traces-master-certs
    - Secret/elasticsearch
    - Secret/traces-jaeger-elasticsearch
    - Secret/traces-curator
    objects:
      Elasticsearch/elasticsearch:
        spec: {nodes: [{genUUID: defaulttracesmaster, nodeCount: 3}, {genUUID: defaulttraces, nodeCount: 2}]}
      Secret/traces-curator: {data: {ca: {$from: Secret/traces-master-certs data.ca}}}
- name: its nodes come up
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: nodes, labels: {cluster-name: elasticsearch, component: elasticsearch}}
    spec:
      replicas: 5
      selector: {matchLabels: {app: es}}
      template: {metadata: {labels: {app: es}}, spec: {containers: [{name: es, image: es}]}}
  ready: [StatefulSet/nodes]
  expect:
    outcome: complete
    unchanged: [Secret/*]
    objects:
      CronJob/traces-spark-dependencies: null
      Deployment/traces-collector:
        spec:
          template:
            spec:
              volumes: [{name: certs, secret: {secretName: traces-jaeger-elasticsearch}}]
              containers:
              - args:
                - --es.server-urls=https://elasticsearch.default.svc:9200
                - --es.timeout=1m
                - --es.num-shards=5
                - --es.num-replicas=2
- name: a running instance does not wait for nodes
  delete: [StatefulSet/nodes]
  advance: 729d
  expect: {outcome: complete, unchanged: ["*"]}
- name: the five certificates expire
  advance: 1d
  expect:
    unchanged: [Secret/traces-master-certs]
    objects:
      Secret/traces-curator: {data: {cert: {$changed: true}, ca: {$changed: false}}}
      Secret/traces-jaeger-elasticsearch: {data: {cert: {$changed: true}}}
      Deployment/*: {spec: {template: {$changed: true}}}
      Secret/elasticsearch:
        data: {elasticsearch.crt: {$changed: true}, logging-es.crt: {$changed: true}, admin-cert: {$changed: true}}
- name: the CA expires, and keeps its key
  advance: 1095d
  expect:
    objects:
      Secret/traces-master-certs: {data: {ca: {$changed: true}, ca-key: {$changed: false}}}
      Secret/elasticsearch: {data: {admin-ca: {$from: Secret/traces-master-certs data.ca}}}
---
name: shared
about: An Elasticsearch that is not ours must exist, and gives the number of shards.
serve: [Elasticsearch]
steps:
- name: it is missing
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec:
      strategy: production
      storage: {type: elasticsearch, elasticsearch: {name: logs, doNotProvision: true, useCertManagement: true}}
  expect:
    outcome: {invalid: has no Elasticsearch logs}
    children: []
    objects: {Jaeger/traces: {status: {phase: Failed}}}
- name: it appears
  apply:
  - {apiVersion: logging.openshift.io/v1, kind: Elasticsearch, metadata: {name: logs}, spec: {nodes: [{nodeCount: 1}]}}
  expect:
    unchanged: [Elasticsearch/logs]
    objects:
      Secret/*: null
      Jaeger/traces: {status: {phase: Running}}
      Deployment/traces-collector:
        spec:
          template:
            spec:
              volumes: [{secret: {secretName: jaeger-logs}}]
              containers: [{args: [--es.num-shards=1, --es.num-replicas=0, --es.tls.ca=/certs/ca-bundle.crt]}]
---
name: cluster-domain
about: A change of the cluster's domain renews the two certificates that name it, and no other.
serve: [Elasticsearch]
steps:
- name: create
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec: {strategy: production, storage: {type: elasticsearch}}
- name: the default, spelled out
  config: {clusterDomain: cluster.local}
  expect: {unchanged: [Secret/*]}
- name: another
  config: {clusterDomain: k8s.example}
  expect: &renewed
    unchanged: [Secret/traces-*]
    objects:
      Secret/elasticsearch:
        data: {elasticsearch.crt: {$changed: true}, logging-es.crt: {$changed: true}, admin-cert: {$changed: false}}
- name: back again
  config: {clusterDomain: null}
  expect: *renewed
- name: no domain
  config: {clusterDomain: ""}
  expect: {denied: [clusterDomain, is not a DNS domain]}
