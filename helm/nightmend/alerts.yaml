# Each has an entry in docs/monitoring.md. `max` keeps a figure single while schedulers hand over.
groups:
  - name: nightmend
    rules:
      - alert: NightmendNightMissed
        # With no scheduler left to say when the night is, the last word counts.
        expr: |
          time() - (
            max by (project) (nightmend_next_night_timestamp_seconds)
            or (max by (project) (max_over_time(nightmend_next_night_timestamp_seconds[2d])) and on () absent(nightmend_workers))
          ) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The night of {{ $labels.project }} has not begun.
          runbook: docs/monitoring.md#night-missed
      - alert: NightmendNightIncomplete
        expr: |
          sum by (project) (max by (project, outcome) (nightmend_night_repositories{outcome!~"complete|unpinned"}))
            / sum by (project) (max by (project, outcome) (nightmend_night_repositories)) > 0.1
          and max by (project) (nightmend_night_running) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The night of {{ $labels.project }} ended with {{ $value | humanizePercentage }} of its repositories not scanned in full.
          runbook: docs/monitoring.md#night-incomplete
      - alert: NightmendNoScheduler
        expr: absent(nightmend_workers)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No scheduler is counting the fleet.
          runbook: docs/monitoring.md#no-scheduler
      - alert: NightmendQueueStalled
        # A long queue that moves is an ordinary night.
        expr: |
          max by (kind) (nightmend_longest_wait_seconds) > 1800
          unless sum by (kind) (increase(nightmend_leases_total[30m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker has taken a waiting {{ $labels.kind }} job for half an hour.
          runbook: docs/monitoring.md#queue-stalled
      - alert: NightmendDeadJobs
        expr: max by (project, kind) (nightmend_dead_jobs) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.project }}, {{ $value }} of the day's {{ $labels.kind }} jobs failed for good.
          runbook: docs/monitoring.md#dead-jobs
      - alert: NightmendAdvisoriesStale
        expr: max(nightmend_advisory_age_seconds) > 36 * 3600 or max(nightmend_advisory_feed_stored) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The advisories are missing, or more than 36 hours old.
          runbook: docs/monitoring.md#advisories-stale
      - alert: NightmendBudgetSpent
        expr: max by (project) (nightmend_night_budget_used_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Models have used {{ $value | humanizePercentage }} of the night's budget in {{ $labels.project }}.
          runbook: docs/monitoring.md#budget-spent
