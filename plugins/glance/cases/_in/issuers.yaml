{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: rootca-public}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: rootca-internal}}
