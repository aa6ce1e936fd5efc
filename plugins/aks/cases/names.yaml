name: defaults
about: A default that would be too long for Azure is shortened.
include: [_cluster.yaml]
admission: true
given:
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: &long the-payments-platform-staging-cluster-in-germany-west}}
steps:
- apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: *long, labels: {cluster.x-k8s.io/cluster-name: *long}}
    spec:
      version: v1.33.2
      location: germanywestcentral
      subscriptionID: sub
      identityRef: {name: robot}
      fleetsMember: {managerName: armada, managerResourceGroup: fleets}
  expect:
    objects:
      AzureManagedControlPlane/*:
        spec:
          nodeResourceGroupName: {$matches: "^MC_the-payments.*-[0-9a-f]{8}$", $length: 80}
          fleetsMember: {name: {$matches: "^the-payments.*-[0-9a-f]{8}$", $length: 49}}
---
name: refusals
about: A name that Azure always refuses does not get in.
include: [_cluster.yaml]
admission: true
steps:
- apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: pier.one}
    spec:
      version: v1.33.2
      location: northeurope
      dnsPrefix: pier
      identityRef: {name: robot}
      resourceGroupName: quay.
      nodeResourceGroupName: {$repeat: [81, m]}
      fleetsMember: {name: {$repeat: [51, m]}, group: Blue, managerName: Armada, managerResourceGroup: a/b}
      virtualNetwork:
        name: "n"
        resourceGroup: {$repeat: [91, g]}
        subnet: {name: nodes-, privateEndpoints: [{name: _db}]}
  expect:
    denied:
    - "metadata.name: "
    - "spec.resourceGroupName: "
    - "spec.nodeResourceGroupName: "
    - "spec.virtualNetwork.name: "
    - "spec.virtualNetwork.resourceGroup: "
    - "spec.virtualNetwork.subnet.name: "
    - "privateEndpoints[0].name: "
    - "spec.fleetsMember.name: "
    - "spec.fleetsMember.group: "
    - "spec.fleetsMember.managerName: "
    - "spec.fleetsMember.managerResourceGroup: "
- apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: pier}
    spec: {version: v1.33.2, location: northeurope, identityRef: {name: robot}, resourceGroupName: Köln_(1), nodeResourceGroupName: KÖLN_(1)}
  expect: {denied: "spec.nodeResourceGroupName: must differ"}
---
name: corrections
about: Such a name that is already stored can be corrected, and only that.
include: [_started.yaml]
steps:
- name: the stock operator let them in
  patch:
    AzureManagedControlPlane/pier: {spec: {resourceGroupName: Quay_1., nodeResourceGroupName: {$repeat: [84, m]}}}
    ResourceGroup/quay-1: {spec: {azureName: Quay_1.}}
  expect:
    outcome: {AzureManagedControlPlane/pier: {invalid: must be 1 to 80}}
- name: corrected
  admission: true
  patch: {AzureManagedControlPlane/pier: {spec: {resourceGroupName: Quay-1, nodeResourceGroupName: nodes}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: ResourceGroup}}
    objects: {ResourceGroup/quay-1: {spec: {azureName: Quay-1}}}
- patch: {AzureManagedControlPlane/pier: {spec: {nodeResourceGroupName: others}}}
  expect: {denied: "spec.nodeResourceGroupName: cannot change"}
