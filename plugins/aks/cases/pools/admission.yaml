name: creation
about: A pool gets its defaults, and each field that is wrong is named.
include: [../_cluster.yaml]
admission: true
steps:
- apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedMachinePool
    metadata: {name: windows}
    spec:
      mode: System
      sku: Standard_D4s_v5
      osType: Windows
      maxPods: 251
      scaling: {minSize: 3, maxSize: 2}
      subnetName: nodes_
      nodeLabels: {kubernetes.azure.com/mode: user}
      nodePublicIPPrefixID: /subscriptions/sub/resourceGroups/ips/providers/Microsoft.Network/publicIPAddresses/one
      kubeletConfig: {cpuCfsQuotaPeriod: 1s, imageGcLowThreshold: 90, imageGcHighThreshold: 80, allowedUnsafeSysctls: [net.core.*, vm.swappiness]}
      linuxOSConfig: {swapFileSizeMB: 100, sysctls: {netIpv4IPLocalPortRange: 60000 40000}}
  expect:
    denied:
    - 'spec.name: "windows" must be at most 6'
    - spec.osType
    - spec.maxPods
    - spec.scaling.minSize
    - spec.subnetName
    - spec.nodeLabels
    - spec.nodePublicIPPrefixID
    - spec.enableNodePublicIP
    - cpuCfsQuotaPeriod
    - imageGcLowThreshold
    - "allowedUnsafeSysctls: vm.swappiness"
    - swapFileSizeMB
    - netIpv4IPLocalPortRange
- apply:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePool, metadata: {name: pool-1}, spec: {mode: User, sku: a}}
  expect: {denied: 'spec.name: "pool-1"'}
- apply:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePool, metadata: {name: pool1}, spec: {mode: User, sku: a}}
  expect:
    objects:
      AzureManagedMachinePool/pool1:
        metadata: {labels: {azuremanagedmachinepool.infrastructure.cluster.x-k8s.io/agentpoolmode: User}}
        spec: {name: pool1, osType: Linux, osDiskType: Managed, scaleDownMode: Delete}
---
name: changes
about: What Azure cannot change is refused, and so is the end of the last System pool.
include: [../_cluster.yaml]
admission: true
given: [../_in/cluster.yaml]
steps:
- apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedMachinePool
    metadata: {name: dock-workers, labels: {cluster.x-k8s.io/cluster-name: dock}}
    spec: {name: workers, mode: System, sku: Standard_D4s_v5, availabilityZones: ["1", "2"]}
- name: what may change, or be set once
  patch:
    AzureManagedMachinePool/dock-workers:
      spec: {availabilityZones: ["2", "1"], scaling: {minSize: 1, maxSize: 3}, nodeLabels: {team: a}, subnetName: nodes, enableFIPS: true}
- name: what was filled in stays
  patch: {AzureManagedMachinePool/dock-workers: {spec: {name: null, subnetName: null}}}
  expect: {objects: {AzureManagedMachinePool/dock-workers: {spec: {name: workers, subnetName: nodes}}}}
- patch:
    AzureManagedMachinePool/dock-workers:
      spec:
        name: others
        sku: Standard_D8s_v5
        osDiskSizeGB: 64
        osDiskType: Ephemeral
        availabilityZones: ["1"]
        maxPods: 30
        scaleSetPriority: Spot
        enableUltraSSD: true
        enableNodePublicIP: true
        kubeletConfig: {failSwapOn: false}
        kubeletDiskType: OS
        linuxOSConfig: {swapFileSizeMB: 1}
        subnetName: others
        enableFIPS: false
  expect:
    denied: [spec.name, spec.sku, spec.osDiskSizeGB, spec.osDiskType, spec.availabilityZones, spec.maxPods, spec.scaleSetPriority,
      spec.enableUltraSSD, spec.enableNodePublicIP, spec.kubeletConfig, spec.kubeletDiskType, spec.linuxOSConfig, spec.subnetName,
      spec.enableFIPS]
- name: one of two System pools
  patch: {AzureManagedMachinePool/dock-workers: {spec: {mode: User}}}
- name: the last
  patch: {AzureManagedMachinePool/first: {spec: {mode: User}}}
  expect: {denied: "spec.mode: AKS needs a System pool"}
