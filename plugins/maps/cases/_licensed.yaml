include: [_key.yaml]
given:
- apiVersion: v1
  kind: Secret
  metadata: {name: licence, namespace: elastic-system, labels: {license.k8s.elastic.co/scope: operator}}
  stringData: {license: {$file: _licences/long.json}}
