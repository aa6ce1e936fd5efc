name: from the start
about: With no local accounts, the user's kubeconfig is awaited and read, and never written.
include: [_networked.yaml]
steps:
- name: the subnet is ready
  patch:
    AzureManagedControlPlane/pier: {spec: {disableLocalAccounts: true, aadProfile: {managed: true, adminGroupObjectIDs: [ops]}}}
  ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    objects:
      ManagedCluster/pier:
        spec:
          disableLocalAccounts: true
          aadProfile: {enableAzureRBAC: true}
          operatorSpec: {secrets: {adminCredentials: null, userCredentials: {name: dock-user-aso-kubeconfig}}}
- name: the cluster is ready
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: dock-user-aso-kubeconfig}, stringData: {value: for users}}]
  patch: {ManagedCluster/pier: {status: {fqdn: pier.azmk8s.io, agentPoolProfiles: [{name: first}]}}}
  ready: [ManagedCluster/pier]
  expect:
    outcome: &waits {AzureManagedControlPlane/pier: {waiting: provide the Secret dock-kubeconfig}}
    events: [{type: Warning, reason: KubeconfigNeeded}]
    objects:
      AzureManagedControlPlane/pier: {spec: {controlPlaneEndpoint: {host: pier.azmk8s.io}}, status: {ready: null}}
      Secret/dock-kubeconfig-user: {stringData: {value: for users}}
      Secret/dock-kubeconfig: null
- name: a kubeconfig that Cluster API would not see
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: dock-kubeconfig}
    stringData:
      value: |
        current-context: me
        contexts: [{name: me, context: {cluster: pier, user: me}}]
        clusters: [{name: pier, cluster: {server: "https://pier.azmk8s.io", certificate-authority-data: dGhlIENB}}]
        users: [{name: me, user: {token: from-entra}}]
  expect: {outcome: *waits}
- name: it gets its label
  patch: {Secret/dock-kubeconfig: {metadata: {labels: {cluster.x-k8s.io/cluster-name: dock}}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    unchanged: [Secret/dock-kubeconfig]
    sent: {ConfigMap/kube-public/cluster-info: {data: {kubeconfig: {$contains: dGhlIENB}}}}
    objects:
      AzureManagedControlPlane/pier: {status: {ready: true}}
      Secret/dock-ca: {stringData: {tls.crt: the CA}}
- name: it outlives the control plane
  delete: [AzureManagedControlPlane/pier]
  expect: {objects: {Secret/dock-kubeconfig: {metadata: {ownerReferences: null}}}}
---
name: later
about: When local accounts are turned off, the kubeconfig that was ours stays, and is the user's to refresh.
include: [_running.yaml]
steps:
- name: turned off
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: dock-user-aso-kubeconfig}, stringData: {value: for users}}]
  patch:
    AzureManagedControlPlane/pier: {spec: {disableLocalAccounts: true, aadProfile: {managed: true, adminGroupObjectIDs: [ops]}}}
  expect: &untouched {outcome: {AzureManagedControlPlane/pier: complete}, unchanged: [Secret/dock-kubeconfig]}
- name: refreshed
  patch:
    Secret/dock-kubeconfig:
      stringData:
        value: |
          current-context: me
          contexts: [{name: me, context: {cluster: pier, user: me}}]
          clusters: [{name: pier, cluster: {server: "https://pier.azmk8s.io", certificate-authority-data: dGhlIENB}}]
          users: [{name: me, user: {token: from-entra}}]
  expect: *untouched
