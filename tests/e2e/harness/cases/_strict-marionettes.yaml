apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: marionettes.test.example}
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Marionette, plural: marionettes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, properties: {phase: {type: string}}}
