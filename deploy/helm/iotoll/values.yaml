image:
  # The name that packaging/build-image gives. Change it if you push the image to a registry.
  repository: localhost/iotoll
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Adds the capability SYS_ADMIN. Tracing needs it where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu.
sysAdmin: false

# The page and the metrics have no authentication. Use "[::]" in a cluster with only IPv6.
address: 0.0.0.0
port: 9847
# Serves them on the node's address instead of the pod's, so that links stay valid when the pod is replaced.
hostNetwork: false
# Also serves the names of programs and files. `kubectl exec` shows them in any case.
servePrivate: false

history:
  # A directory on each node. Uninstalling the chart leaves it there.
  hostPath: /var/lib/iotoll-pod
  size: 64M

# More flags for `iotoll daemon`.
extraArgs: []

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {cpu: 500m, memory: 256Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}
# For example, seLinuxOptions.
podSecurityContext: {}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects by.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
rules:
  enabled: false
  labels: {}

# A ConfigMap with the dashboard, for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
