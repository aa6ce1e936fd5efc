about: Runs a server behind a Service, and is ready once its Pods are.
steps:
- name: create
  apply: [../samples/blog.yaml]
  expect:
    outcome: complete
    children: [Deployment/blog, Service/blog]
    objects:
      Deployment/blog: {spec: {replicas: 2}}
      Service/blog: {spec: {ports: [{port: 80, targetPort: http}]}}
      Website/blog: {status: {conditions: [{type: Ready, status: "False", reason: RollingOut}]}}
- name: it comes up
  ready: [Deployment/blog]
  expect:
    objects:
      Website/blog: {status: {conditions: [{type: Ready, status: "True"}]}}
- name: scale out
  patch: {Website/blog: {spec: {replicas: 3}}}
  expect:
    unchanged: [Service/blog]
    objects:
      Deployment/blog: {spec: {replicas: 3}}
      Website/blog: {status: {conditions: [{type: Ready, status: "False"}]}}
