# Written by `cargo xtask manifests`; do not edit.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: maps
spec:
  # No server starts without an enterprise licence, and only ECK's own trials can be checked
  # without licensePublicKey. See docs/plugins/maps.md.
  config: {}
