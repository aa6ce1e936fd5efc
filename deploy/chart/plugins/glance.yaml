# Written by `cargo xtask manifests`; do not edit.
# The Glance part of OpenStackControlPlane. It has no config.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: glance
spec: {}
