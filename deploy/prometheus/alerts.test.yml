# promtool test rules alerts.test.yml: each alert is quiet on a healthy daemon, and fires on a sick one.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: RulestreamDown
    interval: 1m
    input_series:
      - series: 'up{job="rulestream", instance="a"}'
        values: 1 0 1 1 0x10
    alert_rule_test:
      - {eval_time: 3m, alertname: RulestreamDown, exp_alerts: []}
      - eval_time: 7m
        alertname: RulestreamDown
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: critical}
            exp_annotations:
              summary: The daemon does not answer. The last line of its log says why.

  - name: RulestreamInTrouble
    interval: 1m
    input_series:
      - series: 'rulestream_trouble{job="rulestream", instance="a", part="startup"}'
        values: 1x20
      - series: 'rulestream_trouble{job="rulestream", instance="a", part="disk"}'
        values: 0x5 1x10
    alert_rule_test:
      - {eval_time: 5m, alertname: RulestreamInTrouble, exp_alerts: []}
      - eval_time: 9m
        alertname: RulestreamInTrouble
        exp_alerts:
          - exp_labels: {job: rulestream, instance: a, severity: critical, part: disk}
            exp_annotations:
              summary: Trouble with disk. The log has the reason.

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
