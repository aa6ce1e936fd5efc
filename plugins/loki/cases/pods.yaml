about: The Pods fit Loki's image, and find each other under any cluster domain.
include: [_stack.yaml]
config: {featureGates: {restrictedPodSecurityStandard: true, httpEncryption: true, grpcEncryption: true, builtInCertManagement: {enabled: true}}}
steps:
- name: Loki's user may write its volumes
  patch: {LokiStack/logs: {spec: {managementState: Managed, rules: {enabled: true}, proxy: {noProxy: $(AWS_ACCESS_KEY_SECRET)}}}}
  expect:
    objects:
      StatefulSet/*:
        spec:
          template:
            spec:
              securityContext: {fsGroup: 10001, runAsNonRoot: true}
              # Kubernetes would put the storage key in the place of a single dollar sign.
              containers: [{env: [{name: NO_PROXY, value: $$(AWS_ACCESS_KEY_SECRET)}]}]
      ConfigMap/logs-config:
        data:
          config.yaml:
            $not: {$contains: cluster.local}
            $yaml: {memberlist: {join_members: ["logs-gossip-ring.default.svc:7946"]}}
- name: running Pods keep their group when Routes come to be served
  serve: [Route]
  expect: {unchanged: [StatefulSet/*]}
- name: for new ones OpenShift chooses it, whatever the gates say
  delete: [StatefulSet/*]
  expect: {objects: {StatefulSet/*: {spec: {template: {spec: {securityContext: {fsGroup: null}}}}}}}
