apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata: {name: atlas}
spec: {version: 9.1.3, count: 1}
