name: elasticsearch
about: Each job gets the options, the files and the password with which the collector reaches the indices.
steps:
- apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        collector:
          options: {es.index-prefix: shop-}
          volumes: [{name: login, secret: {secretName: login, items: [{key: pass, path: word}, {key: ca, path: ca}]}}]
          volumeMounts: [{name: login, mountPath: /login}]
        storage:
          esRollover: {readTTL: 7d}
          options:
            es:
              use-aliases: true
              use-ilm: true
              ilm-policy-name: weekly
              prioirity-span-template: 5
              index-date-separator: ""
              timeout: 5m
              password-file: /login/word
              tls: {ca: /login/ca, server-name: search}
  expect:
    objects:
      Job/traces-es-rollover-create-mapping:
        spec:
          template:
            spec:
              volumes: [{name: login}]
              containers:
              - env: [{name: ES_USE_ILM, value: "true"}, {name: ES_ILM_POLICY_NAME, value: weekly}, {name: PRIORITY_SPAN_TEMPLATE, value: "5"}]
              - &connected
                volumeMounts: [{mountPath: /login}]
                env:
                - {name: INDEX_PREFIX, value: shop}
                - {name: TIMEOUT, value: "300"}
                - {name: ES_TLS_CA, value: /login/ca}
                - {name: ES_TLS_SERVER_NAME, value: search}
                - {name: ES_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: pass}}}
- ready: [Job/*]
  expect:
    objects:
      CronJob/*: {spec: {jobTemplate: {spec: {template: {spec: {containers: [*connected]}}}}}}
      CronJob/traces-es-index-cleaner: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{args: [--index-date-separator=]}]}}}}}}
      CronJob/traces-es-lookback:
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [{name: UNIT_COUNT, value: "168"}]}]}}}}}
      Deployment/*: {spec: {template: {spec: {containers: {$not: [{args: [{$contains: ilm-policy-name}]}]}}}}}
- patch: {Jaeger/traces: {spec: {storage: {options: {es: {password-file: null, token-file: /login/token}}}}}}
  expect:
    events: [{reason: IncompleteStorage, message: spec.storage.options.es.token-file}]
---
name: secret
about: An option that the servers read from the Secret reaches the jobs by reference.
given:
- {apiVersion: v1, kind: Secret, metadata: {name: store}, stringData: {ES_SERVER_URLS: "http://search:9200", ES_INDEX_PREFIX: shop}}
steps:
- apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {storage: {type: elasticsearch, secretName: store}}}}
  expect:
    events: []
    objects:
      CronJob/traces-es-index-cleaner:
        spec:
          jobTemplate:
            spec:
              template:
                spec: {containers: [{args: {$exactly: ["7", $(ES_SERVER_URLS)]}, env: [{name: INDEX_PREFIX, value: $(ES_INDEX_PREFIX)}]}]}
- name: with no address at all
  patch: {Jaeger/traces: {spec: {storage: {secretName: null}}}}
  expect:
    events: [{reason: IncompleteStorage, message: spec.storage.options.es.server-urls is not set}]
---
name: cassandra
about: The schema Job and Spark get the servers' keyspace, port, login and TLS.
steps:
- apply: [_traces.yaml]
  patch:
    Jaeger/traces:
      spec:
        allInOne:
          volumes: [{name: ca, configMap: {name: ca}}]
          volumeMounts: [{name: ca, mountPath: /ca}]
        storage:
          type: cassandra
          secretName: login
          options: {cassandra: {servers: "one:9142, two", port: 9242, username: jaeger, local-dc: west, tls.ca: /ca/crt}}
          cassandraCreateSchema: {traceTTL: 7d}
  expect:
    events: [{reason: IncompleteStorage, message: spec.storage.dependencies.javaOpts}]
    objects:
      Job/traces-cassandra-schema-job:
        spec:
          template:
            spec:
              containers:
              - volumeMounts: [{mountPath: /ca}]
                env:
                - {name: CQLSH_HOST, value: one}
                - {name: CQLSH_PORT, value: "9142"}
                - {name: KEYSPACE, value: jaeger_dc1}
                - {name: DATACENTER, value: west}
                - {name: TRACE_TTL, value: "604800"}
                - {name: CASSANDRA_USERNAME, value: jaeger}
                - {name: CQLSH_SSL, value: --ssl}
                - {name: SSL_CERTFILE, value: /ca/crt}
- ready: [Job/*]
  expect:
    objects:
      CronJob/traces-spark-dependencies:
        spec:
          jobTemplate:
            spec:
              template:
                spec:
                  containers:
                  - image: {$matches: ":v0.7.2-cassandra$"}
                    env:
                    - {name: CASSANDRA_CONTACT_POINTS, value: "one:9142,two:9242"}
                    - {name: CASSANDRA_KEYSPACE, value: jaeger_dc1}
                    - {name: CASSANDRA_USE_SSL, value: "true"}
- name: with no server named, all go where the Job does
  patch: {Jaeger/traces: {spec: {storage: {secretName: null, options: null}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{args: [--cassandra.servers=cassandra]}]}}}}
