{{- if .Values.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "iotoll.metadata" . | nindent 2 }}
  {{- include "iotoll.moreLabels" .Values.rules.labels }}
spec:
  {{- .Files.Get "files/alerts.yml" | required "files/alerts.yml is missing or empty" | nindent 2 }}
{{- end }}
