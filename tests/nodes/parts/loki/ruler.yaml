apiVersion: loki.grafana.com/v1
kind: RulerConfig
metadata: {name: logs}
spec:
  evaluationInterval: 1d
  pollInterval: 0.1m
  alertmanager:
    endpoints: ["http://127.0.0.1:9093"]
    externalLabels: {key: "${AWS_ACCESS_KEY_SECRET}"}
    notificationQueue: {forOutageTolerance: 1w}
    client: {basicAuth: {username: ruler, password: "open: $esame"}}
  overrides:
    shop:
      alertmanager:
        endpoints: ["http://127.0.0.1:9093"]
        externalLabels: {team: $shop}
        notificationQueue: {timeout: 1d}
        client: {headerAuth: {type: Bearer, credentials: opensesame}}
