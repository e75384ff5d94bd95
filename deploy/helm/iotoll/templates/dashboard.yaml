{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "iotoll.metadata" . | nindent 2 }}
  {{- include "iotoll.moreLabels" .Values.dashboard.labels }}
data:
  iotoll.json: |
    {{- .Files.Get "files/grafana.json" | required "files/grafana.json is missing or empty" | nindent 4 }}
{{- end }}
