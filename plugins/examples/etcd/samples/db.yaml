apiVersion: etcd.example.com/v1
kind: EtcdCluster
metadata:
  name: db
spec:
  replicas: 3
  image: example.com/etcd:3.4.16
  storage:
    size: 1Gi
    className: standard
