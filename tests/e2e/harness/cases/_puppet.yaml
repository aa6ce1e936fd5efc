apiVersion: test.example/v1
kind: Puppet
metadata: {name: p}
spec:
  steps:
  - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "1"}}
  - event: made it
