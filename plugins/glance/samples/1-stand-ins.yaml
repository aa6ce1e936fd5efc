# Schemaless stand-ins for the two kinds that the sample needs from other operators. Nothing runs
# behind them. Do not apply this file to a cluster that has OpenStack's own CRDs.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackversions.core.openstack.org
spec:
  group: core.openstack.org
  names: {kind: OpenStackVersion, plural: openstackversions}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: glances.glance.openstack.org
spec:
  group: glance.openstack.org
  names: {kind: Glance, plural: glances}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
