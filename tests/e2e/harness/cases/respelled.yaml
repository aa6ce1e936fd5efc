# For a real server only: it stores each of these values in a spelling of its own.
name: a child
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          spec: &spec
            selector: {matchLabels: {a: b}}
            template:
              metadata: {labels: {a: b}}
              spec:
                containers:
                - name: c
                  image: i
                  resources:
                    requests: {cpu: "0.5", memory: 1024Mi, ephemeral-storage: "10e8"}
                    limits: {cpu: 1000m, memory: 2147483648, ephemeral-storage: 1024Pi}
                - {name: d, image: i, resources: {requests: {cpu: 0.0001}}}
                volumes: [{name: v, emptyDir: {sizeLimit: 1.5Gi}}]
  expect: &same
    objects: {Deployment/web: {spec: *spec}}
- restart: true
  expect: {<<: *same, unchanged: [Deployment/web]}
- config: {after: [{log: another revision}]}
  expect: {<<: *same, unchanged: [Deployment/web]}
- patch: {Deployment/web: {metadata: {labels: {other: label}}}}
  expect: {<<: *same, unchanged: [Deployment/web]}
---
name: an object of another
given:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: theirs}
  spec:
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - contribute:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: theirs}
          spec: &spec
            template: {spec: {containers: [{name: c, image: i, resources: {requests: {cpu: "0.5"}}}]}}
  expect:
    objects: {Deployment/theirs: {spec: *spec}}
- restart: true
  expect: {unchanged: [Deployment/theirs]}
