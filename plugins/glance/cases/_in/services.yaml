# What glance-operator makes for the API `main`.
apiVersion: v1
kind: Service
metadata:
  name: glance-main-public
  labels: {osctlplane: "", osctlplane-service: glance, tlGlanceAPI: glance-main-split}
  annotations: {endpoint: public, core.openstack.org/ingress_create: "true"}
spec: {ports: [{port: 9292}]}
---
apiVersion: v1
kind: Service
metadata:
  name: glance-main-internal
  labels: {osctlplane: "", osctlplane-service: glance, tlGlanceAPI: glance-main-split}
  annotations: {endpoint: internal, additionalSubjectNames: "*.pods.test, images.test"}
spec: {ports: [{port: 9292}]}
