# ASO's finalizer holds a deleted object where its last policy can be checked.
include: [_running.yaml]
steps:
- name: ASO holds the objects
  patch:
    ResourceGroup/quay-1: &held {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}
    VirtualNetwork/pier: *held
    VirtualNetworksSubnet/pier-pier: *held
