rule_files: [../../../helm/nightmend/alerts.yaml]
tests:
  - name: a slot that stays due, beside one that moved on and one whose schedule was removed
    interval: 1m
    input_series:
      - {series: 'nightmend_workers', values: 1x90}
      - {series: 'nightmend_next_night_timestamp_seconds{project="a"}', values: 600x90}
      - {series: 'nightmend_next_night_timestamp_seconds{project="b"}', values: 600x10 87000x80}
      - {series: 'nightmend_next_night_timestamp_seconds{project="c"}', values: 600x5 stale}
    alert_rule_test:
      - {eval_time: 30m, alertname: NightmendNightMissed, exp_alerts: []}
      - eval_time: 60m
        alertname: NightmendNightMissed
        exp_alerts:
          - exp_labels: {severity: critical, project: a}
            exp_annotations:
              summary: The night of a has not begun.
              runbook: docs/monitoring.md#night-missed
      - {eval_time: 60m, alertname: NightmendNoScheduler, exp_alerts: []}
  - name: every scheduler dies before the slot
    interval: 1m
    input_series:
      - {series: 'nightmend_workers', values: 1x5 stale}
      - {series: 'nightmend_next_night_timestamp_seconds{project="a"}', values: 600x5 stale}
    alert_rule_test:
      - {eval_time: 12m, alertname: NightmendNoScheduler, exp_alerts: []}
      - eval_time: 60m
        alertname: NightmendNightMissed
        exp_alerts:
          - exp_labels: {severity: critical, project: a}
            exp_annotations:
              summary: The night of a has not begun.
              runbook: docs/monitoring.md#night-missed
      - eval_time: 20m
        alertname: NightmendNoScheduler
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No scheduler is counting the fleet.
              runbook: docs/monitoring.md#no-scheduler
  - name: coverage is judged once the night has ended
    interval: 1m
    input_series:
      - {series: 'nightmend_night_running{project="a"}', values: 1x20 0x20}
      - {series: 'nightmend_night_repositories{project="a",outcome="complete"}', values: 6x40}
      - {series: 'nightmend_night_repositories{project="a",outcome="failed"}', values: 2x40}
      - {series: 'nightmend_night_running{project="b"}', values: 0x40}
      - {series: 'nightmend_night_repositories{project="b",outcome="complete"}', values: 49x40}
      - {series: 'nightmend_night_repositories{project="b",outcome="unpinned"}', values: 50x40}
      - {series: 'nightmend_night_repositories{project="b",outcome="failed"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: NightmendNightIncomplete, exp_alerts: []}
      - eval_time: 30m
        alertname: NightmendNightIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, project: a}
            exp_annotations:
              summary: The night of a ended with 25% of its repositories not scanned in full.
              runbook: docs/monitoring.md#night-incomplete
  - name: a queue that no worker serves, beside a long one that moves
    interval: 1m
    input_series:
      - {series: 'nightmend_longest_wait_seconds{kind="codefix",lane="batch"}', values: 0+60x60}
      - {series: 'nightmend_longest_wait_seconds{kind="triage",lane="batch"}', values: 0+60x60}
      - {series: 'nightmend_leases_total{kind="triage"}', values: 0+5x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: NightmendQueueStalled, exp_alerts: []}
      - eval_time: 45m
        alertname: NightmendQueueStalled
        exp_alerts:
          - exp_labels: {severity: critical, kind: codefix}
            exp_annotations:
              summary: No worker has taken a waiting codefix job for half an hour.
              runbook: docs/monitoring.md#queue-stalled
  - name: two schedulers tell of the same dead jobs
    interval: 1m
    input_series:
      - {series: 'nightmend_dead_jobs{project="a",kind="triage",instance="one"}', values: 0x20 3x30}
      - {series: 'nightmend_dead_jobs{project="a",kind="triage",instance="two"}', values: 0x20 3x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: NightmendDeadJobs, exp_alerts: []}
      - eval_time: 45m
        alertname: NightmendDeadJobs
        exp_alerts:
          - exp_labels: {severity: warning, project: a, kind: triage}
            exp_annotations:
              summary: In a, 3 of the day's triage jobs failed for good.
              runbook: docs/monitoring.md#dead-jobs
  - name: a feed stops being refreshed
    interval: 1m
    input_series:
      - {series: 'nightmend_advisory_age_seconds{feed="npm"}', values: 126000+60x120}
      - {series: 'nightmend_advisory_feed_stored{feed="npm"}', values: 1x120}
    alert_rule_test:
      - {eval_time: 55m, alertname: NightmendAdvisoriesStale, exp_alerts: []}
      - eval_time: 100m
        alertname: NightmendAdvisoriesStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The advisories are missing, or more than 36 hours old.
              runbook: docs/monitoring.md#advisories-stale
  - name: no feed ever came
    interval: 1m
    input_series:
      - {series: 'nightmend_advisory_age_seconds{feed="npm"}', values: 10x60}
      - {series: 'nightmend_advisory_feed_stored{feed="npm"}', values: 0x60}
    alert_rule_test:
      - eval_time: 40m
        alertname: NightmendAdvisoriesStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The advisories are missing, or more than 36 hours old.
              runbook: docs/monitoring.md#advisories-stale
  - name: a budget runs low
    interval: 1m
    input_series:
      - {series: 'nightmend_night_budget_used_ratio{project="a"}', values: 0.5x10 0.95x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: NightmendBudgetSpent, exp_alerts: []}
      - eval_time: 20m
        alertname: NightmendBudgetSpent
        exp_alerts:
          - exp_labels: {severity: warning, project: a}
            exp_annotations:
              summary: Models have used 95% of the night's budget in a.
              runbook: docs/monitoring.md#budget-spent
