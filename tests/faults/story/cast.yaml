# For each plugin: objects to `add` to its samples, merge patches by KIND or KIND/NAME for the
# `update`, and the config of the revision that is swapped in. Every Secret also gets the marker.
# `reaches` has parts of objects that show that the plugin has got as far as the story needs.

# The story's own API server is the new cluster too, and the stage fills its kubeconfig in.
aks:
  add:
  - {apiVersion: v1, kind: Secret, metadata: {name: harbour-aso-kubeconfig}, stringData: {value: $kubeconfig}}
  - apiVersion: v1
    kind: Node
    metadata: {name: system-0, labels: {kubernetes.azure.com/agentpool: system}}
    spec: {providerID: "azure:///system-0"}
  reaches:
  - {kind: ConfigMap, metadata: {name: cluster-info}}
  - {kind: AzureManagedMachinePool, spec: {providerIDList: ["azure:///system-0"]}, status: {ready: true}}
  update:
    MachinePool:
      spec: {replicas: 1, template: {spec: {version: v1.34.1}}}
    AzureManagedControlPlane:
      spec: {version: v1.34.1, additionalTags: {team: harbour}}

glance:
  update:
    OpenStackControlPlane:
      spec: {glance: {template: {glanceAPIs: {main: {replicas: 3}}}}}

jaeger:
  update:
    Jaeger/traces:
      spec: {ingress: {enabled: false}, allInOne: {options: {log-level: debug}}}
    Jaeger/archive:
      spec: {query: {replicas: 2}, storage: {esIndexCleaner: {enabled: false}}}
  swappedConfig: {images: {allInOne: images.example/all-in-one}}

loki:
  update:
    LokiStack:
      spec: {limits: {global: {ingestion: {ingestionRate: 8}}}, template: {querier: {replicas: 3}}}

# One server has an account in another namespace, with a password. The licence is one for tests.
maps:
  reaches:
  - {kind: Secret, metadata: {name: maps-connected-maps-user, namespace: search}}
  - {kind: Deployment, metadata: {name: connected-ems}}
  - {kind: Secret, metadata: {name: connected-ems-http-ca-internal}}
  add:
  - apiVersion: v1
    kind: Secret
    metadata: {name: licence, labels: {license.k8s.elastic.co/scope: operator}}
    stringData: {license: $licence}
  - {apiVersion: v1, kind: Namespace, metadata: {name: search}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: elasticsearches.elasticsearch.k8s.elastic.co}
    spec:
      group: elasticsearch.k8s.elastic.co
      names: {kind: Elasticsearch, plural: elasticsearches}
      scope: Namespaced
      versions: &schemaless
      - name: v1
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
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
  - apiVersion: maps.k8s.elastic.co/v1alpha1
    kind: ElasticMapsServer
    metadata: {name: connected}
    spec: {version: 9.1.3, count: 1, elasticsearchRef: {name: main, namespace: search}}
  update:
    ElasticMapsServer: {spec: {count: 2}}
    Secret/main-es-http-certs-public: {stringData: {ca.crt: second CA}}

# Every kind of write that the contract has, but for `send`, which AKS makes.
puppet:
  add:
  - {apiVersion: v1, kind: Namespace, metadata: {name: far}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.test.example}
    spec:
      group: test.example
      names: {kind: Widget, plural: widgets}
      scope: Namespaced
      versions: *schemaless
  - {apiVersion: v1, kind: Secret, metadata: {name: input}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {value: theirs}}
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: minter}
    spec:
      steps:
      - require: {as: input, kind: Secret, name: input}
      - get: {as: old, kind: Secret, name: minted}
      - child: {apiVersion: v1, kind: Secret, metadata: {name: minted}, data: {password: $old/data/password|$random}}
      - createOnly: {apiVersion: v1, kind: Secret, metadata: {name: once}, data: {password: $random}}
      - wave
      - child:
          apiVersion: v1
          kind: Secret
          metadata: {name: derived}
          data: {password: $old/data/password|$random, marker: $input/data/marker}
      - status: {phase: Minted}
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: builder}
    spec:
      steps:
      - &widget {child: {apiVersion: test.example/v1, kind: Widget, metadata: {name: widget}, spec: {size: 1}}}
      - &far {child: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: far}}}
      - &retained {retain: {apiVersion: v1, kind: ConfigMap, metadata: {name: retained}}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: pruned}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: pruned, namespace: far}}
      - recreate: {apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {value: first}}
      - contribute: {apiVersion: v1, kind: ServiceAccount, metadata: {name: shared, labels: {first: "yes"}}}
      - status: {phase: First}
  - apiVersion: test.example/v1
    kind: Marionette
    metadata: {name: finalized}
    spec:
      steps:
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: strings, namespace: far}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: strings}}
      - status: {phase: Strung}
      finalize:
      - amend: [{kind: ConfigMap, name: theirs}, {data: {finalized: "yes"}}]
  update:
    Puppet/builder:
      spec:
        steps:
        - *widget
        - *far
        - *retained
        - recreate: {apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {value: second}}
        - contribute: {apiVersion: v1, kind: ServiceAccount, metadata: {name: shared, labels: {second: "yes"}}}
        - amend: [{kind: ConfigMap, name: theirs}, {data: {value: amended}}]
        - status: {phase: Second}
  swappedConfig:
    after:
    - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{name}-swapped"}}
