name: pools
about: The first pools must fit the control plane.
include: [_networked.yaml]
steps:
- patch:
    AzureManagedMachinePool/first: {spec: {mode: User}}
    MachinePool/first: {spec: {template: {spec: {version: v1.33.10}}}}
    Cluster/dock: {spec: {clusterNetwork: {services: {cidrBlocks: ["fd00::/108"]}}}}
- name: no System pool
  ready: [VirtualNetworksSubnet/pier-pier]
  expect: {outcome: {AzureManagedControlPlane/pier: {waiting: mode System}}, objects: {ManagedCluster/*: null}}
- name: a pool that is too new
  patch:
    AzureManagedMachinePool/first:
      spec:
        mode: System
        linuxOSConfig: {sysctls: {netIpv4TCPFinTimeout: 9}}
        asoManagedClustersAgentPoolPatches: ["spec: {maxPods: 40}"]
  expect: {outcome: {AzureManagedControlPlane/pier: {waiting: is newer}}, objects: {ManagedCluster/*: null}}
- name: one that fits
  patch: {MachinePool/first: {spec: {replicas: null, template: {spec: {version: v1.32.7}}}}}
  expect:
    objects:
      ManagedCluster/pier:
        spec:
          networkProfile: {dnsServiceIP: "fd00::a"}
          agentPoolProfiles: [{count: 1, orchestratorVersion: 1.32.7, maxPods: 40, linuxOSConfig: {sysctls: {netIpv4TcpFinTimeout: 9}}}]
---
name: ssh-key
about: An empty key is made once.
include: [_networked.yaml]
steps:
- name: made
  patch: {AzureManagedControlPlane/pier: {spec: {sshPublicKey: ""}}}
  ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    objects:
      ManagedCluster/pier: {spec: {linuxProfile: {ssh: {publicKeys: [{keyData: {$matches: '^ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQ\S{342}\n$'}}]}}}}
- name: kept
  restart: true
  patch: {AzureManagedControlPlane/pier: {spec: {sku: {tier: Standard}}}}
  expect:
    objects: {ManagedCluster/pier: {spec: {sku: {tier: Standard}, linuxProfile: {$changed: false}}}}
---
name: patches
about: Patches outrank all but the object's marks and the user's tags, and what they drop goes.
include: [_networked.yaml]
steps:
- patch:
    AzureManagedControlPlane/pier:
      spec:
        additionalTags: {team: a}
        asoManagedClusterPatches:
        - '{"metadata": {"name": "x", "labels": null, "annotations": {"serviceoperator.azure.com/reconcile-policy": "skip"}}}'
        - "spec: {owner: {name: theirs}, supportPlan: long, tags: {team: b, more: c}}"
- name: patched
  ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    objects:
      ManagedCluster/pier:
        metadata:
          labels: {cluster.x-k8s.io/cluster-name: dock}
          annotations: {serviceoperator.azure.com/reconcile-policy: manage}
        spec: {owner: {name: theirs}, supportPlan: long, tags: {team: a, more: c}}
- name: one does not parse
  patch: {AzureManagedControlPlane/pier: {spec: {asoManagedClusterPatches: ["{"]}}}
  expect: {outcome: {AzureManagedControlPlane/pier: {waiting: "spec.asoManagedClusterPatches[0]"}}, unchanged: [ManagedCluster/*]}
- name: fields leave the patch
  patch: {AzureManagedControlPlane/pier: {spec: {asoManagedClusterPatches: ["spec: {owner: {name: theirs}}"]}}}
  expect:
    objects: {ManagedCluster/pier: {spec: {supportPlan: null, tags: {more: null}}}}
