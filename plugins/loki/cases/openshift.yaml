about: The openshift-logging mode, a namesake in another namespace, and a change of mode.
include: [_openshift.yaml, _stack.yaml]
steps:
- name: in a namespace that is not trusted
  patch: {LokiStack/logs: {spec: {managementState: Managed, tenants: {mode: openshift-logging}, rules: {enabled: true}}}}
  expect:
    outcome: complete
    events: [{reason: NamespaceNotTrusted, message: add default to}]
    objects:
      ClusterRole*/logs-*: null
      StatefulSet/logs-ingester: {}
      LokiStack/logs: {status: {conditions: [{type: Degraded, status: "True", reason: NamespaceNotTrusted}, {type: Stalled, status: "True"}]}}
- name: trusted
  trustedNamespaces: "*"
  expect:
    outcome: complete
    objects:
      Ingress/*: null
      Route/logs: {spec: {tls: {termination: reencrypt}}}
      ClusterRoleBinding/logs-gateway-authorizer: {subjects: [{name: logs-gateway, namespace: default}]}
      StatefulSet/logs-ruler: {spec: {template: {spec: {serviceAccountName: logs-ruler}}}}
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {ruler: {alertmanager_url: {$contains: openshift-monitoring}}}}}}
      Secret/logs-gateway: {stringData: {tenants.yaml: {$yaml: {tenants: [{name: audit, openshift: {cookieSecret: {$matches: "^[A-Za-z0-9]{32}$"}}}]}}}}
- name: cookie secrets and the injected CA outlast the cluster's new settings
  restart: true
  apply:
  - {apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {tlsSecurityProfile: {type: Modern}}}
  - {apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {}, status: {httpProxy: "http://out.example"}}
  patch: {ConfigMap/logs-gateway-ca-bundle: {data: {service-ca.crt: injected}}}
  expect:
    unchanged: [Secret/logs-gateway, ConfigMap/logs-gateway-ca-bundle]
    objects:
      Deployment/logs-gateway: {spec: {template: {spec: {containers: [{name: opa, args: [--tls.min-version=VersionTLS13]}]}}}}
      Deployment/logs-querier: {spec: {template: {spec: {containers: [{env: [{name: http_proxy, value: "http://out.example"}]}]}}}}
- name: another namespace has a store
  apply:
  - {apiVersion: v1, kind: Secret, metadata: {name: store, namespace: other}, stringData: {bucketnames: lines, region: eu-north-1, role_arn: some-role}}
- name: a namesake there does not take the ClusterRoles
  apply:
  - apiVersion: loki.grafana.com/v1
    kind: LokiStack
    metadata: {name: logs, namespace: other}
    spec: {size: 1x.demo, storageClassName: standard, storage: {secret: {name: store, type: s3}}, tenants: {mode: openshift-network}}
  expect:
    refused: [ClusterRole/logs-gateway-authorizer, ClusterRoleBinding/logs-gateway-authorizer]
    unchanged: [ClusterRole/*, ClusterRoleBinding/*]
    objects:
      LokiStack/other/logs: {status: {conditions: [{reason: ChildRefused, status: "True"}]}}
- name: nor does it remove them
  delete: [LokiStack/other/logs]
  expect:
    objects: {LokiStack/other/logs: null, ClusterRoleBinding/logs-gateway-authorizer: {subjects: [{namespace: default}]}}
- name: another mode takes back the ruler's account and the RBAC
  patch: {LokiStack/logs: {spec: {tenants: {mode: passthrough, passthrough: {ca: {configMapName: clients, key: ca.pem}}}}}}
  expect:
    objects:
      Route/logs: {spec: {tls: {termination: passthrough}}}
      StatefulSet/logs-ruler: {spec: {template: {spec: {serviceAccountName: null, serviceAccount: null}}}}
      ServiceAccount/logs-ruler: null
      ClusterRole/logs-*: null
      ClusterRoleBinding/logs-*: null
- name: the stock operator has left a binding for a namesake
  apply:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: logs-ruler-authorizer}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: logs-ruler-authorizer}
    subjects: [{kind: ServiceAccount, name: logs-ruler, namespace: other}]
- name: it is not asked for
  patch: {LokiStack/logs: {spec: {tenants: {mode: openshift-logging}}}}
  expect:
    objects:
      ClusterRole/logs-ruler-authorizer: null
      LokiStack/logs: {status: {conditions: [{reason: ChildRefused, status: "True", message: {$contains: serves a stack in other}}]}}
- name: it is deleted
  delete: [ClusterRoleBinding/logs-ruler-authorizer]
  expect:
    objects:
      ClusterRoleBinding/logs-ruler-authorizer: {subjects: [{namespace: default}]}
      LokiStack/logs: {status: {conditions: [{reason: ChildRefused, status: "False"}]}}
- name: the RBAC goes with the stack
  delete: [LokiStack/logs]
  expect: {children: []}
