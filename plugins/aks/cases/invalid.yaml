about: With no webhook, a bad spec or a rename changes nothing but the status.
include: [_running.yaml]
steps:
- name: another group
  patch: {AzureManagedControlPlane/pier: {spec: {resourceGroupName: other}}}
  expect:
    outcome: {invalid: spec.resourceGroupName}
    unchanged: &children [ResourceGroup/*, VirtualNetwork*/*, ManagedCluster/*, Secret/*, AzureClusterIdentity/*]
    objects: {AzureManagedControlPlane/pier: {status: {conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}}
- name: another network
  patch: {AzureManagedControlPlane/pier: {spec: {resourceGroupName: Quay_1, virtualNetwork: {name: other}}}}
  expect: {outcome: {invalid: spec.virtualNetwork.name}, unchanged: *children}
- name: another subnet
  patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: {name: pier, subnet: {name: other}}}}}
  expect: {outcome: {invalid: subnet.name}, unchanged: *children}
- name: what admission refuses
  patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: null, loadBalancerProfile: {managedOutboundIPs: 0}}}}
  expect: {outcome: {invalid: spec.loadBalancerProfile.managedOutboundIPs}, unchanged: *children}
- name: no local accounts
  patch:
    AzureManagedControlPlane/pier:
      spec: {loadBalancerProfile: null, disableLocalAccounts: true, aadProfile: {managed: true, adminGroupObjectIDs: [ops]}}
  expect: {outcome: {invalid: spec.disableLocalAccounts}, unchanged: *children}
- name: local accounts and Entra
  patch: {AzureManagedControlPlane/pier: {spec: {disableLocalAccounts: false}}}
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: dock-user-aso-kubeconfig}, stringData: {value: for users}}]
  expect:
    outcome: complete
    objects:
      ManagedCluster/pier: {spec: {disableLocalAccounts: false, aadProfile: {enableAzureRBAC: true}}}
      Secret/dock-kubeconfig-user: {stringData: {value: for users}}
