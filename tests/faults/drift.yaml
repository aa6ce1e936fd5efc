# Intents with every shape that server-side apply treats differently: granular and atomic maps,
# keyed, atomic and set lists, keys with defaults, zero values, and schemaless content.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: pods, labels: {app: a}, annotations: {example.com/note: a}}
  spec:
    replicas: 0
    paused: false
    selector: {matchLabels: {app: a}}
    template:
      metadata: {labels: {app: a}}
      spec:
        nodeSelector: {zone: a}
        tolerations: [{key: a, operator: Exists}, {key: b, value: b}]
        containers:
        - name: first
          image: a
          args: [-a, -b]
          env: [{name: A, value: a}, {name: B, value: ""}, {name: C, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP}]
          resources: {limits: {cpu: "1"}}
          volumeMounts: [{name: scratch, mountPath: /a, readOnly: false}]
        - {name: second, image: b}
        volumes: [{name: scratch, emptyDir: {}}, {name: config, configMap: {name: a, items: [{key: a, path: a}]}}]
- apiVersion: v1
  kind: Service
  metadata: {name: service, labels: {app: a}}
  spec:
    selector: {app: a}
    publishNotReadyAddresses: false
    ports: [{name: a, port: 80, targetPort: http}, {name: b, port: 81}]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: map}
  data: {a: a, empty: ""}
  binaryData: {b: Yg==}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: role}
  rules: [{apiGroups: [""], resources: [pods, services], verbs: [get]}, {apiGroups: [apps], resources: [deployments], verbs: [list]}]
- apiVersion: test.example/v1
  kind: Puppet
  metadata: {name: free, labels: {app: a}}
  spec: {map: {a: a, inner: {b: 0}}, empty: {}, none: [], list: [{a: a}, {b: false}], words: [a, b], flag: false}
