# Example Prometheus alert rules for Saltern. monitoring.md explains the metrics.
# Figures from the database are the same on every replica, so the rules take the max.
groups:
  - name: saltern
    rules:
      - alert: SalternDown
        expr: absent(up{job="saltern"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Saltern process can be scraped.

      - alert: SalternDatabaseAway
        expr: saltern_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its database."

      - alert: SalternRequestsFailing
        expr: |
          sum(rate(saltern_http_request_duration_seconds_count{status="500"}[10m]))
            / sum(rate(saltern_http_request_duration_seconds_count[10m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 2% of requests end in an internal error. See the server log.

      - alert: SalternPollerStale
        expr: |
          time() - max by (master, poller) (saltern_poller_last_success_timestamp_seconds)
            > 3 * max by (master, poller) (saltern_poller_interval_seconds) + 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.poller }} poller of {{ $labels.master }} is not succeeding. See Settings > Pollers."

      - alert: SalternSaltRequestsFailing
        expr: |
          sum by (master) (rate(saltern_salt_requests_total{outcome!="ok"}[10m]))
            / sum by (master) (rate(saltern_salt_requests_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the requests to {{ $labels.master }} fail. Run saltern doctor."

      - alert: SalternTasksDelayed
        expr: max(saltern_task_delay_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Background work has been due for over two minutes.

      - alert: SalternNotificationsStuck
        expr: max(saltern_notification_delay_seconds) > 1800 or max(saltern_notifications_failed) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications are not arriving. See Settings > Notifications.

      - alert: SalternFeedStale
        expr: time() - max by (feed) (saltern_feed_current_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.feed }} feed has not been current for two days, and cannot be gone by after three. See Settings > Feeds."

      - alert: SalternFeedFailing
        expr: max by (feed) (saltern_feed_failing) > 0 or max by (feed) (saltern_feed_unreadable_records) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.feed }} feed cannot be fetched, or has records that cannot be read. See Settings > Feeds."

      - alert: SalternRolloutPaused
        expr: max(saltern_rollouts{status="paused"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A rollout is paused, and waits for a person.

      - alert: SalternMinionsUnsettled
        expr: max(saltern_rollout_minions_unsettled) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Minions that a rollout left unknown, unhealthy or drained: {{ $value }}."

      - alert: SalternMinionsOverdue
        expr: max(saltern_compliance_minions{state="overdue"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Minions past a patch deadline: {{ $value }}."

      - alert: SalternMinionsUnknown
        expr: max(saltern_compliance_minions{state="unknown"}) / sum(max by (state) (saltern_compliance_minions)) > 0.1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The patch state of over a tenth of the fleet is unknown.

      - alert: SalternMinionsExploited
        expr: max(saltern_vulnerable_minions_exploited) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Minions with a vulnerability that is known to be exploited: {{ $value }}."
