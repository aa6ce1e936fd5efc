about: The Service and the probe lead to the port that the server listens on.
include: [_licensed.yaml]
steps:
- name: the settings move the server
  apply: [_atlas.yaml]
  patch: {ElasticMapsServer/atlas: {spec: {config: {port: 9000}}}}
  expect:
    objects:
      Service/atlas-ems-http: {spec: {ports: [{port: 8080, targetPort: 9000}]}}
      Deployment/atlas-ems:
        spec: {template: {spec: {containers: [{ports: [{containerPort: 9000}], readinessProbe: {httpGet: {port: 9000}}}]}}}
- name: configRef wins, and a port of the user's needs no target
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: more}, stringData: {elastic-maps-server.yml: "port: 9100"}}]
  patch: {ElasticMapsServer/atlas: {spec: {configRef: {secretName: more}, http: {service: {spec: {ports: [{port: 443}]}}}}}}
  expect: {objects: {Service/atlas-ems-http: {spec: {ports: [{port: 443, targetPort: 9100}]}}}}
- name: without configRef the Pods stay, and so does the way to them
  delete: [Secret/more]
  expect: {unchanged: [Service/*, Deployment/*]}
- name: beside a proxy, a port leads to itself
  patch: {ElasticMapsServer/atlas: {spec: {configRef: null, podTemplate: {spec: {containers: [{name: proxy, image: proxy}]}}}}}
  expect: {objects: {Service/atlas-ems-http: {spec: {ports: [{port: 443, targetPort: 443}]}}}}
