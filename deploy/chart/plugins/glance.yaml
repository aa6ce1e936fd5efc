# Written by `cargo xtask manifests`; do not edit.
# The Glance part of OpenStackControlPlane.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: glance
spec:
  # Keys: clusterDomain.
  config: {}
