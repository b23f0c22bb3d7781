//! What one scheduler counts in the database, for the whole fleet.

use super::FleetGauge;

super::metrics! {
    /// Unfinished jobs: `running`, `queued` and due, or `delayed` until their turn or next try.
    JOBS: FleetGauge("jobs", kind, lane, state);
    /// Jobs that are running or due: what to scale workers by.
    BACKLOG: FleetGauge("backlog_jobs");
    /// How long the oldest queued job has been due.
    MAX_WAIT: FleetGauge("longest_wait_seconds", kind, lane);
    /// Jobs that failed for good in the last 24 hours, and were not retried.
    DEAD_JOBS: FleetGauge("dead_jobs", project, kind);
    /// Workers heard from in the last two minutes.
    WORKERS: FleetGauge("workers");
    /// How many jobs they can run at once.
    WORKER_SLOTS: FleetGauge("worker_slots");
    /// Since a feed was last refreshed, or read from `feeds.folder`.
    ADVISORY_AGE: FleetGauge("advisory_age_seconds", feed);
    /// 0 if the fleet has no copy of a feed.
    ADVISORY_STORED: FleetGauge("advisory_feed_stored", feed);
    /// The first slot of the project's schedules that is not yet enqueued.
    NEXT_NIGHT: FleetGauge("next_night_timestamp_seconds", project);
    /// When the newest night was enqueued.
    NIGHT_START: FleetGauge("night_start_timestamp_seconds", project);
    /// From then until its morning report, or until now.
    NIGHT_LENGTH: FleetGauge("night_duration_seconds", project);
    /// 1 until its morning report.
    NIGHT_RUNNING: FleetGauge("night_running", project);
    /// Its repositories, by their last triage since: `complete`, `unpinned` if it lacked only some dependencies' versions, `incomplete`, `quarantined`, `failed`, or `waiting` with none.
    COVERAGE: FleetGauge("night_repositories", project, outcome);
    /// Findings of the newest scans that are not set aside.
    FINDINGS: FleetGauge("open_findings", project, severity);
    /// Pieces of work.
    REMEDIATIONS: FleetGauge("remediations", project, status);
    /// Open ones that are past their deadline.
    OVERDUE: FleetGauge("overdue_remediations", project);
    /// The mean time from opened to resolved, of those resolved in the last 30 days. Absent with none.
    TIME_TO_REMEDIATE: FleetGauge("time_to_remediate_seconds", project, severity);
    /// Candidates that have come at least so far: `prepared`, `verified`, `approved`, `published`, `merged`. Applied counts as merged, and superseded not at all.
    FUNNEL: FleetGauge("funnel_candidates", project, stage);
    /// Candidates merged or applied in the last 30 days.
    RECENT_MERGES: FleetGauge("recent_merges", project);
    /// Candidates that wait for a decision.
    APPROVALS: FleetGauge("approvals_waiting", project, verdict);
    /// How long the oldest of them has waited.
    APPROVAL_WAIT: FleetGauge("longest_approval_wait_seconds", project);
    /// Decision requests that parked jobs wait on.
    QUESTIONS: FleetGauge("decision_requests", project);
    /// The repositories of each campaign that has not ended.
    CAMPAIGN_MEMBERS: FleetGauge("campaign_repositories", project, campaign, state);
    /// Such campaigns: `open`, `paused` or `halted`.
    CAMPAIGNS: FleetGauge("campaigns", project, state);
    /// What models have cost each of them.
    CAMPAIGN_COST: FleetGauge("campaign_spent_dollars", project, campaign);
    /// What models cost in the last 30 days.
    MODEL_COST: FleetGauge("model_spent_dollars", project, model);
    /// What they cost in the last 20 hours, which the night's budget covers.
    NIGHT_COST: FleetGauge("night_spent_dollars", project);
    /// The share of the night's budget that is spent: of its dollars or its tokens, whichever is more.
    BUDGET_USED: FleetGauge("night_budget_used_ratio", project);
}
