# This server waits for an enterprise licence, and none is shipped: until you add yours, it gets a
# status and a Warning Event but no Pods. See docs/plugins/maps.md.
apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata:
  name: atlas
spec:
  version: 9.1.3
  count: 1
  config:
    logging.level: info
