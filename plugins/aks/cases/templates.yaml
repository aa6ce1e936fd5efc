name: templates
about: A template gets the defaults that its clones inherit, and keeps them.
admission: true
steps:
- name: create
  apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlaneTemplate
    metadata: {name: standard}
    spec: {template: {spec: {version: v1.33.2, location: northeurope, identityRef: {name: robot}, networkPluginMode: overlay}}}
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedMachinePoolTemplate
    metadata: {name: system}
    spec: {template: {spec: {mode: System, sku: Standard_D4s_v5}}}
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedClusterTemplate, metadata: {name: standard}, spec: {template: {spec: {}}}}
  expect: &defaults
    objects:
      AzureManagedControlPlaneTemplate/standard:
        spec: {template: {spec: {virtualNetwork: {name: null, cidrBlock: 10.0.0.0/8, subnet: {name: standard, cidrBlock: 10.240.0.0/16}}}}}
      AzureManagedMachinePoolTemplate/system: {spec: {template: {spec: {name: system}}}}
- name: an update leaves them out
  patch:
    AzureManagedControlPlaneTemplate/standard: {spec: {template: {spec: {virtualNetwork: null}}}}
    AzureManagedMachinePoolTemplate/system: {spec: {template: {spec: {name: null}}}}
  expect: *defaults
---
name: identities
about: An identity keeps its type, and has only the fields of that type.
admission: true
steps:
- apply: [_in/identity.yaml]
- patch: {AzureClusterIdentity/robot: {spec: {type: UserAssignedMSI}}}
  expect: {denied: "spec.type: cannot change"}
- patch: {AzureClusterIdentity/robot: {spec: {resourceID: /subscriptions/sub, userAssignedIdentityCredentialsPath: /file}}}
  expect: {denied: [spec.resourceID, spec.userAssignedIdentityCredentialsPath]}
