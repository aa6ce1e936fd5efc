about: A Service that cannot be written keeps no image from the Deployment.
steps:
- name: create
  refuse: {Service/blog: {code: 403, message: over quota}}
  apply: [../samples/blog.yaml]
  expect:
    children: [Deployment/blog]
- name: another image
  patch: {Website/blog: {spec: {image: "nginx:next"}}}
  expect:
    objects:
      Deployment/blog: {spec: {template: {spec: {containers: [{image: "nginx:next"}]}}}}
