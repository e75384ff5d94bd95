{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "iotoll.metadata" . | nindent 2 }}
  {{- include "iotoll.moreLabels" .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      {{- include "iotoll.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      # In iotoll's metrics, namespace, pod and container name who does the I/O, and never the daemon's own pod.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: namespace|pod|container}
        - {action: replace, targetLabel: job, replacement: iotoll}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # The dashboard's links reach the pod by this path through `kubectl proxy`.
        - action: replace
          targetLabel: proxy_path
          sourceLabels: [__meta_kubernetes_pod_name]
          replacement: api/v1/namespaces/{{ .Release.Namespace }}/pods/${1}:{{ .Values.port }}/proxy
{{- end }}
