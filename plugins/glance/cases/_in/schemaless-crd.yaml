apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: openstackcontrolplanes.core.openstack.org}
spec:
  group: core.openstack.org
  names: {kind: OpenStackControlPlane, plural: openstackcontrolplanes}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
