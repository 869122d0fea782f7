# promtool test rules alerts.test.yml: each alert is quiet on a healthy daemon, and fires on a sick one.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: RulestreamDown
    interval: 1m
    input_series:
      - series: 'up{job="rulestream", instance="a"}'
        values: 1 0 1 1 0x10
      - series: 'up{job="kubernetes-pods", instance="never-started", app_kubernetes_io_name="rulestream"}'
        values: _x4 0x10
      - series: 'up{job="anything", instance="b"}'
        values: 1x3 0x10
      - series: 'rulestream_build_info{job="anything", instance="b", version="1"}'
        values: 1x3 stale
      - series: 'up{job="kubernetes-pods", instance="not-ours"}'
        values: 0x14
    alert_rule_test:
      - {eval_time: 3m, alertname: RulestreamDown, exp_alerts: []}
      - eval_time: 7m
        alertname: RulestreamDown
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: critical}
            exp_annotations: &down
              summary: The daemon does not answer. The last line of its log says why.
          - exp_labels: {job: kubernetes-pods, instance: never-started, app_kubernetes_io_name: rulestream, severity: critical}
            exp_annotations: *down
          - exp_labels: {job: anything, instance: b, severity: critical}
            exp_annotations: *down

  - name: RulestreamMissing
    interval: 1m
    input_series:  # the pod comes back at another address, and then goes for good
      - series: 'up{job="kubernetes-pods", instance="a", namespace="shop", pod="p"}'
        values: 1x5 stale
      - series: 'rulestream_build_info{job="kubernetes-pods", instance="a", namespace="shop", pod="p"}'
        values: 1x5 stale
      - series: 'up{job="kubernetes-pods", instance="b", namespace="shop", pod="p"}'
        values: _x8 1x12 stale
      - series: 'rulestream_build_info{job="kubernetes-pods", instance="b", namespace="shop", pod="p"}'
        values: _x8 1x12 stale
    alert_rule_test:
      - {eval_time: 15m, alertname: RulestreamMissing, exp_alerts: []}
      - eval_time: 30m
        alertname: RulestreamMissing
        exp_alerts:
          - exp_labels: {namespace: shop, pod: p, severity: critical}
            exp_annotations: &missing
              summary: Prometheus has no target for the daemon.
      - eval_time: 90m
        alertname: RulestreamMissing
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *missing}

  - name: RulestreamInTrouble
    interval: 1m
    input_series:
      - series: 'rulestream_trouble{job="rulestream", instance="a", part="startup"}'
        values: 1x20
      - series: 'rulestream_trouble{job="rulestream", instance="a", part="disk"}'
        values: 0x5 1x10
      - {series: 'rulestream_trouble{part="partitions"}', values: 0x5 1x10}
      - {series: 'rulestream_trouble{part="late"}', values: 0x5 1x10}
      - {series: 'rulestream_trouble{part="rejects"}', values: 0x5 1x10}
      - {series: 'rulestream_trouble{part="fitting"}', values: 0x5 1x10}
      - {series: 'rulestream_trouble{part="stale"}', values: 0x5 1x10}
      - {series: 'rulestream_trouble{part="model"}', values: 0x5 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: RulestreamInTrouble, exp_alerts: []}
      - eval_time: 9m
        alertname: RulestreamInTrouble
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: critical, part: disk}
            exp_annotations:
              summary: Trouble with disk. The log has the reason.
          - exp_labels: {severity: critical, part: partitions}
            exp_annotations: {summary: Trouble with partitions. The log has the reason.}
          - exp_labels: {severity: critical, part: late}
            exp_annotations: {summary: Trouble with late. The log has the reason.}
          - exp_labels: {severity: critical, part: rejects}
            exp_annotations: {summary: Trouble with rejects. The log has the reason.}
          - exp_labels: {severity: critical, part: fitting}
            exp_annotations: {summary: Trouble with fitting. The log has the reason.}
          - exp_labels: {severity: critical, part: stale}
            exp_annotations: {summary: Trouble with stale. The log has the reason.}
          - exp_labels: {severity: critical, part: model}
            exp_annotations: {summary: Trouble with model. The log has the reason.}

  - name: RulestreamStalled
    interval: 1m
    input_series:
      - series: 'rulestream_progress_timestamp_seconds{job="rulestream", instance="a"}'
        values: 0+60x20 1200x20
    alert_rule_test:
      - {eval_time: 25m, alertname: RulestreamStalled, exp_alerts: []}
      - eval_time: 32m
        alertname: RulestreamStalled
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: critical}
            exp_annotations:
              summary: Nothing has been stored for ten minutes, though messages may be waiting.

  - name: RulestreamFallingBehind
    interval: 1m
    input_series:
      - series: 'rulestream_lag_offsets{job="rulestream", instance="a", topic="t", partition="0"}'
        values: 900000-20000x30 300000+20000x40
    alert_rule_test:
      - {eval_time: 30m, alertname: RulestreamFallingBehind, exp_alerts: []}
      - eval_time: 60m
        alertname: RulestreamFallingBehind
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: warning}
            exp_annotations:
              summary: Messages come faster than they are learned. Add shards.

  - name: RulestreamRulesStale
    interval: 1m
    input_series:
      - series: 'rulestream_published_timestamp_seconds{job="rulestream", instance="a"}'
        values: 0x60
      - series: 'rulestream_pending_records{job="rulestream", instance="a"}'
        values: 0x30 5x30
    alert_rule_test:
      - {eval_time: 30m, alertname: RulestreamRulesStale, exp_alerts: []}
      - eval_time: 40m
        alertname: RulestreamRulesStale
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: warning}
            exp_annotations:
              summary: Records are stored, but the rules are over ten minutes old. Raise the threshold.

  - name: RulestreamRejecting
    interval: 1m
    input_series:
      - series: 'rulestream_records_total{job="rulestream", instance="a"}'
        values: 0+1000x70
      - series: 'rulestream_rejected_total{job="rulestream", instance="a", reason="not_json"}'
        values: 0+5x30 200+50x40
    alert_rule_test:
      - {eval_time: 30m, alertname: RulestreamRejecting, exp_alerts: []}
      - eval_time: 60m
        alertname: RulestreamRejecting
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: warning}
            exp_annotations:
              summary: Over one message in a hundred is rejected. `rulestream rejects` shows why.

  - name: RulestreamDroppingLate
    interval: 1m
    input_series:
      - series: 'rulestream_records_total{job="rulestream", instance="a"}'
        values: 0+1000x70
      - series: 'rulestream_late_records_total{job="rulestream", instance="a"}'
        values: 0+5x30 200+50x40
    alert_rule_test:
      - {eval_time: 30m, alertname: RulestreamDroppingLate, exp_alerts: []}
      - eval_time: 60m
        alertname: RulestreamDroppingLate
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: warning}
            exp_annotations:
              summary: Over one record in a hundred is older than the window, and is dropped. Check their times.

  - name: RulestreamSomeRejected
    interval: 1m
    input_series:
      - series: 'rulestream_rejected_total{job="rulestream", instance="a", reason="bad_time"}'
        values: 70x20 71x30
    alert_rule_test:
      - {eval_time: 20m, alertname: RulestreamSomeRejected, exp_alerts: []}
      - eval_time: 21m
        alertname: RulestreamSomeRejected
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, reason: bad_time, severity: info}
            exp_annotations:
              summary: Messages were rejected as bad_time. `rulestream rejects` shows them.
      - {eval_time: 40m, alertname: RulestreamSomeRejected, exp_alerts: []}

  - name: RulestreamSomeLate
    interval: 1m
    input_series:
      - series: 'rulestream_late_records_total{job="rulestream", instance="a"}'
        values: 70x20 71x30
    alert_rule_test:
      - {eval_time: 20m, alertname: RulestreamSomeLate, exp_alerts: []}
      - eval_time: 21m
        alertname: RulestreamSomeLate
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: info}
            exp_annotations:
              summary: Records were older than the window, and were dropped.
      - {eval_time: 40m, alertname: RulestreamSomeLate, exp_alerts: []}

  - name: RulestreamThresholdRaised
    interval: 1m
    input_series:
      - series: 'rulestream_threshold_raised{job="rulestream", instance="a"}'
        values: 1x10 0 1x40
    alert_rule_test:
      - {eval_time: 35m, alertname: RulestreamThresholdRaised, exp_alerts: []}
      - eval_time: 45m
        alertname: RulestreamThresholdRaised
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: warning}
            exp_annotations:
              summary: The itemset limit keeps the threshold above the one asked for.

  - name: A waiting standby
    interval: 1m
    input_series:
      - {series: 'up{job="rulestream", instance="a"}', values: 1x120}
      - {series: 'rulestream_build_info{job="rulestream", instance="a", version="1"}', values: 1x120}
      - {series: 'rulestream_standby{job="rulestream", instance="a"}', values: 1x120}
      - {series: 'rulestream_trouble{job="rulestream", instance="a", part="startup"}', values: 1x120}
      - {series: 'rulestream_trouble{job="rulestream", instance="a", part="kafka"}', values: 0x120}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[2h])", eval_time: 2h, exp_samples: []}
