groups:
  - name: rulestream
    rules:
      - alert: RulestreamDown
        expr: up{job="rulestream"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer. The last line of its log says why.

      - alert: RulestreamInTrouble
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

      - alert: RulestreamThresholdRaised
        expr: rulestream_threshold_raised == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The itemset limit keeps the threshold above the one asked for.
