groups:
  - name: iotoll
    rules:
      - alert: IotollDown
        expr: up{job="iotoll"} == 0 or time() - iotoll_last_sample_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "iotoll on {{ or $labels.node $labels.instance }} does not answer, or has stopped sampling"
      - alert: IotollCostRose
        expr: iotoll_cost_shift_ratio > 1 and increase(iotoll_cost_shifts_total[6h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "CPU per I/O on {{ $labels.target }} rose {{ $value | printf \"%.1f\" }}-fold"
          description: "`iotoll history` on {{ or $labels.node $labels.instance }} says what changed."
      - alert: IotollIoIsExpensive
        # A pod's cost is also in its cgroups' series, so a cgroup is named only where no pod is.
        expr: >-
          sum by (job, instance, node, namespace, pod) (rate(iotoll_pod_io_cpu_seconds_total{namespace!=""}[15m]))
          / on (job, instance) group_left sum by (job, instance) (rate(iotoll_cpu_seconds_total[15m])) > 0.25
          or on (job, instance)
          sum by (job, instance, node, cgroup) (rate(iotoll_cgroup_io_cpu_seconds_total[15m]))
          / on (job, instance) group_left sum by (job, instance) (rate(iotoll_cpu_seconds_total[15m])) > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            The I/O of {{ or $labels.cgroup (print $labels.namespace "/" $labels.pod) }}
            takes {{ $value | humanizePercentage }} of {{ or $labels.node $labels.instance }}
          description: "The link opens these 15 minutes. `iotoll watch --since` there also shows their programs and files."
          link: >-
            http://{{ $labels.instance }}/watch?since=@{{ with query "time() - 900" }}{{ . | first | value | printf "%.0f" }}{{ end }}&until=@{{ with query "time()" }}{{ . | first | value | printf "%.0f" }}{{ end }}
      - alert: IotollFoundACause
        expr: iotoll_finding_cores{code!="hot_path"} > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.code }} in
            {{ if $labels.container }}{{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }}{{ else }}{{ $labels.cgroup }}{{ end }}
            takes {{ $value | printf "%.2f" }} cores of {{ or $labels.node $labels.instance }}
          description: "The daemon's page, or `sudo iotoll watch` there, has the evidence and the cure."
          link: >-
            http://{{ $labels.instance }}/watch?since=@{{ with query "time() - 900" }}{{ . | first | value | printf "%.0f" }}{{ end }}&until=@{{ with query "time()" }}{{ . | first | value | printf "%.0f" }}{{ end }}
      - alert: IotollDoesNotTrace
        expr: iotoll_tracing_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "iotoll on {{ or $labels.node $labels.instance }} cannot trace, and so has no cost for running I/O"
          description: "Its log says why. Grant it the capabilities, or set `trace = false`."
      - alert: IotollTraceLosesData
        expr: >-
          rate(iotoll_trace_lost_total{what=~"samples|updates"}[15m]) > 1
          or rate(iotoll_trace_lost_total{what="seconds"}[15m]) > 0.01
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The tracer on {{ or $labels.node $labels.instance }} keeps losing {{ $labels.what }}, so its costs may be off"
          description: "Its log says what was lost."
          link: >-
            http://{{ $labels.instance }}/watch?since=@{{ with query "time() - 900" }}{{ . | first | value | printf "%.0f" }}{{ end }}&until=@{{ with query "time()" }}{{ . | first | value | printf "%.0f" }}{{ end }}
      - alert: IotollProbesFail
        expr: >-
          sum by (instance, node, target) (increase(iotoll_probes_total{reason!~".*_busy"}[6h])) > 2
          unless sum by (instance, node, target) (increase(iotoll_probes_total{outcome="done"}[6h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Probes of {{ $labels.target }} on {{ or $labels.node $labels.instance }} fail; `iotoll history --probes` says why"
      - alert: IotollHistoryIsDown
        expr: iotoll_history_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "iotoll on {{ or $labels.node $labels.instance }} cannot write its history; its log says why"
      - alert: IotollReloadFailed
        expr: iotoll_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "iotoll on {{ or $labels.node $labels.instance }} refused its new configuration, and will not start with it"
