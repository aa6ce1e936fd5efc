name: strategy
about: What a new spec no longer wants goes once the wanted Deployments are ready.
steps:
- name: all in one
  apply: [_traces.yaml]
- name: production
  apply: [_production.yaml]
  expect:
    objects:
      Deployment/traces: null
      Service/traces-query: {spec: {selector: {app.kubernetes.io/component: query}}}
      HorizontalPodAutoscaler/traces-collector: {spec: {maxReplicas: 100}}
      Deployment/traces-query:
        spec: {template: {spec: {containers: [{name: jaeger-query}, {name: jaeger-agent}]}}}
- name: the collector loses a Pod
  patch:
    Deployment/traces-collector: {status: {replicas: 2, readyReplicas: 1}}
- name: its autoscaler is no longer wanted
  patch: {Jaeger/traces: {spec: {collector: {replicas: 2}}}}
  expect:
    objects:
      Deployment/traces-collector: {spec: {replicas: 2}}
      HorizontalPodAutoscaler/traces-collector: {$any: true}
- name: all are ready
  ready: [Deployment/*]
  expect:
    objects: {HorizontalPodAutoscaler/*: null}
- name: back to an autoscaler, with no drop to one Pod
  patch: {Jaeger/traces: {spec: {collector: {replicas: null, minReplicas: 2}}}}
  expect:
    objects:
      Deployment/traces-collector: {spec: {replicas: 2}}
      HorizontalPodAutoscaler/traces-collector: {spec: {minReplicas: 2}}
---
name: settings
about: A component's settings merge over the top level's, for workloads and jobs alike.
steps:
- name: create
  apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        labels: {team: top, app.kubernetes.io/instance: forged}
        resources: {limits: {cpu: "1", memory: 1Gi}}
        tolerations: [{key: top, operator: Exists}]
        imagePullSecrets: [{name: top}, {name: top}]
        imagePullPolicy: Always
        containerSecurityContext: {runAsUser: 7}
        collector:
          labels: {team: own}
          resources: {limits: {cpu: "2"}}
          tolerations: [{key: own, operator: Exists}]
          imagePullSecrets: [{name: own}]
          strategy: {type: RollingUpdate}
        query: {serviceType: NodePort, nodePort: 30100, grpcNodePort: 30101}
  expect:
    objects:
      Service/traces-query: {spec: {ports: [{port: 16686, nodePort: 30100}, {port: 16685, nodePort: 30101}]}}
      Deployment/traces-collector:
        metadata: {labels: {team: own, app.kubernetes.io/instance: traces}}
        spec:
          template:
            spec:
              tolerations: [{key: own}, {key: top}]
              imagePullSecrets: {$exactly: [{name: own}, {name: top}]}
              containers: [{imagePullPolicy: Always, resources: {limits: {cpu: "2", memory: 1Gi}}}]
      CronJob/*:
        spec:
          jobTemplate:
            spec:
              template:
                spec:
                  imagePullSecrets: [{name: top}]
                  containers: [{imagePullPolicy: Always, securityContext: {runAsUser: 7}}]
- name: back to Recreate
  patch: {Jaeger/traces: {spec: {collector: {strategy: null}}}}
  expect:
    objects:
      Deployment/traces-collector: {spec: {strategy: {$exactly: {type: Recreate}}}}
---
name: selector
about: A label that is in a live selector stays on the Pods when the user removes it.
steps:
- apply:
  - {apiVersion: jaegertracing.io/v1, kind: Jaeger, metadata: {name: traces}, spec: {labels: {tier: b}}}
- patch: {Jaeger/traces: {spec: {labels: {tier: null, zone: c}}}}
  expect:
    outcome: complete
    objects:
      Deployment/traces:
        metadata: {labels: {tier: null, zone: c}}
        spec:
          selector: {$changed: false}
          template: {metadata: {labels: {tier: b, zone: c}}}
