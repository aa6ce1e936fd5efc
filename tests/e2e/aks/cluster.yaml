# Sets most fields, so that what the plugin makes of them meets Azure Service Operator's schemas.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata: {name: platform}
spec: {type: WorkloadIdentity, tenantID: tenant, clientID: client, allowedNamespaces: {}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata: {name: harbour}
spec:
  version: v1.33.2
  location: northeurope
  subscriptionID: sub
  resourceGroupName: harbour
  identityRef: {name: platform}
  additionalTags: {team: docks}
  sku: {tier: Standard}
  networkPluginMode: overlay
  networkPolicy: cilium
  networkDataplane: cilium
  outboundType: loadBalancer
  loadBalancerProfile: {managedOutboundIPs: 2, allocatedOutboundPorts: 1024, idleTimeoutInMinutes: 10}
  apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24]}
  httpProxyConfig: {httpsProxy: "http://proxy.example:3128", noProxy: [localhost]}
  identity:
    type: UserAssigned
    userAssignedIdentityResourceID: &identity /subscriptions/sub/resourceGroups/ids/providers/Microsoft.ManagedIdentity/userAssignedIdentities/aks
  kubeletUserAssignedIdentity: *identity
  oidcIssuerProfile: {enabled: true}
  securityProfile:
    azureKeyVaultKms: {enabled: true, keyID: "https://vault.example/keys/etcd/1"}
    defender:
      logAnalyticsWorkspaceResourceID: /subscriptions/sub/resourceGroups/logs/providers/Microsoft.OperationalInsights/workspaces/all
      securityMonitoring: {enabled: true}
    imageCleaner: {enabled: true, intervalHours: 48}
    workloadIdentity: {enabled: true}
  addonProfiles: [{name: azurepolicy, enabled: true, config: {version: v2}}]
  autoscalerProfile: {expander: least-waste}
  autoUpgradeProfile: {upgradeChannel: node-image}
  virtualNetwork:
    subnet:
      serviceEndpoints: [{service: Microsoft.Storage, locations: [northeurope]}]
      privateEndpoints:
      - name: db
        privateIPAddresses: [10.240.0.9]
        privateLinkServiceConnections:
        - {name: db, groupIDs: [sqlServer], privateLinkServiceID: /subscriptions/sub/resourceGroups/data/providers/Microsoft.Sql/servers/db}
  fleetsMember: {managerName: armada, managerResourceGroup: fleets}
  extensions:
  - name: flux
    extensionType: microsoft.flux
    identity: SystemAssigned
    configurationSettings: {helm-controller.enabled: "true"}
    plan: {product: flux, publisher: example}
    scope: {scopeType: Cluster, releaseNamespace: flux-system}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedCluster, metadata: {name: harbour}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata: {name: system}
spec: {name: system, mode: System, sku: Standard_D4s_v5}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata: {name: workers}
spec:
  name: workers
  mode: User
  sku: Standard_D8s_v5
  additionalTags: {team: docks}
  availabilityZones: ["1", "2"]
  scaleSetPriority: Spot
  spotMaxPrice: 250m
  scaleDownMode: Deallocate
  osDiskType: Ephemeral
  osDiskSizeGB: 64
  enableFIPS: true
  enableUltraSSD: true
  enableEncryptionAtHost: true
  enableNodePublicIP: true
  nodePublicIPPrefixID: /subscriptions/sub/resourceGroups/ips/providers/Microsoft.Network/publicIPPrefixes/nodes
  maxPods: 60
  nodeLabels: {team: docks}
  taints: [{key: spot, value: "yes", effect: NoSchedule}]
  kubeletDiskType: OS
  kubeletConfig:
    allowedUnsafeSysctls: [net.core.somaxconn]
    containerLogMaxFiles: 3
    containerLogMaxSizeMB: 50
    cpuCfsQuota: true
    cpuCfsQuotaPeriod: 200ms
    cpuManagerPolicy: static
    failSwapOn: false
    imageGcHighThreshold: 90
    imageGcLowThreshold: 70
    podMaxPids: 4096
    topologyManagerPolicy: best-effort
  linuxOSConfig:
    swapFileSizeMB: 1500
    transparentHugePageDefrag: defer+madvise
    transparentHugePageEnabled: madvise
    sysctls:
      netIpv4IPLocalPortRange: 32000 60000
      netIpv4TCPTwReuse: true
      fsAioMaxNr: 65536
      fsFileMax: 8192
      fsInotifyMaxUserWatches: 781250
      fsNrOpen: 8192
      kernelThreadsMax: 20
      netCoreNetdevMaxBacklog: 1000
      netCoreOptmemMax: 20480
      netCoreRmemDefault: 212992
      netCoreRmemMax: 212992
      netCoreSomaxconn: 4096
      netCoreWmemDefault: 212992
      netCoreWmemMax: 212992
      netIpv4NeighDefaultGcThresh1: 128
      netIpv4NeighDefaultGcThresh2: 512
      netIpv4NeighDefaultGcThresh3: 1024
      netIpv4TCPFinTimeout: 5
      netIpv4TCPKeepaliveProbes: 1
      netIpv4TCPKeepaliveTime: 30
      netIpv4TCPkeepaliveIntvl: 10
      netIpv4TCPMaxSynBacklog: 128
      netIpv4TCPMaxTwBuckets: 8000
      netNetfilterNfConntrackBuckets: 65536
      netNetfilterNfConntrackMax: 131072
      vmMaxMapCount: 65530
      vmSwappiness: 10
      vmVfsCachePressure: 100
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: system}
spec:
  clusterName: harbour
  replicas: 1
  template:
    spec:
      clusterName: harbour
      version: v1.33.2
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: system}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: workers}
spec:
  clusterName: harbour
  replicas: 2
  template:
    spec:
      clusterName: harbour
      version: v1.33.2
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: workers}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: harbour}
spec:
  clusterNetwork: {services: {cidrBlocks: [172.20.0.0/16]}, pods: {cidrBlocks: [192.168.0.0/16]}}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: harbour}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedCluster, name: harbour}
