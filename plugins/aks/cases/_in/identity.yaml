{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {clientSecret: hunter2}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata: {name: robot}
spec: {type: ServicePrincipal, tenantID: tenant, clientID: client, clientSecret: {name: login}, allowedNamespaces: {}}
