include: [_cluster.yaml]
steps:
- name: create
  apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml]
  expect:
    children: [Secret/dock-aso-secret, ResourceGroup/quay-1]
    objects:
      ResourceGroup/quay-1: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}}
