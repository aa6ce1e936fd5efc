apiVersion: core.openstack.org/v1beta1
kind: OpenStackControlPlane
metadata: {name: site}
spec:
  secret: passwords
  storageClass: standard
  galera: {}
  memcached: {}
  keystone: {}
  glance:
    template:
      customServiceConfig: "enabled_backends = ceph:rbd"
      glanceAPIs: {main: {}}
