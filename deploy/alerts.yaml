# Example Prometheus rules for `tierwork metrics --port N`. See docs/how-to/monitoring.md.
# Every exporter reports the whole fleet, so the rules take the max over exporters, never the sum.
groups:
  - name: tierwork
    rules:
      - alert: TierworkMetricsMissing
        expr: absent(tierwork_database_up)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing exports Tierwork's metrics, so no other rule can fire.

      - alert: TierworkDatabaseAway
        expr: max(tierwork_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The database does not answer. All jobs stand still until it does.

      - alert: TierworkQueueHasNoWorker
        expr: max by (queue) (tierwork_work{state="queued"}) > 0 and max by (queue) (tierwork_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Work waits on {{ $labels.queue }}, which has no worker. Start one."

      - alert: TierworkTicketsWait
        expr: max by (repo) (tierwork_forge_up) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The tickets of {{ $labels.repo }} wait for its forge or its credentials. `tierwork doctor` says why."

      - alert: TierworkQueueIsSlow
        expr: max by (queue) (tierwork_oldest_wait_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work has waited {{ $value | humanizeDuration }} on {{ $labels.queue }}. Add slots, or check the broker."

      - alert: TierworkLeasesAreLost
        expr: max(delta(tierwork_lost_leases[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers die or fail while they hold work. Check their memory and their logs.

      - alert: TierworkMostAttemptsAreRejected
        expr: |
          max by (tier) (delta(tierwork_attempts{outcome="rejected"}[1h])) > 10
          and max by (tier) (delta(tierwork_attempts{outcome="rejected"}[1h]))
            > 2 * max by (tier) (delta(tierwork_attempts{outcome="accepted"}[1h]) >= 0)
        labels: {severity: warning}
        annotations:
          summary: "Two in three attempts on {{ $labels.tier }} are rejected. Look for a broken check."

      - alert: TierworkDailyBudgetIsShort
        expr: max(tierwork_cost_today_usd) > 0.8 * max(tierwork_daily_budget_usd)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Four fifths of daily_budget_usd are spent. At the limit, jobs wait until midnight UTC.
