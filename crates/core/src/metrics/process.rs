//! What each process counts of its own work.

use super::{Counter, Gauge, Histogram};

super::metrics! {
    /// Always 1.
    BUILD: Gauge("build_info", role, version);
    /// 1 if the last use of a link to the database, the broker, Redis or a webhook worked.
    LINK_UP: Gauge("link_up", link);
    /// How long the API took to answer.
    REQUESTS: Histogram("http_request_duration_seconds", route, status);
    /// Job ids that the broker confirmed.
    OFFERS: Counter("offers_total", kind, lane);
    /// Notices sent.
    NOTICES: Counter("notices_total", sink);
    /// Jobs leased. The source is `broker` or `database`, whichever led to the job.
    LEASES: Counter("leases_total", kind, source);
    /// Leases that ran out, and that this process ended.
    RESCUES: Counter("rescues_total");
    /// How long attempts took. They end as `done`, `retry`, `failed`, `snoozed`, `parked` or `lease_lost`.
    ATTEMPTS: Histogram("job_duration_seconds", kind, outcome);
    /// Commands begun in a sandbox.
    SANDBOX_STARTS: Counter("sandbox_starts_total");
    /// Those stopped at the cap on `memory`, `processes`, `disk`, `time` or `output`, or by a `fault` of the machine.
    SANDBOX_DEATHS: Counter("sandbox_deaths_total", cause);
    /// Where the time of fixes goes: `scan`, `copy`, `resolve`, `install` with its downloads, `build`, `test` or `lint`.
    PHASES: Histogram("fix_phase_duration_seconds", phase);
    /// What a worker keeps on its disk, of `mirrors`, `downloads` and `environments`.
    CACHE_SIZE: Gauge("cache_bytes", cache);
    /// A `hit` on `survey` spares a fetch and a scan, on `download` a download, on `environment` an install, on `baseline` the base's tests,
    /// on `result` a candidate's, and on `search` a search for upgrades.
    CACHE_LOOKUPS: Counter("cache_lookups_total", cache, result);
    /// Answers from a forge's API: `answered`, `limited` or `failed`.
    FORGE_REQUESTS: Counter("forge_requests_total", host, outcome);
    /// How many more requests the forge's last answer allowed. GitHub says; Gitea does not.
    FORGE_QUOTA: Gauge("forge_quota_requests", host);
    /// Tokens of answered calls: `input`, `cache_read`, `cache_write` or `output`.
    MODEL_TOKENS: Counter("model_tokens_total", model, kind);
}

word_enum! {
    /// The parts into which a fix's time is split.
    Phase {
        Scan = "scan",
        Copy = "copy",
        Resolve = "resolve",
        /// With its downloads.
        Install = "install",
        /// The steps of an install that need no registry.
        Build = "build",
        Test = "test",
        Lint = "lint",
    }
}

pub fn count_lookup(cache: &str, is_hit: bool) {
    CACHE_LOOKUPS.add([cache, "hit"], is_hit.into());
    CACHE_LOOKUPS.add([cache, "miss"], (!is_hit).into());
}
