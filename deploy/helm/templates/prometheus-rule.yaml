{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "rules.yml" | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rocwatch
  labels:
    {{- include "rocwatch.labels" .Values.prometheusRule.labels | nindent 4 }}
spec:
  groups:
    {{- range required "The chart's rules.yml must be a link to deploy/prometheus/rules.yml." $rules.groups }}
    {{- if or $.Values.prometheusRule.relayAlerts (ne .name "rocwatch-alerts") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
