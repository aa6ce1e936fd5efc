about: Endpoints, the fleet member and extensions follow the cluster in order, and go when they leave the spec.
include: [_running.yaml]
steps:
- name: add all three
  patch:
    AzureManagedControlPlane/pier:
      spec:
        virtualNetwork:
          subnet:
            privateEndpoints:
            - name: Vault
              privateIPAddresses: [10.240.0.9, 10.240.0.10]
              privateLinkServiceConnections: [{privateLinkServiceID: /subscriptions/s/resourceGroups/g/providers/p/vaults/v}]
        fleetsMember: {managerName: navy, managerResourceGroup: admiralty}
        extensions: [{name: flux, extensionType: microsoft.flux, plan: {product: p}, scope: {scopeType: Cluster, releaseNamespace: flux}}]
  expect:
    objects:
      PrivateEndpoint/vault:
        spec:
          azureName: Vault
          location: northeurope
          ipConfigurations: {$exactly: [{privateIPAddress: 10.240.0.10}, {privateIPAddress: 10.240.0.9}]}
      FleetsMember/*: null
      AzureManagedControlPlane/pier: {status: {ready: true, conditions: [{type: Ready, reason: Creating}]}}
- name: the endpoint is ready
  ready: [PrivateEndpoint/vault]
  expect:
    objects:
      FleetsMember/dock:
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
        spec: {clusterResourceReference: {armId: {$matches: /managedClusters/pier$}}}
      Extension/*: null
- name: the member is ready
  ready: [FleetsMember/dock]
  expect:
    objects: {Extension/flux: {spec: {plan: {name: pier-p}, scope: {$exactly: {cluster: {releaseNamespace: flux}}}}}}
- name: all leave the spec, and the endpoint lingers
  patch:
    PrivateEndpoint/vault: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}
    AzureManagedControlPlane/pier: {spec: {virtualNetwork: null, fleetsMember: null, extensions: null}}
  expect:
    unchanged: [FleetsMember/*, Extension/*]
    objects:
      AzureManagedControlPlane/pier: {status: {conditions: [{type: PrivateEndpointsReady, reason: Creating}]}}
- name: it has gone
  patch: {PrivateEndpoint/vault: {metadata: {finalizers: null}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    objects: {FleetsMember/*: null, Extension/*: null}
