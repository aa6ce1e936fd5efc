# What cert-manager issues for the two Services.
apiVersion: v1
kind: Secret
metadata: {name: cert-glance-main-public-svc}
stringData: {tls.crt: PUBLIC-CERT, tls.key: PUBLIC-KEY}
---
apiVersion: v1
kind: Secret
metadata: {name: cert-glance-main-internal-svc}
stringData: {tls.crt: INTERNAL-CERT, tls.key: INTERNAL-KEY}
