apiVersion: example.com/v1
kind: Website
metadata:
  name: blog
spec:
  replicas: 2
