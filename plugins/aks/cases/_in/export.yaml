apiVersion: v1
kind: Secret
metadata: {name: dock-aso-kubeconfig}
stringData:
  value: |
    current-context: admin
    contexts: [{name: admin, context: {cluster: pier, user: admin}}]
    clusters:
    - {name: other, cluster: {server: "https://other.azmk8s.io", certificate-authority-data: b3RoZXI=}}
    - {name: pier, cluster: {server: "https://pier.azmk8s.io", certificate-authority-data: dGhlIENB}}
    users: [{name: admin, user: {token: admin-token}}]
