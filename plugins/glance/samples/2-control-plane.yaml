# A control plane with one Glance API on Ceph. The plugin writes the Glance `glance`. With no
# glance-operator that gets no Pods or Services, so its condition stays "Glance is being deployed".
apiVersion: core.openstack.org/v1beta1
kind: OpenStackVersion
metadata:
  name: openstack
spec:
  targetVersion: 18.0.15
# The version controller would write this.
status:
  conditions:
  - {type: Initialized, status: "True", reason: Ready, lastTransitionTime: "2026-01-01T00:00:00Z"}
  containerImages:
    glanceAPIImage: images.example/openstack-glance-api:18.0.15
---
apiVersion: core.openstack.org/v1beta1
kind: OpenStackControlPlane
metadata:
  name: openstack
spec:
  secret: passwords
  storageClass: standard
  galera: {enabled: true}
  memcached: {enabled: true}
  keystone: {enabled: true}
  tls:
    ingress: {enabled: false}
    podLevel: {enabled: false}
  glance:
    template:
      customServiceConfig: |
        [DEFAULT]
        enabled_backends = ceph:rbd
      storage: {storageRequest: 20Gi}
      glanceAPIs:
        main: {type: single, replicas: 2}
