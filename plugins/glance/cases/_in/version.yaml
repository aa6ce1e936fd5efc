apiVersion: core.openstack.org/v1beta1
kind: OpenStackVersion
metadata: {name: site}
spec: {targetVersion: 18.0.15}
status:
  conditions: [{type: Initialized, status: "True"}]
  containerImages: {glanceAPIImage: "images.test/glance:15"}
