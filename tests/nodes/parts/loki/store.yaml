apiVersion: v1
kind: Secret
metadata: {name: store}
stringData:
  endpoint: http://store.NAMESPACE.svc:8333
  bucketnames: loki
  access_key_id: loki
  access_key_secret: for-this-test-only
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec:
  selector: {app: store}
  ports: [{name: s3, port: 8333}, {name: filer, port: 8888}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: store}
spec:
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: weed
        image: IMAGE
        command: [/usr/bin/weed, server, -s3, -dir=/tmp, -master.telemetry=false, -master.volumeSizeLimitMB=64, -volume.max=32]
        env:
        - name: AWS_ACCESS_KEY_ID
          valueFrom: {secretKeyRef: {name: store, key: access_key_id}}
        - name: AWS_SECRET_ACCESS_KEY
          valueFrom: {secretKeyRef: {name: store, key: access_key_secret}}
        readinessProbe:
          tcpSocket: {port: 8333}
          periodSeconds: 2
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts: [{name: data, mountPath: /tmp}]
      volumes: [{name: data, emptyDir: {}}]
