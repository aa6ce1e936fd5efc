apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata: {name: glance}
spec: {}
