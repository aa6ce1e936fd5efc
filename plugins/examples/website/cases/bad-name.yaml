about: A name that no Service can have is refused, by admission or else in status.
steps:
- name: with webhooks
  apply:
  - &dotted {apiVersion: example.com/v1, kind: Website, metadata: {name: my.blog}, spec: {}}
  expect:
    denied: metadata.name
- name: without
  apply: [*dotted]
  expect:
    outcome: {invalid: metadata.name}
    children: []
