# Written by `cargo xtask manifests`; do not edit.
# The LokiStack resource of the Loki operator 0.11.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: loki
spec:
  # Keys: images, clusterDomain and featureGates. To take over from the Loki operator, copy the
  # featureGates of its own config. See docs/plugins/loki.md.
  config: {}
