name: cassandra
about: Nothing starts until the schema Job has succeeded, and the Job is never changed.
steps:
- name: create
  apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec:
      storage:
        type: cassandra
        options: {cassandra: {servers: "one,two", keyspace: spans}}
        cassandraCreateSchema: {traceTTL: 1h}
  expect:
    outcome: {waiting: Job traces-cassandra-schema-job}
    children: [ServiceAccount/traces, Job/traces-cassandra-schema-job]
    objects:
      Jaeger/traces: {status: {phase: null, conditions: [{type: Ready, status: "False"}]}}
      Job/traces-cassandra-schema-job:
        spec:
          activeDeadlineSeconds: 86400
          template:
            spec:
              containers:
              - env: [{name: CQLSH_HOST, value: one}, {name: KEYSPACE, value: spans}, {name: TRACE_TTL, value: "3600"}]
- name: it succeeds
  ready: [Job/*]
  expect:
    objects:
      Jaeger/traces: {status: {phase: Running}}
      Deployment/traces: {$any: true}
      CronJob/traces-spark-dependencies: {spec: {schedule: 55 23 * * *}}
- name: another keyspace
  patch: {Jaeger/traces: {spec: {storage: {options: {cassandra: {keyspace: other}}}}}}
  expect:
    unchanged: [Job/*]
    changed: [Deployment/traces]
    events: [{reason: JobOutdated, message: KEYSPACE}]
- name: no Job
  patch: {Jaeger/traces: {spec: {storage: {cassandraCreateSchema: {enabled: false}}}}}
  expect:
    objects: {Job/*: null}
---
name: rollover
about: Aliases bring the mapping Job and two more CronJobs, and every CronJob takes its limits.
steps:
- name: create
  apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        storage:
          secretName: login
          options: {es.use-aliases: true, es.num-shards: 4}
          esRollover: {readTTL: 90m, ttlSecondsAfterFinished: 60, backoffLimit: 2}
          esIndexCleaner: {ttlSecondsAfterFinished: 60, backoffLimit: 2}
          dependencies: {ttlSecondsAfterFinished: 60, backoffLimit: 2}
  expect:
    objects:
      Deployment/*: null
      Job/traces-es-rollover-create-mapping:
        spec:
          template:
            spec:
              containers:
              - args: {$exactly: [init, "http://one:9200"]}
                env: [{name: SHARDS, value: "4"}]
                envFrom: [{secretRef: {name: login}}]
- name: the mappings exist
  ready: [Job/*]
  expect:
    objects:
      CronJob/*: {spec: {jobTemplate: {spec: {ttlSecondsAfterFinished: 60, backoffLimit: 2}}}}
      CronJob/traces-es-rollover: {spec: {concurrencyPolicy: Forbid}}
      CronJob/traces-es-lookback:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [{name: UNIT, value: minutes}, {name: UNIT_COUNT, value: "90"}]}]}}}}}
      CronJob/traces-es-index-cleaner:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [{name: ROLLOVER, value: "true"}]}]}}}}}
---
name: kafka
about: A streaming instance with no brokers waits for a Kafka and then its user.
serve: [Kafka, KafkaUser]
steps:
- name: create
  apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {strategy: streaming}}}
  expect:
    children: [Kafka/traces]
    objects:
      Kafka/traces: {spec: {entityOperator: {$exactly: {topicOperator: {}, userOperator: {}}}}}
- ready: [Kafka/traces]
  expect: {children: [Kafka/traces, KafkaUser/traces]}
- ready: [KafkaUser/traces]
  expect:
    outcome: complete
    objects:
      Deployment/traces-collector:
        spec:
          template:
            spec:
              volumes: [{name: kafkauser-traces}, {name: kafkauser-traces-cluster-ca}]
              containers:
              - args: [--kafka.producer.brokers=traces-kafka-bootstrap.default.svc:9093]
                env: [{name: SPAN_STORAGE_TYPE, value: kafka}]
      Deployment/traces-ingester:
        spec: {template: {spec: {containers: [{args: [--kafka.consumer.authentication=tls, "--es.server-urls=http://one:9200,http://two:9200"]}]}}}
- name: the user's own brokers
  patch: {Jaeger/traces: {spec: {collector: {options: {kafka.producer.brokers: "own:9092"}}}}}
  expect:
    objects: {Kafka/*: null, KafkaUser/*: null}
---
name: kafka-not-served
about: Without Strimzi there is no Kafka to wait for, until its kinds appear.
steps:
- apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {strategy: streaming}}}
  expect:
    outcome: complete
    events: [{reason: IncompleteStorage, message: no operator that could provision the Kafka}]
- serve: [Kafka, KafkaUser]
  expect:
    outcome: {waiting: Kafka traces}
    unchanged: [Deployment/*]
