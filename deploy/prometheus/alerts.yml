groups:
  - name: fraudscore-delivery
    rules:
      - alert: FraudscoreNoWorkerReady
        expr: absent(fraudscore_ready == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready. If one is running, its /readyz gives the reason.

      - alert: FraudscoreWorkerStalled
        expr: fraudscore_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is making no progress. Its log gives the cause."

      - alert: FraudscoreInputBlocked
        expr: fraudscore_input_blocked == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Events wait behind a producer's open transaction. The log of {{ $labels.instance }} says where.

      - alert: FraudscoreNothingScored
        expr: fraudscore_dead_lettering == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} dead-letters nearly every event. Its /readyz gives the reason."

      - alert: FraudscoreLagGrowing
        expr: >-
          sum by (job) (fraudscore_lag_events) > 10000
          and sum by (job) (fraudscore_lag_events) >= sum by (job) (fraudscore_lag_events offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events are waiting, and the workers aren't catching up.

      - alert: FraudscoreSlowVerdicts
        expr: histogram_quantile(0.99, sum by (job, le) (rate(fraudscore_latency_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of verdicts come over a second after their event.

      - alert: FraudscoreDeadLetters
        expr: >-
          sum by (job) (rate(fraudscore_events_total{outcome="dead_letter"}[5m]))
          / sum by (job) (rate(fraudscore_events_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of events can't be scored. See the dead letters by reason.

      - alert: FraudscoreTransactionsFailing
        expr: increase(fraudscore_aborted_transactions_total[10m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps having to write its batches again."

      # A worker meets the gap as it starts, often before its first scrape, where increase() would miss it.
      - alert: FraudscoreEventsExpiredUnscored
        expr: >-
          fraudscore_skipped_offsets_total > 0
          unless fraudscore_skipped_offsets_total == fraudscore_skipped_offsets_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before they were scored. The log of {{ $labels.instance }} has the range.

  - name: fraudscore-model
    rules:
      - alert: FraudscoreAmountUnitSuspect
        expr: max by (job) (fraudscore_amount_unit_suspect) == 1
        labels: {severity: critical}
        annotations:
          summary: Amounts are about a hundred times off those in training. Check their unit.

      - alert: FraudscoreModelRefused
        expr: max by (job) (fraudscore_model_refused) == 1
        labels: {severity: warning}
        annotations:
          summary: The registry's current model was refused or can't be read, and an earlier one is still scoring.

      - alert: FraudscoreModelOld
        expr: max by (job) (fraudscore_model_age_seconds) > 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The live model is over two weeks old. Check the retraining job.

      - alert: FraudscoreKnownFraudOld
        expr: max by (job) (fraudscore_known_fraud_age_seconds) > 2 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The tables of known fraud are over two days old. Check the refresh job and its data.

      # Each worker reads every partition for its entities, so each counts the same late events.
      - alert: FraudscoreLateEvents
        expr: >
          max by (job) (rate(fraudscore_late_events_total[15m]))
          > 0.01 * sum by (job) (rate(fraudscore_events_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of events come too late for their entities' counts. Check the producers' clocks.

      - alert: FraudscoreListsUnreadable
        expr: max by (job) (fraudscore_lists_unreadable) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A worker can't read a change to a list, so a block may not apply. Its log says why.

      - alert: FraudscoreScoreDrift
        expr: avg by (job) (fraudscore_score_drift) > 0.25
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Scores are no longer spread as they were in training.

      - alert: FraudscoreFeatureDrift
        expr: avg by (job, feature) (fraudscore_feature_drift) > 0.25
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} is no longer spread as it was in training."
