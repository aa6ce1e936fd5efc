about: With no webhook, a bad spec or a rename changes nothing but the status.
include: [_running.yaml]
steps:
- name: another group
  patch: {AzureManagedControlPlane/pier: {spec: {resourceGroupName: other}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: {invalid: spec.resourceGroupName}}
    unchanged: &children [ResourceGroup/*, VirtualNetwork*/*, ManagedCluster/*, Secret/*, AzureClusterIdentity/*]
    objects: {AzureManagedControlPlane/pier: {status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}}
- name: another network
  patch: {AzureManagedControlPlane/pier: {spec: {resourceGroupName: Quay_1, virtualNetwork: {name: other}}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: spec.virtualNetwork.name}}, unchanged: *children}
- name: another subnet
  patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: {name: pier, subnet: {name: other}}}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: subnet.name}}, unchanged: *children}
- name: what admission refuses
  patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: null, loadBalancerProfile: {managedOutboundIPs: 0}}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: spec.loadBalancerProfile.managedOutboundIPs}}, unchanged: *children}
- name: no way to sign in
  patch:
    AzureManagedControlPlane/pier:
      spec: {loadBalancerProfile: null, disableLocalAccounts: true, aadProfile: {managed: false, adminGroupObjectIDs: [ops]}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: spec.disableLocalAccounts}}, unchanged: *children}
