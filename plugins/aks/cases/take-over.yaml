about: What the stock operator built is adopted in place, with its policies and its SSH key.
include: [_cluster.yaml]
config: {watchFilter: pintle}
steps:
- name: the stock operator serves it
  apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml, _in/export.yaml]
  patch: {AzureManagedControlPlane/pier: {spec: {sshPublicKey: ""}}}
- name: and builds it
  manager: cluster-api-provider-azure-manager
  apply:
  - apiVersion: resources.azure.com/v1api20200601
    kind: ResourceGroup
    metadata:
      name: quay-1
      labels: &labels {cluster.x-k8s.io/cluster-name: dock}
      annotations: {serviceoperator.azure.com/reconcile-policy: skip}
      ownerReferences: &owners
      - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedControlPlane, name: pier, controller: true}
    spec: {azureName: Quay_1, location: elsewhere}
    status: &ready {conditions: [{type: Ready, status: "True"}]}
  - apiVersion: network.azure.com/v1api20201101
    kind: VirtualNetwork
    metadata: &managed
      name: pier
      labels: *labels
      annotations: {serviceoperator.azure.com/reconcile-policy: manage}
      ownerReferences: *owners
    spec: {azureName: pier, tags: {Name: old}}
    status: *ready
  - apiVersion: network.azure.com/v1api20201101
    kind: VirtualNetworksSubnet
    metadata: {name: pier-pier, labels: *labels, ownerReferences: *owners}
    spec: {azureName: pier}
    status: *ready
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedCluster
    metadata: *managed
    spec: {supportPlan: left-behind, linuxProfile: {ssh: {publicKeys: [{keyData: the old key}]}}}
    status: {conditions: [{type: Ready, status: "True"}], fqdn: pier.azmk8s.io, agentPoolProfiles: [{name: first}]}
  expect: {unchanged: ["*"]}
- name: it is handed over
  patch: {AzureManagedControlPlane/pier: {metadata: {labels: {cluster.x-k8s.io/watch-filter: pintle}}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    objects:
      ResourceGroup/quay-1:
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
        spec: {location: elsewhere}
      VirtualNetwork/pier:
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}
        spec: {tags: {$exactly: {Name: old}}}
      ManagedCluster/pier:
        metadata: {uid: {$changed: false}}
        spec: {supportPlan: null, linuxProfile: {ssh: {publicKeys: [{keyData: the old key}]}}}
