include: [_started.yaml]
steps:
- name: the group is ours
  patch: {ResourceGroup/quay-1: {status: {tags: {sigs.k8s.io_cluster-api-provider-azure_cluster_dock: owned}}}}
  ready: [ResourceGroup/quay-1]
- name: the network is ours
  patch: {VirtualNetwork/pier: {status: {tags: {sigs.k8s.io_cluster-api-provider-azure_cluster_dock: owned}}}}
  ready: [VirtualNetwork/pier]
