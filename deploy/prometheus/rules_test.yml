# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]

tests:
  - name: two instances give one drift alert, which outlasts an outage and ends on recovery
    interval: 1m
    input_series:
      - series: rocwatch_alert_firing{job="rocwatch", instance="a", monitor="m", level="channel", channel="app", metric="roc_auc", severity="critical"}
        values: 1x4 stale _x19 1x4 stale
      - series: rocwatch_alert_firing{job="rocwatch", instance="b", monitor="m", level="channel", channel="app", metric="roc_auc", severity="critical"}
        values: 1x40
      - series: rocwatch_store_up{job="rocwatch", instance="a"}
        values: 1x4 stale _x19 1x15
      # This instance has lost the store, and goes on serving its last values.
      - series: rocwatch_store_up{job="rocwatch", instance="b"}
        values: 1x4 0x35
    alert_rule_test:
      - eval_time: 2m
        alertname: RocwatchDrift
        exp_alerts: &drift
          - exp_labels: {job: rocwatch, monitor: m, level: channel, channel: app, metric: roc_auc, severity: critical}
            exp_annotations:
              summary: "m: roc_auc has passed its bound (channel)"
              description: The labels name the slice. `rocwatch alerts` gives the evidence and the cause.
      - {eval_time: 2m, alertname: RocwatchData, exp_alerts: []}
      - {eval_time: 20m, alertname: RocwatchDrift, exp_alerts: *drift}
      - {eval_time: 27m, alertname: RocwatchDrift, exp_alerts: *drift}
      - {eval_time: 31m, alertname: RocwatchDrift, exp_alerts: []}

  - name: alerts outlast an outage although the daemon of another namespace is well
    interval: 1m
    input_series:
      - series: rocwatch_alert_firing{job="rocwatch", namespace="x", instance="a", metric="roc_auc"}
        values: 1x4 stale
      - series: rocwatch_alert_firing{job="rocwatch", namespace="x", instance="a", metric="volume"}
        values: 1x4 stale
      - {series: 'rocwatch_store_up{job="rocwatch", namespace="x", instance="a"}', values: 1x4 stale}
      - {series: 'rocwatch_store_up{job="rocwatch", namespace="y", instance="b"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{namespace="x"})', eval_time: 15m, exp_samples: [{labels: '{}', value: 2}]}

  - name: a data alert fires once its silence ends
    interval: 1m
    input_series:
      - series: rocwatch_alert_firing{job="rocwatch", instance="a", monitor="m", level="overall", metric="volume", severity="warning"}
        values: 1x9
      - series: rocwatch_alert_silenced{job="rocwatch", instance="a", monitor="m", level="overall", metric="volume", severity="warning"}
        values: 1x4 0x4
      - {series: 'rocwatch_store_up{job="rocwatch", instance="a"}', values: 1x9}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing", alertname!="RocwatchDown"})', eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="RocwatchData"}', value: 1}]}

  - name: a daemon is down only when no instance answers
    interval: 1m
    input_series:
      - {series: 'up{job="rocwatch", instance="a"}', values: 0x30}
      - {series: 'up{job="rocwatch", instance="b"}', values: 1x9 0x20}
    promql_expr_test:
      - {expr: &all 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 12m, exp_samples: []}
      - {expr: *all, eval_time: 16m, exp_samples: &down [{labels: '{alertname="RocwatchDown"}', value: 1}]}

  - name: a daemon that is not scraped at all is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x9}
    promql_expr_test:
      - {expr: *all, eval_time: 6m, exp_samples: *down}

  - name: a healthy daemon stays quiet through passing faults
    interval: 1m
    input_series:
      - {series: 'up{job="rocwatch"}', values: 1x9 0x2 1x500}
      - {series: 'rocwatch_store_up{job="rocwatch"}', values: 1x19 0x2 1x500}
      - {series: 'rocwatch_store_errors_total{job="rocwatch"}', values: 0x19 1 2 3x500}
      - {series: 'rocwatch_leader{job="rocwatch"}', values: 1x19 0x2 1x500}
      - {series: 'rocwatch_config_ok{job="rocwatch"}', values: 1x19 0x2 1x500}
      - {series: 'rocwatch_last_tick_timestamp_seconds{job="rocwatch"}', values: 0+60x500}
      - {series: 'rocwatch_busy_since_timestamp_seconds{job="rocwatch", monitor="m"}', values: 0x60}
      - {series: 'rocwatch_consecutive_failures{job="rocwatch", monitor="m"}', values: 1x9 0x500}
      - {series: 'rocwatch_next_due_timestamp_seconds{job="rocwatch", monitor="m"}', values: 0x60 604800x500}
      - {series: 'rocwatch_outbox_depth{job="rocwatch", receiver="r"}', values: 1x9 0x500}
      - {series: 'rocwatch_outbox_refused{job="rocwatch", receiver="r"}', values: 0x500}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[8h])', eval_time: 8h, exp_samples: []}

  - name: each lasting fault fires its rule
    interval: 1m
    input_series:
      - {series: 'rocwatch_store_up{job="no-store"}', values: 0x500}
      - {series: 'rocwatch_leader{job="no-store"}', values: 0x500}
      - {series: 'rocwatch_store_errors_total{job="full-disk"}', values: 0+1x500}
      - {series: 'rocwatch_leader{job="full-disk"}', values: 1x500}
      - {series: 'rocwatch_last_tick_timestamp_seconds{job="full-disk"}', values: 0x500}
      - {series: 'rocwatch_leader{job="rocwatch"}', values: 1x500}
      - {series: 'rocwatch_config_ok{job="rocwatch"}', values: 0x500}
      - {series: 'rocwatch_last_tick_timestamp_seconds{job="rocwatch"}', values: 0x500}
      - {series: 'rocwatch_busy_since_timestamp_seconds{job="rocwatch", monitor="m"}', values: 0x500}
      - {series: 'rocwatch_consecutive_failures{job="rocwatch", monitor="m"}', values: 1+1x500}
      - {series: 'rocwatch_next_due_timestamp_seconds{job="rocwatch", monitor="m"}', values: 0x500}
      - {series: 'rocwatch_outbox_depth{job="rocwatch", receiver="r"}', values: 1x500}
      - {series: 'rocwatch_outbox_refused{job="rocwatch", receiver="r"}', values: 1x500}
    promql_expr_test:
      - expr: *firing
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="RocwatchStoreDown"}', value: 1}
          - {labels: '{alertname="RocwatchStoreErrors"}', value: 1}
          - {labels: '{alertname="RocwatchNoLeader"}', value: 1}
          - {labels: '{alertname="RocwatchStuck"}', value: 1}
          - {labels: '{alertname="RocwatchPassHung"}', value: 1}
          - {labels: '{alertname="RocwatchMonitorFailing"}', value: 1}
          - {labels: '{alertname="RocwatchWindowOverdue"}', value: 1}
          - {labels: '{alertname="RocwatchDeliveryStuck"}', value: 1}
          - {labels: '{alertname="RocwatchDeliveryRefused"}', value: 1}
          - {labels: '{alertname="RocwatchConfigRefused"}', value: 1}
