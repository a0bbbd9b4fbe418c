{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: rocwatch
  labels: {app.kubernetes.io/name: rocwatch}
data:
  {{- dict "rocwatch.yaml" (include "rocwatch.config" .) | toYaml | nindent 2 }}
{{- else if .Values.config }}
  {{- fail "Set config or existingConfigMap, not both." }}
{{- end }}
