# yaml-language-server: $schema=rocwatch.schema.json
# A fraud model whose chargebacks arrive weeks later, in a second table.
monitors:
  - name: card-fraud
    source:
      url: ${PAYMENTS_URL}
      # rocwatch adds each window's time filter. EXISTS keeps one row for a payment that has
      # two chargebacks, where a join would count it twice.
      query: |
        SELECT p.payment_id, p.scored_at, p.fraud_score, p.model_version, p.segment, p.channel,
               CASE WHEN EXISTS (SELECT 1 FROM chargebacks c WHERE c.payment_id = p.payment_id)
                    THEN 1 END AS charged_back
        FROM payments p
    columns:
      time: scored_at
      score: fraud_score
      label: charged_back
      id: payment_id
      version: model_version  # judges each version apart; a good one becomes the baseline
    slice_by: [segment, channel]
    labels:
      missing: negative  # no chargeback means no fraud...
      delay: 30d         # ...once nearly all of them have had time to arrive
      revise_for: 60d    # read each week again for the stragglers
    measures:
      threshold: 0.8      # payments at or above this are held
      daily_capacity: 50  # reviews a day
    bounds:  # PR-AUC and prevalence keep their learnt bounds
      roc_auc: {min: 0.75, max_drop: 0.03}
      recall: {max_drop: 0.1}

receivers:
  - name: fraud-team
    type: slack
    url: ${SLACK_WEBHOOK_URL}
