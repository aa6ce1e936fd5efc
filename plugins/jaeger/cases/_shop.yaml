apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, annotations: {sidecar.jaegertracing.io/inject: "true"}}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: web, image: "shop:1"}]}
