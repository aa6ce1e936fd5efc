name: pod
about: The Pod template wins, init containers share all but the keys, and chosen marks are passed on.
include: [_licensed.yaml]
steps:
- apply:
  - apiVersion: maps.k8s.elastic.co/v1alpha1
    kind: ElasticMapsServer
    metadata:
      name: atlas
      labels: {team: earth, tier: web, private: "yes"}
      annotations:
        eck.k8s.alpha.elastic.co/propagate-labels: "team , tier"
        eck.k8s.alpha.elastic.co/propagate-annotations: "*"
        runbook: wiki
    spec:
      version: 9.1.3
      image: loses:1
      resources: {limits: {cpu: 1}}
      podTemplate:
        metadata: {labels: {tier: tiles}}
        spec:
          initContainers: [{name: seed}]
          containers: [{name: maps, image: "wins:1", resources: {limits: {memory: 1Gi}}}]
  expect:
    objects:
      Secret/*: {metadata: {labels: {team: earth, private: null}, annotations: {runbook: wiki, eck.k8s.alpha.elastic.co/propagate-labels: null}}}
      Deployment/atlas-ems:
        spec:
          replicas: 0
          template:
            metadata: {labels: {team: earth, tier: tiles}}
            spec:
              containers: [{image: "wins:1", resources: {$exactly: {limits: {cpu: "1", memory: 1Gi}}}, volumeMounts: {$length: 3}}]
              initContainers:
              - image: wins:1
                resources: {limits: {memory: 1Gi}}
                env: {$length: 4}
                volumeMounts: {$not: [{name: elastic-internal-http-certificates}]}
---
name: service
about: The Service is recreated to become headless and to stop being so.
include: [_licensed.yaml]
steps:
- name: create
  apply: [_atlas.yaml]
  expect: {outcome: complete}
- name: headless
  patch: {ElasticMapsServer/atlas: {spec: {http: {service: {spec: {clusterIP: None}}}}}}
  expect:
    objects:
      Service/atlas-ems-http: {spec: {clusterIP: None}}
- name: a load balancer
  patch: {ElasticMapsServer/atlas: {spec: {http: {service: {spec: {clusterIP: null, type: LoadBalancer}}}}}}
  expect:
    unchanged: [Secret/*]
    objects:
      Service/atlas-ems-http: {metadata: {uid: {$changed: true}}, spec: {clusterIP: {$not: None}}}
- name: its address goes into the certificate
  patch: {Service/atlas-ems-http: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}}
  expect: {changed: [Secret/atlas-ems-http-certs-internal, Deployment/atlas-ems]}
---
name: images
about: The image and the command follow the version and the config.
include: [_licensed.yaml]
config: {containerRegistry: mirror.example, containerRepository: ems, containerSuffix: -fips}
steps:
- apply: [_atlas.yaml]
  patch: {ElasticMapsServer/atlas: {spec: {version: 8.11.0}}}
  expect:
    objects:
      Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "mirror.example/ems/elastic-maps-server-ubi8-fips:8.11.0", command: null}]}}}}
- patch: {ElasticMapsServer/atlas: {spec: {version: 8.18.1}}}
  expect:
    objects:
      Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "mirror.example/ems/elastic-maps-server-fips:8.18.1", command: [/bin/sh]}]}}}}
- config: {containerSuffix: -ubi}
  expect:
    objects:
      Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "mirror.example/ems/elastic-maps-server-ubi:8.18.1"}]}}}}
