name: a running neighbour
about: What a neighbour runs in is spared from then on, even if the garbage collector deletes it, and all else goes.
include: [_held.yaml]
steps:
- name: a neighbour joins the network, with a subnet of its own
  apply: [_in/neighbour.yaml]
  patch: {AzureManagedControlPlane/slip: {spec: {virtualNetwork: {name: pier, subnet: {name: slip, cidrBlock: 10.241.0.0/16}}}}}
  expect: {unchanged: [ResourceGroup/*, VirtualNetwork/*]}
- name: its subnet is ready
  ready: [VirtualNetworksSubnet/pier-slip]
- name: it runs
  patch: {ManagedCluster/slip: {status: {fqdn: slip.azmk8s.io, agentPoolProfiles: [{name: yard}]}}}
  ready: [ManagedCluster/slip]
  expect:
    objects:
      ResourceGroup/quay-1: &spared {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
      VirtualNetwork/pier: *spared
      VirtualNetworksSubnet/pier-pier: &managed {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
      ManagedCluster/*: *managed
- name: the first is deleted
  delete: [AzureManagedControlPlane/pier]
  expect:
    objects:
      ManagedCluster/pier: null
      VirtualNetworksSubnet/pier-pier: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
- name: its subnet has gone
  patch: {VirtualNetworksSubnet/pier-pier: &gone {metadata: {finalizers: null}}}
  expect:
    events: [{reason: LeftInAzure, message: AzureManagedControlPlane slip stands in it}]
    objects:
      VirtualNetwork/pier: &detached {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
- name: ASO lets the network's object go
  patch: {VirtualNetwork/pier: *gone}
  expect: {objects: {ResourceGroup/quay-1: *detached}}
- name: and the group's, and the neighbour takes both as brought
  patch: {ResourceGroup/quay-1: *gone}
  expect:
    unchanged: [ManagedCluster/slip, VirtualNetworksSubnet/pier-slip]
    objects:
      AzureManagedControlPlane/pier: null
      ResourceGroup/quay-1: &brought
        metadata: {ownerReferences: [{name: slip}], annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
      VirtualNetwork/pier: *brought
---
name: the neighbour leaves
about: Once the neighbour has gone, the resources are deleted with their maker again.
include: [_held.yaml]
steps:
- name: a neighbour runs in the subnet
  apply: [_in/neighbour.yaml]
  patch:
    AzureManagedControlPlane/slip:
      spec: {virtualNetwork: {name: pier, subnet: {name: pier}}, controlPlaneEndpoint: {host: slip.azmk8s.io, port: 443}}
  expect:
    objects:
      VirtualNetworksSubnet/*: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
- name: it is deleted
  delete: [AzureManagedControlPlane/slip]
  expect:
    objects:
      VirtualNetworksSubnet/*: &managed
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage, aks.pintle.dev/shared: null}}
      ResourceGroup/*: *managed
---
name: both are deleted
about: The maker waits for a neighbour that is being deleted too, and then leaves nothing behind.
include: [_held.yaml]
steps:
- name: a neighbour runs in the subnet
  apply: [_in/neighbour.yaml]
  patch:
    AzureManagedControlPlane/slip:
      spec: {virtualNetwork: {name: pier, subnet: {name: pier}}, controlPlaneEndpoint: {host: slip.azmk8s.io, port: 443}}
- name: its deletion takes a while
  patch: {ManagedCluster/slip: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
  delete: [AzureManagedControlPlane/slip]
- name: the maker is deleted
  delete: [AzureManagedControlPlane/pier]
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: until AzureManagedControlPlane slip has gone}}
    objects: {VirtualNetworksSubnet/*: {metadata: {deletionTimestamp: null}}}
- name: the neighbour's cluster has gone
  patch: {ManagedCluster/slip: {metadata: {finalizers: null}}}
  expect:
    objects:
      VirtualNetworksSubnet/*: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
---
name: another namespace
about: A neighbour counts from its spec alone and in any namespace, but not in another subscription, and is not named.
include: [_held.yaml]
steps:
- name: one has a pool in the subnet, and one the same names elsewhere
  apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: secret-project, namespace: far, labels: {cluster.x-k8s.io/cluster-name: far}}
    spec:
      version: v1.33.2
      location: northeurope
      subscriptionID: SUB
      identityRef: {name: robot}
      virtualNetwork: {name: PIER, resourceGroup: quay_1}
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedMachinePool
    metadata: {name: far, namespace: far, labels: {cluster.x-k8s.io/cluster-name: far}}
    spec: {mode: System, sku: Standard_D4s_v5, subnetName: pier}
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: pier, namespace: far}
    spec: {version: v1.33.2, location: northeurope, subscriptionID: other, resourceGroupName: Quay_1, identityRef: {name: robot}}
- name: delete
  delete: [AzureManagedControlPlane/pier]
  expect:
    events: [{reason: LeftInAzure, message: a cluster of another namespace stands in it}]
    objects:
      VirtualNetworksSubnet/*: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
- name: only the one of the other subscription is left
  delete: [AzureManagedControlPlane/far/secret-project]
- name: ASO lets the subnet's object go
  patch: {VirtualNetworksSubnet/pier-pier: {metadata: {finalizers: null}}}
  expect:
    objects:
      VirtualNetwork/*: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
---
name: what a neighbour uses
about: A group is spared for a neighbour's identity or fleet in it too.
include: [_running.yaml]
steps:
- name: a neighbour runs elsewhere
  apply: [_in/neighbour.yaml]
  patch: {AzureManagedControlPlane/slip: {spec: {resourceGroupName: yard, controlPlaneEndpoint: {host: slip.azmk8s.io, port: 443}}}}
  expect: {unchanged: [ResourceGroup/quay-1]}
- name: its identity
  patch:
    AzureManagedControlPlane/slip:
      spec: {kubeletUserAssignedIdentity: /subscriptions/sub/resourceGroups/Quay_1/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes}
  expect: &spared
    objects:
      ResourceGroup/quay-1: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
      VirtualNetwork/pier: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
- name: its fleet
  patch:
    AzureManagedControlPlane/slip:
      spec: {kubeletUserAssignedIdentity: null, fleetsMember: {managerName: armada, managerResourceGroup: Quay_1}}
  expect: *spared
---
name: an endpoint
about: An endpoint that leaves the spec stays in Azure for a neighbour that names it too.
include: [_running.yaml]
steps:
- name: ours
  patch:
    AzureManagedControlPlane/pier:
      spec:
        virtualNetwork:
          subnet: &subnet
            name: pier
            privateEndpoints:
            - name: db
              privateLinkServiceConnections: [{privateLinkServiceID: /subscriptions/sub/resourceGroups/data/providers/Microsoft.Sql/servers/db}]
- name: and the neighbour's
  apply: [_in/neighbour.yaml]
  patch:
    AzureManagedControlPlane/slip: {spec: {virtualNetwork: {name: pier, subnet: *subnet}}}
    PrivateEndpoint/db: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}
- name: it leaves our spec
  patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: null}}}
  expect:
    objects:
      PrivateEndpoint/db: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
---
name: the group of the nodes
about: AKS deletes that group with the cluster, so the cluster stays while a neighbour stands in it.
include: [_running.yaml]
steps:
- apply: [_in/neighbour.yaml]
  patch: {AzureManagedControlPlane/slip: {spec: {resourceGroupName: MC_Quay_1_pier_northeurope}}}
- name: delete
  delete: [AzureManagedControlPlane/pier]
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: until AzureManagedControlPlane slip has gone}}
    objects: {ManagedCluster/pier: {metadata: {deletionTimestamp: null}}}
- name: and the neighbour
  delete: [AzureManagedControlPlane/slip]
  expect: {objects: {AzureManagedControlPlane/*: null, ManagedCluster/*: null}}
---
name: a cluster with no control plane
about: A user's own ManagedCluster keeps the group in Azure, and the group's object too if it hangs on that.
include: [_running.yaml]
steps:
- apply:
  - {apiVersion: containerservice.azure.com/v1api20250801, kind: ManagedCluster, metadata: {name: by-name}, spec: {owner: {name: quay-1}}}
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedCluster
    metadata: {name: by-id, namespace: far}
    spec: {owner: {armId: /subscriptions/sub/resourceGroups/quay_1}}
  patch: {ResourceGroup/quay-1: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
- name: delete
  delete: [AzureManagedControlPlane/pier]
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: until ManagedCluster by-name has gone}}
    objects: {VirtualNetwork/*: null, ResourceGroup/quay-1: {metadata: {deletionTimestamp: null}}}
- name: the one that hangs on it goes
  delete: [ManagedCluster/by-name]
  expect:
    objects:
      ResourceGroup/quay-1: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
