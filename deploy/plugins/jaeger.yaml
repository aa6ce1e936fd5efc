# The Jaeger resource of jaeger-operator 1.65, and agents for Deployments.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: jaeger
spec:
  # Keys: identity, images, oauthProxyImageStream, proxy, documentationUrl and clusterDomain.
  # `pintle take-over jaeger` carries those of jaeger-operator over.
  config: {}
