# Each differs from what a real server has, though it looks like another spelling of it.
name: a version
about: 'data.version: expected "1.10", found "1.1"'
given: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {version: "1.1"}}]
steps:
- expect: {objects: {ConfigMap/c: {data: {version: "1.10"}}}}
---
name: a quantity in a text
about: 'expected "1024Mi", found "1Gi"'
given: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {file: "limits: {memory: 1Gi}"}}]
steps:
- expect: {objects: {ConfigMap/c: {data: {file: {$yaml: {limits: {memory: 1024Mi}}}}}}}
