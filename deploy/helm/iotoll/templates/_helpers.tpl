{{- define "iotoll.name" -}}
{{ contains "iotoll" .Release.Name | ternary .Release.Name (printf "%s-iotoll" .Release.Name) }}
{{- end }}

{{- define "iotoll.selector" -}}
app.kubernetes.io/name: iotoll
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "iotoll.metadata" -}}
name: {{ include "iotoll.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "iotoll.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* A label's value must be a string, whatever --set made of it. */}}
{{- define "iotoll.moreLabels" -}}
{{- range $name, $value := . }}
    {{ $name }}: {{ $value | quote }}
{{- end }}
{{- end }}
