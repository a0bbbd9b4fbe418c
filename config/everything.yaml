# yaml-language-server: $schema=rocwatch.schema.json
# Every key, with example values. docs/config.md gives the defaults.
include: [teams/*.yaml]  # more monitors and receivers
store: ${STORE_URL}  # with a PostgreSQL store, a second instance can take over
listen: 0.0.0.0:9762
external_url: https://ml.example.com/rocwatch
token: ${ROCWATCH_TOKEN}  # or ${file:/run/secrets/token}
operator_token: ${ROCWATCH_OPERATOR_TOKEN}  # allows silences and notes over HTTP
public: false
heartbeat_url: ${HEARTBEAT_URL}
retention: {snapshots: 104w, notifications: 90d}

# A top-level key that starts with x- only holds anchors.
x-warehouse: &warehouse
  url: ${PREDICTIONS_URL}
  timezone: UTC
  timeout: 10m
  probe_every: 15m
  memory_limit: 2GB

monitors:
  - name: complaints
    tags: {team: support, tier: 1}
    runbook_url: https://wiki.example.com/complaints#paged
    source: {<<: *warehouse, table: ml.complaint_scores}
    columns:
      time: created_at
      score: score
      label: outcome
      id: ticket_id
      weight: sample_weight
      version: model_version
      challengers: [score_next]
      features: [amount, country, app_version]
    slice_by: [segment, channel, region]
    crosses: [[segment, channel]]
    window: {period: week, starts: monday, timezone: Europe/Berlin, history: 52}
    labels:
      delay: 2d
      revise_for: 28d
      missing: pending
      positive: [complaint, escalated]
      negative: resolved
      min_coverage: 0.8
    measures:
      threshold: 0.6
      costs: {false_positive: 4, false_negative: 150}
      recommend: {beta: 2, recall: 0.8, precision: 0.3, fpr: 0.01, advise: cost}
      top_k: [100, 500]
      daily_capacity: 50
      missed_cases: 20
      calibration: on
      at_prevalence: 0.02
      max_fpr: 0.05
      score_drift: on
      estimate: on
    baseline: {from: 2026-01-05, to: 2026-03-29}
    bounds:
      roc_auc: {min: 0.70, max_drop: 0.03}
      pr_auc: {max_relative_drop: 0.2}
      prevalence: {max_relative_change: 0.5}
      recall: learnt
      fpr: {max: 0.1, max_rise: 0.02}
      brier: {max_relative_rise: 0.25}
      precision_at_k:100: {min: 0.2}
      volume: {min: 10000}
      missing_slice: off
    overrides:
      - slice: {channel: chat}
        threshold: 0.7
        bounds:
          roc_auc: {min: 0.65}
      - slice: {segment: null}  # rows whose segment is NULL
        bounds: {prevalence: off}
    expect:
      - {from: 2026-11-23, to: 2026-12-27, metrics: [prevalence, volume], reason: holidays}
    alerting: {false_alarm_rate: 0.01, confirm: true, min_positives: 10, severity: critical}

  - name: ticket-routing  # multiclass: a score column for each value of the label
    source: {<<: *warehouse, table: ml.routing_scores}
    columns:
      time: routed_at
      score: {billing: p_billing, delivery: p_delivery, other: p_other}
      label: team
    baseline: {file: validation.parquet}
    overrides:
      - slice: {class: other}
        bounds: {roc_auc: off}

  - name: clicks  # too many rows to pull, so the database counts them
    source:
      <<: *warehouse
      query: SELECT shown_at, p_click, clicked FROM ads.impressions WHERE NOT is_bot
      mode: pushdown
    columns: {time: shown_at, score: p_click, label: clicked}
    window: {period: day}
    baseline: {rolling: 28}

  - name: churn
    source:
      path: s3://lake/churn_scores
      s3:
        endpoint: https://storage.example.com
        region: eu-west-1
        access_key: ${LAKE_ACCESS_KEY}
        secret_key: ${LAKE_SECRET_KEY}
        session_token: ${LAKE_SESSION_TOKEN}
    columns: {time: scored_on, score: p_churn, label: churned}
    window: {period: month, history: 24}
    baseline: {first: 6}

receivers:
  - name: oncall
    type: pagerduty
    routing_key: ${PAGERDUTY_ROUTING_KEY}
    match: {monitor: complaints, severity: critical}
  - name: chat-team
    type: slack  # or teams
    url: ${SLACK_WEBHOOK_URL}
    match: {tags: {team: support}, metric: [roc_auc, recall], slice: {channel: chat}}
    remind_every: 7d
  - name: alertmanager
    type: alertmanager
    url: ["http://alertmanager-0:9093", "http://alertmanager-1:9093"]
  - name: serving
    type: webhook
    url: ${SERVING_WEBHOOK_URL}
    headers: {Authorization: "Bearer ${SERVING_TOKEN}"}
    secret: ${SERVING_SIGNING_SECRET}
    advice: true
    timeout: 15s
