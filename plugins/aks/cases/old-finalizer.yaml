about: The finalizer of older releases gives way to the current one.
include: [_cluster.yaml]
steps:
- name: create
  apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml]
  patch: {AzureManagedControlPlane/pier: {metadata: {finalizers: [azurecluster.infrastructure.cluster.x-k8s.io]}}}
  expect:
    objects:
      AzureManagedControlPlane/pier:
        metadata: {finalizers: {$not: [azurecluster.infrastructure.cluster.x-k8s.io]}}
      ResourceGroup/quay-1: {}
- name: it does not outlast a teardown
  patch: {AzureManagedControlPlane/pier: {metadata: {finalizers: [azurecluster.infrastructure.cluster.x-k8s.io, azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io]}}}
  delete: [AzureManagedControlPlane/pier]
  expect:
    objects: {AzureManagedControlPlane/*: null}
