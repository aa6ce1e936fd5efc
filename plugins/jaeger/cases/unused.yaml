name: all-in-one
about: What all-in-one on memory does not read is told by name.
given: [_traces.yaml]
steps:
- name: the Services' settings count
  patch: {Jaeger/traces: {spec: {query: {serviceType: NodePort, nodePort: 30000}, collector: {annotations: {a: b}}}}}
  expect: {warnings: [], events: []}
- patch:
    Jaeger/traces:
      spec:
        query: {options: {query.base-path: /ui}, replicas: 2}
        collector: {resources: {limits: {cpu: "1"}}}
        ingester: {image: own}
        agent: {hostNetwork: true}
        ingress: {security: oauth-proxy, openshift: {skipLogout: true}}
        sampling: {options: {default-strategy: {}}}
        storage:
          options: {max-traces: 5, es.username: nobody}
          esIndexCleaner: {numberOfDays: 7}
          esRollover: {readTTL: 1h}
          dependencies: {enabled: true}
          cassandraCreateSchema: {mode: test}
          elasticsearch: {nodeCount: 1}
          grpcPlugin: {image: own}
  expect:
    outcome: complete
    events: [{type: Warning, reason: IneffectiveField, message: "spec.query.options, spec.query.replicas have no effect"}]
    warnings:
    - spec.collector.resources
    - spec.ingester.image
    - spec.agent.hostNetwork
    - nothing guards the UI
    - spec.ingress.openshift
    - spec.sampling.options.default-strategy
    - spec.storage.options.es.username, spec.storage.options.max-traces
    - spec.storage.esIndexCleaner.numberOfDays
    - spec.storage.esRollover.readTTL
    - spec.storage.dependencies.enabled
    - spec.storage.cassandraCreateSchema.mode
    - spec.storage.elasticsearch.nodeCount
    - spec.storage.grpcPlugin.image
---
name: production
about: So is what production does not read, and what another field overrules.
given: [_production.yaml]
steps:
- patch:
    Jaeger/traces:
      spec:
        allInOne: {options: {log-level: debug}}
        collector: {replicas: 2, maxReplicas: 5, kafkaSecretName: login, options: {sampling.strategies-file: /own.json}}
        query: {nodePort: 30000, options: {query.http-server.host-port: "127.0.0.1:16686", query.http.tls: {enabled: false, cert: /tls/crt}}}
        sampling: {options: {default_strategy: {type: probabilistic, param: 1}}}
        ingress: {enabled: false, hosts: [a.example]}
        storage: {esRollover: {conditions: "{}"}}
  expect:
    objects:
      Deployment/traces-query: {spec: {template: {spec: {containers: {$not: [{args: [{$contains: tls.cert}]}]}}}}}
    warnings:
    - spec.allInOne.options has no effect with the strategy production
    - spec.collector.maxReplicas
    - spec.collector.kafkaSecretName
    - spec.query.nodePort
    - spec.query.options.query.http-server.host-port is a loopback address
    - spec.query.options.query.http.tls.cert
    - spec.sampling.options
    - spec.ingress.hosts
    - spec.storage.esRollover.conditions has no effect without es.use-aliases
---
name: former-defaults
about: The defaults that the former operator wrote into a spec draw no warning.
steps:
- apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec:
      strategy: allinone
      ingress: {security: none, openshift: {sar: " "}}
      storage:
        type: memory
        dependencies: {schedule: 55 23 * * *}
        esIndexCleaner: {enabled: false, numberOfDays: 7, schedule: 55 23 * * *}
        esRollover: {schedule: 0 0 * * *}
        elasticsearch: {name: elasticsearch, nodeCount: 3, redundancyPolicy: SingleRedundancy, storage: {}}
  expect: {warnings: [], events: []}
