apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "iotoll.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "iotoll.selector" . | nindent 6 }}
  updateStrategy:
    # The old pod must end first, since only one daemon can use a history.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "iotoll.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # Without it, the node's processes have no ids and its mounts no names.
      hostPID: true
      hostNetwork: {{ .Values.hostNetwork }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: iotoll
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - daemon
            - --listen={{ .Values.address }}:{{ .Values.port }}
            - --history-size={{ .Values.history.size }}
            {{- if .Values.servePrivate }}
            - --serve-private
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          securityContext:
            # Kubernetes grants added capabilities to no other user.
            runAsUser: 0
            readOnlyRootFilesystem: true
            # Kubernetes documents this as always true with SYS_ADMIN, and may refuse a pod that says otherwise.
            allowPrivilegeEscalation: {{ .Values.sysAdmin }}
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              # To load the programs, to sample and read kernel memory, and to see the addresses in /proc/kallsyms.
              add: [BPF, PERFMON, SYSLOG{{ if .Values.sysAdmin }}, SYS_ADMIN{{ end }}]
          resources: {{ toJson .Values.resources }}
          # An upgrade may have a history to migrate.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
          # A saturated node delays the samples, and a restart would lose the minutes that matter most.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          volumeMounts:
            - {name: history, mountPath: /var/lib/iotoll}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - name: history
          hostPath: {path: {{ quote .Values.history.hostPath }}, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # The names of these links say which pod a container belongs to. The logs that they lead to are not mounted.
        - name: container-names
          hostPath: {path: /var/log/containers, type: Directory}
