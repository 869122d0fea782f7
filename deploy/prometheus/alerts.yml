groups:
  - name: rulestream
    rules:
      - alert: RulestreamDown
        # A daemon is known by its job, by its label in Kubernetes, or by having answered lately.
        expr: >
          up{job="rulestream"} == 0
          or up{app_kubernetes_io_name="rulestream"} == 0
          or (up == 0 and on (job, instance) last_over_time(rulestream_build_info[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer. The last line of its log says why.

      - alert: RulestreamMissing
        # Kubernetes takes away the target of a pod that cannot be scheduled, and then there is no `up` to be 0.
        expr: >
          group by (namespace, pod) (last_over_time(rulestream_build_info{pod!=""}[1h])) unless on (namespace, pod) up
          or absent(up{job="rulestream"} or up{app_kubernetes_io_name="rulestream"} or last_over_time(rulestream_build_info[1h]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no target for the daemon.

      - alert: RulestreamInTrouble
        # A standby has the trouble `startup` for as long as it waits. A start that hangs is RulestreamStalled.
        expr: rulestream_trouble{part!="startup"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Trouble with {{ $labels.part }}. The log has the reason."

      - alert: RulestreamStalled
        expr: time() - rulestream_progress_timestamp_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: Nothing has been stored for ten minutes, though messages may be waiting.

      - alert: RulestreamFallingBehind
        expr: >
          sum by (job, instance) (rulestream_lag_offsets) > 100000
          and sum by (job, instance) (deriv(rulestream_lag_offsets[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Messages come faster than they are learned. Add shards.

      - alert: RulestreamRulesStale
        expr: time() - rulestream_published_timestamp_seconds > 600 and rulestream_pending_records > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records are stored, but the rules are over ten minutes old. Raise the threshold.

      - alert: RulestreamRejecting
        expr: >
          sum by (job, instance) (rate(rulestream_rejected_total[10m]))
          > 0.01 * sum by (job, instance) (rate(rulestream_records_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over one message in a hundred is rejected. `rulestream rejects` shows why.

      - alert: RulestreamDroppingLate
        expr: rate(rulestream_late_records_total[10m]) > 0.01 * rate(rulestream_records_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over one record in a hundred is older than the window, and is dropped. Check their times.

      - alert: RulestreamSomeRejected
        expr: increase(rulestream_rejected_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Messages were rejected as {{ $labels.reason }}. `rulestream rejects` shows them."

      - alert: RulestreamSomeLate
        expr: increase(rulestream_late_records_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: Records were older than the window, and were dropped.

      - alert: RulestreamThresholdRaised
        expr: rulestream_threshold_raised == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The itemset limit keeps the threshold above the one asked for.
