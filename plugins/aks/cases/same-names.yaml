name: each gets its own
about: Two clusters of a namespace give the same names to resources in different places, and each gets objects of its own.
include: [_running.yaml]
steps:
- name: the first has attachments
  patch:
    AzureManagedControlPlane/pier:
      spec:
        virtualNetwork: &network
          name: pier
          subnet:
            name: pier
            privateEndpoints:
            - name: db
              privateLinkServiceConnections: [{privateLinkServiceID: /subscriptions/sub/resourceGroups/data/providers/Microsoft.Sql/servers/db}]
        fleetsMember: &member {name: prod, managerName: armada, managerResourceGroup: fleets}
        extensions: &extensions [{name: flux, extensionType: microsoft.flux}]
- ready: [PrivateEndpoint/db]
- ready: [FleetsMember/prod]
- ready: [Extension/flux]
- name: the second, in another subscription
  apply: [_in/neighbour.yaml]
  patch:
    AzureManagedControlPlane/slip:
      spec: {subscriptionID: other, virtualNetwork: *network, fleetsMember: *member, extensions: *extensions}
  expect:
    unchanged: &first [ResourceGroup/quay-1, VirtualNetwork/pier, VirtualNetworksSubnet/pier-pier, PrivateEndpoint/db, FleetsMember/prod, Extension/flux]
    objects:
      ResourceGroup/quay-1-*: {spec: {azureName: Quay_1}}
      AzureManagedControlPlane/slip: {status: {conditions: [{type: ResourceGroupReady, status: "False"}]}}
- ready: [ResourceGroup/quay-1-*]
  expect: {objects: {VirtualNetwork/pier-*: {spec: {azureName: pier, owner: &group {name: {$matches: "^quay-1-.{8}$"}}}}}}
- ready: [VirtualNetwork/pier-*]
  expect: {objects: {VirtualNetworksSubnet/pier-pier-*: {spec: {azureName: pier, owner: {name: {$matches: "^pier-.{8}$"}}}}}}
- ready: [VirtualNetworksSubnet/pier-pier-*]
  expect: {objects: {ManagedCluster/slip: {spec: {owner: *group}}}}
- patch: {ManagedCluster/slip: {status: {fqdn: slip.azmk8s.io, agentPoolProfiles: [{name: yard}]}}}
  ready: [ManagedCluster/slip]
  expect: {objects: {PrivateEndpoint/db-*: {spec: {azureName: db, owner: *group}}}}
- ready: [PrivateEndpoint/db-*]
  expect: {objects: {FleetsMember/prod-*: {spec: {azureName: prod}}}}
- ready: [FleetsMember/prod-*]
  expect: {objects: {Extension/flux-*: {spec: {azureName: flux, owner: {armId: {$contains: managedClusters/slip}}}}}}
- ready: [Extension/flux-*]
  expect: {outcome: {AzureManagedControlPlane/*: complete}, unchanged: *first}
- name: the second keeps its names when the first has gone
  delete: [AzureManagedControlPlane/pier]
  expect:
    outcome: {AzureManagedControlPlane/slip: complete}
    unchanged: [ResourceGroup/quay-1-*, VirtualNetwork/pier-*, VirtualNetworksSubnet/pier-pier-*, Extension/flux-*]
    objects: {ResourceGroup/quay-1: null, VirtualNetwork/pier: null, Extension/flux: null}
---
name: what Azure says
about: A user's object of the wanted name is not used if Azure says that it stands for something else.
include: [_cluster.yaml]
given:
- apiVersion: resources.azure.com/v1api20200601
  kind: ResourceGroup
  metadata: {name: quay-1}
  spec: {azureName: Quay_1}
  status: {id: /subscriptions/other/resourceGroups/Quay_1}
steps:
- apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml]
  expect: {children: [Secret/dock-aso-secret, ResourceGroup/quay-1-*]}
---
name: one cluster
about: No control plane takes an AKS cluster that another object stands for, or an object that stands for another cluster.
include: [_networked.yaml]
steps:
- name: another namespace has it
  apply:
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedCluster
    metadata: {name: secret-project, namespace: far}
    status: {id: /subscriptions/sub/resourceGroups/quay_1/providers/Microsoft.ContainerService/managedClusters/pier}
- ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: a cluster of another namespace already stands for}}
    objects: {ManagedCluster/*: null}
- name: the object of our name is another cluster
  apply:
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedCluster
    metadata: {name: pier}
    spec: {owner: {armId: /subscriptions/sub/resourceGroups/elsewhere}}
    status: {fqdn: elsewhere.azmk8s.io}
  expect:
    objects:
      AzureManagedControlPlane/pier:
        spec: {controlPlaneEndpoint: null}
        status: {conditions: [{type: ManagedClusterRunning, reason: Failed, message: {$contains: stands for another AKS cluster}}]}
---
name: one endpoint and one member
about: An endpoint in another subnet, and a fleet's member that is another cluster, are not taken for ours.
include: [_running.yaml]
steps:
- name: the endpoint
  apply:
  - apiVersion: network.azure.com/v1api20220701
    kind: PrivateEndpoint
    metadata: {name: db}
    spec:
      owner: {name: quay-1}
      subnet: {reference: {armId: /subscriptions/sub/resourceGroups/Quay_1/providers/Microsoft.Network/virtualNetworks/pier/subnets/other}}
  patch:
    AzureManagedControlPlane/pier:
      spec:
        virtualNetwork:
          subnet:
            privateEndpoints:
            - name: db
              privateLinkServiceConnections: [{privateLinkServiceID: /subscriptions/sub/resourceGroups/data/providers/Microsoft.Sql/servers/db}]
  expect:
    objects:
      AzureManagedControlPlane/pier: {status: {conditions: [{type: PrivateEndpointsReady, reason: Failed, message: {$contains: in another subnet}}]}}
- name: the member
  patch:
    AzureManagedControlPlane/pier: {spec: {virtualNetwork: null, fleetsMember: {managerName: armada, managerResourceGroup: fleets}}}
- name: the fleet has one of that name
  patch:
    FleetsMember/dock:
      status: {clusterResourceId: /subscriptions/sub/resourceGroups/far/providers/Microsoft.ContainerService/managedClusters/far}
  ready: [FleetsMember/dock]
  expect:
    objects:
      FleetsMember/dock: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}}
      AzureManagedControlPlane/pier: {status: {conditions: [{type: FleetReady, reason: Failed, message: {$contains: is another cluster}}]}}
