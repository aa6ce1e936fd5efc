about: Each type of identity reaches ASO's Secret, and only in a namespace that it allows.
include: [_cluster.yaml]
steps:
- apply: [_in/cluster.yaml, _in/identity.yaml]
  patch: {AzureClusterIdentity/robot: {spec: {allowedNamespaces: {list: [other], selector: {matchLabels: {team: a}}}}}}
- name: it does not exist
  apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    metadata:
      name: pier
      ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock}]
    spec: {version: v1.33.2, location: northeurope, subscriptionID: sub, resourceGroupName: quay, identityRef: {name: ghost}}
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: ghost does not exist}}
    objects: {AzureManagedControlPlane/pier: {status: {conditions: [{type: Ready, status: "False", message: {$contains: ghost}}]}}}
- name: none is named
  patch: {AzureManagedControlPlane/pier: {spec: {identityRef: {name: ""}}}}
  expect:
    children: []
    events: [{type: Warning, reason: AzureClusterIdentity}]
- name: it allows other namespaces
  patch: {AzureManagedControlPlane/pier: {spec: {identityRef: {name: robot}}}}
  expect:
    children: []
    objects:
      AzureClusterIdentity/robot: {metadata: {finalizers: []}}
      AzureManagedControlPlane/pier:
        status: {conditions: [{type: NetworkInfrastructureReady, reason: NamespaceNotAllowedByIdentity, severity: Error}]}
- name: the namespace gets the label
  patch: {Namespace/default: {metadata: {labels: {team: a}}}}
  expect:
    objects:
      AzureClusterIdentity/robot:
        metadata: {finalizers: [{$matches: '^azuremanagedcontrolplane\..*/[0-9a-f]{56}$'}]}
      AzureManagedControlPlane/pier: {status: {conditions: {$not: [{type: NetworkInfrastructureReady}]}}}
      Secret/dock-aso-secret:
        stringData: {$exactly: {AZURE_SUBSCRIPTION_ID: sub, AZURE_TENANT_ID: tenant, AZURE_CLIENT_ID: client, AZURE_CLIENT_SECRET: hunter2}}
- name: it names another team's Secret
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: bank}, stringData: {clientSecret: the-banks-own}}]
  patch: {AzureClusterIdentity/robot: {spec: {clientSecret: {namespace: bank}}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: {invalid: trustedNamespaces}}
    unchanged: [Secret/*]
    objects: {AzureManagedControlPlane/pier: {status: {conditions: [{type: Stalled, status: "True"}]}}}
- name: its namespace is trusted
  trustedNamespaces: [default]
  expect: {objects: {Secret/dock-aso-secret: {stringData: {AZURE_CLIENT_SECRET: the-banks-own}}}}
- name: its own again
  trustedNamespaces: []
  patch: {AzureClusterIdentity/robot: {spec: {clientSecret: {namespace: default}}}}
  expect: {objects: {Secret/dock-aso-secret: {stringData: {AZURE_CLIENT_SECRET: hunter2}}}}
- name: a certificate
  patch:
    AzureClusterIdentity/robot: {spec: {type: ServicePrincipalCertificate}}
    Secret/login: {stringData: {certificate: pem, password: word}}
  expect:
    objects:
      Secret/dock-aso-secret:
        stringData: {AZURE_CLIENT_CERTIFICATE: pem, AZURE_CLIENT_CERTIFICATE_PASSWORD: word, AZURE_CLIENT_SECRET: null}
- name: a certificate in a file
  patch: {AzureClusterIdentity/robot: {spec: {certPath: /certs/robot.pem}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: spec.certPath}}, unchanged: [Secret/*]}
- name: a workload identity
  patch: {AzureClusterIdentity/robot: {spec: {type: WorkloadIdentity, certPath: null}}}
  delete: [Secret/login]
  expect:
    objects: {Secret/dock-aso-secret: {stringData: {AUTH_MODE: workloadidentity, AZURE_CLIENT_CERTIFICATE: null}}}
- name: a managed identity
  patch: {AzureClusterIdentity/robot: {spec: {type: UserAssignedMSI}}}
  expect:
    objects: {Secret/dock-aso-secret: {stringData: {AUTH_MODE: podidentity}}}
- name: credentials in a file
  patch: {AzureClusterIdentity/robot: {spec: {type: UserAssignedIdentityCredential}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {invalid: UserAssignedIdentityCredential}}}
