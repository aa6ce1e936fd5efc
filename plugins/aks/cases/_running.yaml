include: [_networked.yaml]
steps:
- name: the subnet is ready
  ready: [VirtualNetworksSubnet/pier-pier]
- name: the cluster is ready
  apply: [_in/export.yaml]
  patch:
    ManagedCluster/pier: {status: {fqdn: pier.azmk8s.io, currentKubernetesVersion: 1.33.2, agentPoolProfiles: [{name: first}]}}
  ready: [ManagedCluster/pier]
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    objects:
      AzureManagedControlPlane/pier: {status: {ready: true}}
