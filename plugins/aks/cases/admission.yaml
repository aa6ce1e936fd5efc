name: defaults
about: Admission stores the defaults, and the same manifest can be applied again.
include: [_cluster.yaml]
admission: true
given: [_in/cluster.yaml]
steps:
- name: create
  apply: &manifest
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata: {name: pier, labels: {cluster.x-k8s.io/cluster-name: dock}}
    spec: {version: 1.33.2, location: northeurope, subscriptionID: sub, identityRef: {name: robot}, networkPluginMode: overlay, sshPublicKey: ""}
  expect:
    warnings: []
    objects:
      AzureManagedControlPlane/pier:
        spec:
          version: v1.33.2
          resourceGroupName: dock
          nodeResourceGroupName: MC_dock_pier_northeurope
          dnsPrefix: pier
          sku: {tier: Free}
          sshPublicKey: {$matches: ^c3NoLXJzYSB}
          virtualNetwork: {name: pier, resourceGroup: dock, cidrBlock: 10.224.0.0/12, subnet: {name: pier, cidrBlock: 10.224.0.0/16}}
- name: again
  apply: *manifest
  expect:
    objects: {AzureManagedControlPlane/pier: {spec: {$changed: false}}}
- name: what cannot be built
  patch: {AzureManagedControlPlane/pier: {spec: {disableLocalAccounts: true, aadProfile: {managed: false, adminGroupObjectIDs: [ops]}}}}
  expect: {warnings: [spec.disableLocalAccounts]}
---
name: refusals
about: Admission names each field that is wrong, or that cannot change.
include: [_cluster.yaml]
admission: true
given: [_in/cluster.yaml]
steps:
- name: create
  apply: [_in/plane.yaml]
  patch:
    AzureManagedControlPlane/pier:
      spec:
        addonProfiles: [{name: policy, enabled: true}]
        extensions: [{name: flux, extensionType: microsoft.flux}]
        securityProfile: {imageCleaner: {enabled: true}}
- patch: {AzureManagedControlPlane/pier: {spec: {version: v1.34}}}
  expect: {denied: spec.version}
- patch: {AzureManagedControlPlane/pier: {spec: {version: v1.33.1}}}
  expect: {denied: cannot go below}
- patch: {AzureManagedControlPlane/pier: {spec: {sshPublicKey: aGVsbG8=}}}
  expect: {denied: authorized_keys}
- patch: {AzureManagedControlPlane/pier: {spec: {sshPublicKey: ""}}}
  expect: {denied: 'spec.sshPublicKey: cannot change'}
- patch: {AzureManagedControlPlane/pier: {spec: {httpProxyConfig: {}}}}
  expect: {denied: spec.httpProxyConfig}
- patch: {AzureManagedControlPlane/pier: {spec: {location: westeurope, dnsPrefix: other}}}
  expect: {denied: [spec.location, spec.dnsPrefix]}
- patch: {AzureManagedControlPlane/pier: {spec: {identity: {type: UserAssigned}}}}
  expect: {denied: spec.identity.userAssignedIdentityResourceID}
- patch: {AzureManagedControlPlane/pier: {spec: {disableLocalAccounts: false}}}
  expect: {denied: needs aadProfile}
- patch: {AzureManagedControlPlane/pier: {spec: {networkDataplane: cilium}}}
  expect: {denied: needs networkPluginMode overlay}
- patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: {subnet: {cidrBlock: 11.0.0.0/16}}}}}
  expect: {denied: must lie in the network}
- patch: {AzureManagedControlPlane/pier: {spec: {loadBalancerProfile: {managedOutboundIPs: 1, outboundIPs: [a]}}}}
  expect: {denied: give only one}
- patch: {AzureManagedControlPlane/pier: {spec: {apiServerAccessProfile: {authorizedIPRanges: [10.0.0.1]}}}}
  expect: {denied: 'authorizedIPRanges[0]'}
- patch: {AzureManagedControlPlane/pier: {spec: {apiServerAccessProfile: {privateDNSZone: corp.test}}}}
  expect: {denied: must be System}
- patch: {AzureManagedControlPlane/pier: {spec: {autoscalerProfile: {newPodScaleUpDelay: soon}}}}
  expect: {denied: newPodScaleUpDelay}
- patch: {AzureManagedControlPlane/pier: {spec: {dnsServiceIP: 172.20.0.53}}}
  expect: {denied: end in .10}
- patch: {AzureManagedControlPlane/pier: {spec: {virtualNetwork: {subnet: {privateEndpoints: [{name: db}]}}}}}
  expect: {denied: needs at least one}
- patch: {AzureManagedControlPlane/pier: {spec: {fleetsMember: {name: A, managerName: m, managerResourceGroup: g}}}}
  expect: {denied: spec.fleetsMember.name}
- patch: {AzureManagedControlPlane/pier: {spec: {securityProfile: {workloadIdentity: {enabled: true}}}}}
  expect: {denied: needs oidcIssuerProfile}
- patch: {AzureManagedControlPlane/pier: {spec: {securityProfile: null}}}
  expect: {denied: spec.securityProfile.imageCleaner}
- patch: {AzureManagedControlPlane/pier: {spec: {addonProfiles: null}}}
  expect: {denied: policy cannot be removed}
- patch: {AzureManagedControlPlane/pier: {spec: {extensions: [{name: flux, extensionType: microsoft.dapr}]}}}
  expect: {denied: 'extensions[0].extensionType'}
- patch: {AzureManagedControlPlane/pier: {spec: {extensions: [{name: flux, extensionType: microsoft.flux, version: '1'}]}}}
  expect: {denied: needs autoUpgradeMinorVersion false}
