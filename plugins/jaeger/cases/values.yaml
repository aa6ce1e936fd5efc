name: converted
about: A value whose meaning is plain reaches Jaeger in the form that it reads.
steps:
- apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        collector:
          options:
            collector: {queue-size: "1e6", tags: [zone=west, team=shop]}
            admin-http-port: 15000
            es.num-shards: 2
        query: {options: {query.base-path: ui/, log-level: warning, query.max-clock-skew-adjustment: ""}}
        sampling: {options: {service_strategies: [{service: 404, type: Probabilistic, param: "0.5"}]}}
        ui: {options: {menu: [{label: $5 a day}]}}
        storage:
          options:
            es: {max-span-age: 7d, max-num-spans: 500, num-shards: 9, tls: true}
            es-archive: {tls.ca: /tls/ca}
          esIndexCleaner: {schedule: CRON_TZ=Europe/Oslo 0 3 * * *}
          dependencies: {elasticsearchTimeRange: 1h30m}
  expect:
    outcome: complete
    events: [{reason: UnmountedFile, message: spec.storage.options.es-archive.tls.ca}]
    objects:
      ConfigMap/traces-sampling-configuration:
        data: {sampling: {$yaml: {service_strategies: [{service: "404", type: probabilistic, param: 0.5}]}}}
      ConfigMap/traces-ui-configuration: {data: {ui: {$yaml: {menu: [{label: $$5 a day}]}}}}
      Ingress/traces-query: {spec: {rules: [{http: {paths: [{path: /ui}]}}]}}
      CronJob/traces-es-index-cleaner: {spec: {schedule: 0 3 * * *, timeZone: Europe/Oslo}}
      CronJob/traces-spark-dependencies:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [{name: ES_TIME_RANGE, value: 5400s}]}]}}}}}
      Deployment/traces-query: {spec: {template: {spec: {containers: [{args: [--query.base-path=/ui, --log-level=warn]}]}}}}
      Deployment/traces-collector:
        spec:
          template:
            spec:
              containers:
              - args:
                  $exactly:
                  - --admin.http.host-port=:15000
                  - --collector.queue-size=1000000
                  - --collector.tags=zone=west,team=shop
                  - --es-archive.tls.ca=/tls/ca
                  - --es-archive.tls.enabled=true
                  - --es.max-doc-count=500
                  - --es.max-span-age=168h0m0s
                  - --es.num-shards=2
                  - --es.server-urls=http://one:9200,http://two:9200
                  - --es.tls.enabled=true
                  - --sampling.strategies-file=/etc/jaeger/sampling/sampling.json
                  - --sampling.strategies-reload-interval=10s
---
name: refused
about: What Jaeger would exit on, or would take for something else, is refused by its field.
given: [_production.yaml]
steps:
- patch: {Jaeger/traces: {spec: {collector: {options: {collector.queue-sise: 5}}}}}
  expect: {denied: [spec.collector.options.collector.queue-sise, no such flag]}
- patch: {Jaeger/traces: {spec: {collector: {options: {query.http.tls.enabled: true}}}}}
  expect: {denied: belongs in spec.query.options}
- patch: {Jaeger/traces: {spec: {collector: {options: {reporter.grpc.host-port: "far:14250"}}}}}
  expect: {denied: belongs in spec.agent.options}
- patch: {Jaeger/traces: {spec: {collector: {options: {collector.num-workers: 1.5}}}}}
  expect: {denied: spec.collector.options.collector.num-workers}
- patch: {Jaeger/traces: {spec: {collector: {options: {collector.tags: west}}}}}
  expect: {denied: spec.collector.options.collector.tags}
- patch: {Jaeger/traces: {spec: {collector: {options: {log-level: [debug, info]}}}}}
  expect: {denied: give a single value}
- patch: {Jaeger/traces: {spec: {collector: {options: {collector.http-server.host-port: ":4318"}}}}}
  expect: {denied: has the port 4318 too}
- patch: {Jaeger/traces: {spec: {query: {options: {admin.http.host-port: "localhost:16687"}}}}}
  expect: {denied: cannot probe a loopback address}
- patch: {Jaeger/traces: {spec: {query: {options: {query.http.tls.cert: /tls/crt}}}}}
  expect: {denied: needs query.http.tls.key}
- patch: {Jaeger/traces: {spec: {query: {options: {query.grpc.tls.enabled: true}}}}}
  expect: {denied: spec.query.options.query.grpc.tls.cert}
- patch: {Jaeger/traces: {spec: {query: {options: {query.ui-config: /own/ui.yaml}}}}}
  expect: {denied: spec.query.options.query.ui-config}
- patch: {Jaeger/traces: {spec: {query: {options: {prometheus.query.namespace: shop}}}}}
  expect: {denied: needs metricsStorage.type}
- patch: {Jaeger/traces: {spec: {query: {metricsStorage: {type: thanos}}}}}
  expect: {denied: spec.query.metricsStorage.type}
- patch: {Jaeger/traces: {spec: {agent: {options: {log-level: loud}}}}}
  expect: {denied: spec.agent.options.log-level}
- patch: {Jaeger/traces: {spec: {agent: {strategy: deamonset}}}}
  expect: {denied: spec.agent.strategy}
- patch: {Jaeger/traces: {spec: {storage: {options: {es.timeout: 30}}}}}
  expect: {denied: spec.storage.options.es.timeout}
- patch: {Jaeger/traces: {spec: {storage: {options: {es.server-urls: "one:9200"}}}}}
  expect: {denied: spec.storage.options.es.server-urls}
- patch: {Jaeger/traces: {spec: {storage: {options: {skip-dependencies: always}}}}}
  expect: {denied: spec.storage.options.skip-dependencies}
- patch: {Jaeger/traces: {spec: {storage: {options: {es.use-ilm: true}}}}}
  expect: {denied: needs es.use-aliases}
- patch: {Jaeger/traces: {spec: {storage: {esIndexCleaner: {schedule: 0 25 * * *}}}}}
  expect: {denied: spec.storage.esIndexCleaner.schedule}
- patch: {Jaeger/traces: {spec: {storage: {esIndexCleaner: {numberOfDays: -1}}}}}
  expect: {denied: spec.storage.esIndexCleaner.numberOfDays}
- patch: {Jaeger/traces: {spec: {storage: {options: {es.use-aliases: true}, esRollover: {conditions: "max_age: 2d"}}}}}
  expect: {denied: spec.storage.esRollover.conditions}
- patch: {Jaeger/traces: {spec: {storage: {type: cassandra, cassandraCreateSchema: {traceTTL: long}}}}}
  expect: {denied: spec.storage.cassandraCreateSchema.traceTTL}
- patch: {Jaeger/traces: {spec: {storage: {type: cassandra, cassandraCreateSchema: {mode: production}}}}}
  expect: {denied: spec.storage.cassandraCreateSchema.mode}
- patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {type: probabilistic, param: 50}}}}}}
  expect: {denied: spec.sampling.options.default_strategy.param}
- patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {type: const, param: 1}}}}}}
  expect: {denied: spec.sampling.options.default_strategy.type}
- patch: {Jaeger/traces: {spec: {sampling: {options: {service_strategies: {shop: 1}}}}}}
  expect: {denied: spec.sampling.options.service_strategies}
- patch: {Jaeger/traces: {spec: {volumeMounts: [{name: absent, mountPath: /data}]}}}
  expect: {denied: not a volume of the Pod}
- name: another image may take any flag
  admission: true
  patch: {Jaeger/traces: {spec: {collector: {image: "shop/collector:1.65.0", options: {shop.region: west}}}}}
  expect:
    objects:
      Deployment/traces-collector: {spec: {template: {spec: {containers: [{args: [--shop.region=west]}]}}}}
---
name: invalid-stays
about: A stored spec that is invalid changes nothing that runs, and can still be labelled.
given: [_production.yaml]
steps:
- patch: {Jaeger/traces: {spec: {storage: {type: elasticsearh}}}}
  expect: {denied: spec.storage.type}
- patch: {Jaeger/traces: {spec: {strategy: prod}}}
  expect: {denied: spec.strategy}
- patch: {Jaeger/traces: {spec: {strategy: streaming, storage: {type: badger}}}}
  expect: {denied: cannot run on badger storage}
- name: with no webhook
  patch: {Jaeger/traces: {spec: {storage: {type: elasticsearh}}}}
  expect:
    outcome: {Jaeger/traces: {invalid: spec.storage.type}}
    unchanged: &children [Deployment/traces*, Service/*, ConfigMap/*, CronJob/*, Ingress/*, HorizontalPodAutoscaler/*]
    objects: {Jaeger/traces: {status: {phase: Failed, message: {$contains: elasticsearh}}}}
- patch: {Jaeger/traces: {spec: {storage: {type: memory}}}}
  expect: {outcome: {Jaeger/traces: {invalid: cannot run on memory storage}}, unchanged: *children}
- patch: {Jaeger/traces: {metadata: {labels: {team: shop}}}}
  expect: {warnings: [cannot run on memory storage]}
- name: an application still gets its agent
  apply: [_shop.yaml]
  expect:
    objects: {Deployment/shop: {spec: {template: {spec: {containers: [{name: jaeger-agent}]}}}}}
- name: a fault in a child that comes late
  patch:
    Jaeger/traces:
      spec:
        storage: {type: elasticsearch}
        sampling: {options: {default_strategy: {type: probabilistic, param: 0.1}}}
        query: {volumeMounts: [{name: absent, mountPath: /data}]}
  expect: {outcome: {Jaeger/traces: {invalid: not a volume of the Pod}}, unchanged: *children}
- name: another operator's instance is not ours to judge
  admission: true
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: theirs, labels: {jaegertracing.io/operated-by: elsewhere}}
    spec: {storage: {type: grpc-plugin}}
  expect: {warnings: []}
---
name: dollars
about: Kubernetes expands nothing in a user's text but the keys of the instance's own Secret.
given:
- {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {WAIT: 5s}}
steps:
- apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec: {storage: {secretName: login, options: {es: {password: a$$b$(STORAGE), timeout: $(WAIT)}}}}
  expect:
    objects:
      Deployment/*: {spec: {template: {spec: {containers: [{args: [--es.password=a$$$$b$$(STORAGE), --es.timeout=$(WAIT)]}]}}}}
      CronJob/*:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [{name: ES_PASSWORD, value: a$$$$b$$(STORAGE)}]}]}}}}}
---
name: kafka
about: Each side of Kafka gets its own storage options, and TLS is never dropped in silence.
serve: [Kafka, KafkaUser]
steps:
- apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        strategy: streaming
        storage: {options: {kafka: {producer: {brokers: "out:9093", tls.ca: /tls/ca}, consumer: {brokers: "in:9092"}}}}
  expect:
    objects:
      Kafka/*: null
      Deployment/traces-collector:
        spec: {template: {spec: {containers: [{args: {$length: 5, $not: [{$contains: consumer}]}}, {args: [--kafka.producer.authentication=tls]}]}}}
      Deployment/traces-ingester: {spec: {template: {spec: {containers: [{args: ["--kafka.consumer.brokers=in:9092"]}]}}}}
- patch: {Jaeger/traces: {spec: {collector: {options: {kafka.producer.authentication: plaintext}}}}}
  expect: {denied: would log in without it}
