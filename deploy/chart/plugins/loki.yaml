# Written by `cargo xtask manifests`; do not edit.
# The LokiStack resource of the Loki operator 0.11.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: loki
spec:
  # Keys: images, clusterDomain and featureGates. `pintle take-over loki` carries those of the
  # Loki operator over. See docs/plugins/loki.md.
  config: {}
