apiVersion: loki.grafana.com/v1
kind: AlertingRule
metadata: {name: forms}
spec:
  tenantID: shop
  groups:
  - name: forms
    interval: 1.5h
    rules:
    - alert: LineFilters
      expr: SUM by (a, count) (rate({a="b"}[1d] offset 1h |= "x" or "y" != ip("::1") |~ "{\"a\"")) > bool -1
      for: 0.5m
      annotations: {text: '{{ $labels.pod }} is at {{ $value | humanize | printf "%s }}" }}'}
    - alert: LabelFilters
      expr: topk(3, count_over_time(({a!=""} | json x="a.b", y | x >= 1.5s or (y < 2KiB, z=~"a"))[1m]))
      annotations: {text: '{{ if gt $value 1.5e3 }}a{{ else if (eq $value -1) }}b{{ else }}c{{ end }}'}
    - alert: Unwrapped
      expr: quantile_over_time(.99, {a=~".+"} | logfmt --strict | unwrap duration(t) | e="" [1m]) by (a)
      annotations: {text: '{{ range $k, $v := $labels }}{{ if eq $k "x" }}{{ break }}{{ end }}{{ $v }}{{ end }}'}
    - alert: Parsers
      expr: bytes_rate({a="b"} | pattern "<_> <ip>" | regexp `(?P<x>\d+)\Q(\E` | drop a, b="c" [1m])
      annotations: {text: '{{ define "t" }}{{ .arg0 }}{{ end }}{{ template "t" (args 1) }}'}
    - alert: Matching
      expr: label_replace(vector(1), "a", "$1", "b", "(.*)") / on (a) group_left (b) vector(2)
      labels: {text: '{{- .Labels.app -}} {{/* a note */}} {{ index $labels `a-b` }}'}
