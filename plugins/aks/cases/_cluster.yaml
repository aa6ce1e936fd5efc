serve: [Cluster, MachinePool, AzureManagedMachinePool, AzureClusterIdentity, ResourceGroup, VirtualNetwork,
  VirtualNetworksSubnet, ManagedCluster, PrivateEndpoint, FleetsMember, Extension]
