# ASO deletes in Azure what is deleted at the policy manage. So each object gets ASO's finalizer, which
# holds it where its last policy can be checked. With --faults this holds at every crash too.
name: in-azure
about: A group and a network that were in Azure before are never set to manage, up to their deletion.
include: [_started.yaml]
steps:
- name: the group is someone else's
  patch:
    ResourceGroup/quay-1:
      metadata: {finalizers: [serviceoperator.azure.com/finalizer]}
      status: {tags: {sigs.k8s.io_cluster-api-provider-azure_cluster_other: owned}}
  ready: [ResourceGroup/quay-1]
  expect: &group
    objects:
      ResourceGroup/quay-1: &skipped {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}}
      VirtualNetwork/pier: *skipped
- name: so is the network
  patch: {VirtualNetwork/pier: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
  ready: [VirtualNetwork/pier]
  expect: *group
- name: and the subnet
  patch: {VirtualNetworksSubnet/pier-pier: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
  ready: [VirtualNetworksSubnet/pier-pier]
  expect: &all
    objects: {ResourceGroup/quay-1: *skipped, VirtualNetwork/pier: *skipped, VirtualNetworksSubnet/pier-pier: *skipped}
- name: an error is not an absence
  patch: {ResourceGroup/quay-1: {status: {conditions: [{type: Ready, status: "False", reason: AuthorizationFailed}]}}}
  expect: *all
- name: it passes
  ready: [ResourceGroup/quay-1]
  expect: *all
- name: pause
  patch: {Cluster/dock: {spec: {paused: true}}}
  expect: *all
- name: resume
  patch: {Cluster/dock: {spec: {paused: false}}}
  expect: *all
- name: delete
  delete: [AzureManagedControlPlane/pier]
  expect:
    unchanged: [ResourceGroup/*, VirtualNetwork/*]
    objects:
      ManagedCluster/*: null
      VirtualNetworksSubnet/pier-pier: &going {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: skip}}}
- name: ASO lets the subnet go
  patch: {VirtualNetworksSubnet/pier-pier: {metadata: {finalizers: null}}}
  expect:
    unchanged: [ResourceGroup/*]
    objects: {VirtualNetwork/pier: *going}
- name: and the network
  patch: {VirtualNetwork/pier: {metadata: {finalizers: null}}}
  expect:
    objects: {ResourceGroup/quay-1: *going}
- name: and the group
  patch: {ResourceGroup/quay-1: {metadata: {finalizers: null}}}
  expect:
    objects: {AzureManagedControlPlane/*: null}
---
name: in-the-cluster
about: The user's own ASO objects and credential Secret are used, and never written or deleted.
include: [_cluster.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: dock-aso-secret}, stringData: {AUTH_MODE: mine}}
- {apiVersion: resources.azure.com/v1api20200601, kind: ResourceGroup, metadata: {name: quay-1}, spec: {azureName: quay_1, location: here}}
- apiVersion: network.azure.com/v1api20201101
  kind: VirtualNetwork
  metadata: {name: pier, labels: {cluster.x-k8s.io/cluster-name: dock}}
  status: {conditions: [{type: Ready, status: "False", reason: AzureResourceNotFound}]}
steps:
- name: create
  apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml]
  expect:
    unchanged: &theirs [Secret/dock-aso-secret, ResourceGroup/*, VirtualNetwork/*]
    children: [VirtualNetworksSubnet/pier-pier]
- name: the subnet is ready
  ready: [VirtualNetworksSubnet/pier-pier]
  expect: {unchanged: *theirs}
- name: the cluster is ready
  apply: [_in/export.yaml]
  ready: [ManagedCluster/pier]
  expect: {outcome: {AzureManagedControlPlane/pier: complete}, unchanged: *theirs}
- name: pause
  patch: {Cluster/dock: {spec: {paused: true}}}
  expect: {unchanged: *theirs}
- name: resume and delete
  patch: {Cluster/dock: {spec: {paused: false}}}
  delete: [AzureManagedControlPlane/pier]
  expect:
    unchanged: *theirs
    objects:
      AzureManagedControlPlane/*: null
      Secret/dock-aso-secret: {stringData: {$exactly: {AUTH_MODE: mine}}}
      ResourceGroup/quay-1: {spec: {$exactly: {azureName: quay_1, location: here}}}
      VirtualNetwork/pier: {metadata: {ownerReferences: null, annotations: null}}
