name: no-agent
about: Only an all-in-one that may still have an agent gets its ports, its Service and its flags.
serve: [Route]
steps:
- name: "1.65"
  apply: [_traces.yaml]
  expect:
    objects:
      Service/traces-agent: null
      Service/traces-collector*: {spec: {ports: {$not: [{port: 14267}]}}}
      Deployment/traces:
        spec: {template: {spec: {containers: {$not: [{ports: [{protocol: UDP}]}]}}}}
- name: "1.62"
  patch: {Jaeger/traces: {spec: {allInOne: {image: "jaegertracing/all-in-one:1.62.0"}}}}
  expect:
    objects:
      Service/traces-agent: {spec: {ports: [{port: 6831, protocol: UDP}, {name: admin-http, port: 14269}]}}
      Deployment/traces:
        spec: {template: {spec: {containers: [{args: [--reporter.grpc.tls.enabled=true], ports: [{containerPort: 6831}]}]}}}
- name: an image of unknown age
  patch: {Jaeger/traces: {spec: {allInOne: {image: "shop/tracing:7"}}}}
  expect:
    objects:
      Service/traces-agent: {$any: true}
      Deployment/traces: {spec: {template: {spec: {containers: {$not: [{args: [{$contains: --reporter.}]}]}}}}}
---
name: idle-ports
about: A running all-in-one is not restarted just to lose ports on which nothing listens.
steps:
- name: the former operator declares one
  manager: jaeger-operator
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces, labels: {jaegertracing.io/operated-by: former}}
    spec: {}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: traces
      ownerReferences: [{apiVersion: jaegertracing.io/v1, kind: Jaeger, name: traces, controller: true}]
    spec:
      strategy: {type: Recreate}
      selector: {matchLabels: {app: jaeger}}
      template:
        metadata: {labels: {app: jaeger}}
        spec:
          containers:
          - name: jaeger
            image: jaegertracing/all-in-one:1.65.0
            args: [--sampling.strategies-file=/etc/jaeger/sampling/sampling.json]
            ports:
            - {name: jg-compact-trft, containerPort: 6831, protocol: UDP}
            - {name: zipkin, containerPort: 9411, protocol: TCP}
            - {name: c-binary-trft, containerPort: 14268, protocol: TCP}
            - {name: grpc-query, containerPort: 16685, protocol: TCP}
            - {name: query, containerPort: 16686, protocol: TCP}
            - {name: admin-http, containerPort: 14269, protocol: TCP}
            - {name: grpc, containerPort: 14250, protocol: TCP}
            - {name: grpc-otlp, containerPort: 4317, protocol: TCP}
            - {name: http-otlp, containerPort: 4318, protocol: TCP}
- name: it is taken over
  config: {identity: former}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{ports: {$length: 9}}]}}}}
- name: it restarts anyway
  patch: {Jaeger/traces: {spec: {allInOne: {options: {log-level: debug}}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{ports: {$length: 8}}]}}}}
---
name: self-tracing
about: tracingEnabled is passed on in the form that 1.65 reads.
steps:
- apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {allInOne: {tracingEnabled: false}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{env: [{name: OTEL_TRACES_SAMPLER, value: always_off}]}]}}}}
- apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {allInOne: null, query: {tracingEnabled: true}}}}
  expect:
    objects:
      Deployment/traces-query:
        spec:
          template:
            spec:
              containers:
              - args: [--query.enable-tracing=true]
                env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://traces-collector-headless.default.svc:4317"}]
---
name: storage-types
about: The types are those of 1.65, each with its own flags and jobs.
steps:
- name: opensearch
  apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {storage: {type: opensearch}}}}
  expect:
    objects:
      CronJob/traces-es-index-cleaner: {$any: true}
      CronJob/traces-spark-dependencies:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: {$contains: "v0.7.2-opensearch"}, env: [{name: OS_NODES}]}]}}}}}
      Deployment/*:
        spec: {template: {spec: {containers: [{args: [{$contains: --es.server-urls=}], env: [{name: SPAN_STORAGE_TYPE, value: opensearch}]}]}}}
- name: grpc
  patch: {Jaeger/traces: {spec: {storage: {type: grpc, options: {es.server-urls: null, grpc-storage.server: "store:17271"}}}}}
  expect:
    objects:
      CronJob/*: null
      Deployment/*:
        spec: {template: {spec: {containers: [{args: ["--grpc-storage.server=store:17271"], env: [{name: SPAN_STORAGE_TYPE, value: grpc}]}]}}}
- name: its former name, with a server
  patch: {Jaeger/traces: {spec: {storage: {type: grpc-plugin}}}}
  expect: {outcome: complete, unchanged: [Deployment/*]}
- name: a plugin's binary
  patch: {Jaeger/traces: {spec: {storage: {options: {grpc-storage.server: null, grpc-storage-plugin.binary: /plugin/store}}}}}
  expect: {outcome: {invalid: has no grpc-plugin}, unchanged: [Deployment/*]}
- name: with images that run it
  patch:
    Jaeger/traces:
      spec:
        storage: {grpcPlugin: {image: "shop/store:1"}}
        collector: {image: "jaegertracing/jaeger-collector:1.57.0"}
        query: {image: "jaegertracing/jaeger-query:1.57.0"}
  expect:
    objects:
      Deployment/*: {spec: {template: {spec: {initContainers: [{image: "shop/store:1"}]}}}}
- name: blackhole
  patch: {Jaeger/traces: {spec: {collector: null, query: null, storage: {type: blackhole, options: null, grpcPlugin: null}}}}
  expect:
    objects:
      Deployment/*: {spec: {template: {spec: {containers: [{env: [{name: SPAN_STORAGE_TYPE, value: blackhole}]}]}}}}
- name: kafka, which no query can read
  patch: {Jaeger/traces: {spec: {storage: {type: kafka, options: {kafka.producer.brokers: "broker:9092"}}}}}
  expect:
    events: [{reason: IncompleteStorage, message: no query}]
    objects: {Deployment/traces-collector: {$any: true}, Deployment/traces-query: null, Service/traces-query: null, Ingress/*: null}
- patch: {Jaeger/traces: {spec: {strategy: allInOne}}}
  expect: {denied: cannot read from kafka}
---
name: images
about: Default images are pinned, a floating one of the config is pulled once, and the agent has no 1.65.
steps:
- apply: [_production.yaml]
  expect:
    objects:
      CronJob/traces-spark-dependencies:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: {$matches: ":v0.7.2-elasticsearch8$"}}]}}}}}
- patch: {Jaeger/traces: {spec: {storage: {options: {es.version: 7}}}}}
  expect:
    objects:
      CronJob/traces-spark-dependencies:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: {$matches: ":v0.7.2-elasticsearch7$"}}]}}}}}
- config: {images: {sparkDependencies: mirror.example/spark, collector: "mirror.example:5000/collector"}}
  expect:
    objects:
      CronJob/traces-spark-dependencies:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: mirror.example/spark, imagePullPolicy: IfNotPresent}]}}}}}
      Deployment/traces-collector: {spec: {template: {spec: {containers: [{image: "mirror.example:5000/collector:1.65.0"}]}}}}
- patch: {Jaeger/traces: {spec: {agent: {image: "jaegertracing/jaeger-agent:1.65.0"}}}}
  expect: {denied: [spec.agent.image, 1.62.0]}
---
name: badger
about: Badger gets a place that the image's user can write to.
steps:
- name: a read-only root
  apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {storage: {type: badger}, containerSecurityContext: {readOnlyRootFilesystem: true}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{volumeMounts: [{mountPath: /tmp}]}]}}}}
- name: folders that it would not use
  patch: {Jaeger/traces: {spec: {storage: {options: {badger: {directory-key: /data/keys, directory-value: /data/values}}}}}}
  expect: {warnings: [spans are lost with the Pod]}
- name: folders on no volume
  patch: {Jaeger/traces: {spec: {storage: {options: {badger: {ephemeral: false}}}}}}
  expect: {denied: spec.storage.options.badger.directory-key}
- name: a disk
  patch:
    Jaeger/traces:
      spec:
        storage: {options: {badger: {ephemeral: false}}}
        volumes: [{name: data, persistentVolumeClaim: {claimName: spans}}]
        volumeMounts: [{name: data, mountPath: /data}]
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {securityContext: {fsGroup: 10001}}}}}
- name: OpenShift picks the group
  serve: [Route]
  patch: {Jaeger/traces: {metadata: {annotations: {jaegertracing.io/platform: openshift}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {securityContext: {$not: {fsGroup: {$any: true}}}}}}}
