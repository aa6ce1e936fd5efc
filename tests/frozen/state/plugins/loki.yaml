apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata: {name: loki}
spec:
  config:
    featureGates: {httpEncryption: true, grpcEncryption: true, builtInCertManagement: {enabled: true}}
