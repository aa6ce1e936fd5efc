# A small CRD with what matters of openstack-operator's: templates that require fields which only its
# webhook fills in, a list whose key must stay required, a default, and a section with no template.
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
      openAPIV3Schema:
        type: object
        properties:
          status: &free {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            required: [secret, storageClass]
            properties:
              secret: &text {type: string}
              storageClass: *text
              keystone: *free
              memcached: *free
              topologyRef: {type: object, required: [name], properties: {name: *text}}
              glance:
                type: object
                properties:
                  template: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [imageCache]}
              galera:
                type: object
                properties:
                  templates:
                    type: object
                    additionalProperties:
                      type: object
                      required: [storageClass]
                      properties: {storageClass: *text, replicas: {type: integer, default: 1}}
              barbican:
                type: object
                properties:
                  template:
                    type: object
                    required: [serviceAccount]
                    properties:
                      serviceAccount: *text
                      api: {type: object, required: [secret], properties: {secret: *text}}
                      claims:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items: {type: object, required: [name], properties: {name: *text}}
