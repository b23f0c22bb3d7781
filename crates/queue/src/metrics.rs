//! The queue's figures for Prometheus. None is labelled by repository or job.

use std::sync::LazyLock;

use prometheus::{
    HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, exponential_buckets,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge_vec,
};

pub(crate) static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("the names are fixed, valid and distinct"));

pub(crate) struct Metrics {
    pub leases: IntCounterVec,
    pub rescues: IntCounter,
    pub job_seconds: HistogramVec,
    pub offers: IntCounterVec,
    pub notices: IntCounterVec,
    pub link_up: IntGaugeVec,
    pub depth: IntGaugeVec,
    pub longest_wait: IntGaugeVec,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        Ok(Self {
            leases: register_int_counter_vec!(
                "nightmend_leases_total",
                "Jobs leased, by whether the broker or a look at the database led to them.",
                &["kind", "source"]
            )?,
            rescues: register_int_counter!(
                "nightmend_rescues_total",
                "Expired leases that this process ended."
            )?,
            job_seconds: register_histogram_vec!(
                "nightmend_job_duration_seconds",
                "How long attempts took, by how they ended.",
                &["kind", "outcome"],
                exponential_buckets(0.05, 3.0, 11)?
            )?,
            offers: register_int_counter_vec!(
                "nightmend_offers_total",
                "Job ids that the broker confirmed.",
                &["kind", "lane"]
            )?,
            notices: register_int_counter_vec!(
                "nightmend_notices_total",
                "Notices sent.",
                &["sink"]
            )?,
            link_up: register_int_gauge_vec!(
                "nightmend_link_up",
                "Whether the last use of a link worked.",
                &["link"]
            )?,
            depth: register_int_gauge_vec!(
                "nightmend_jobs",
                "Queued and running jobs in the whole fleet. Each scheduler reports the same.",
                &["kind", "lane", "state"]
            )?,
            longest_wait: register_int_gauge_vec!(
                "nightmend_longest_wait_seconds",
                "How long the oldest queued job has been due. Each scheduler reports the same.",
                &["kind", "lane"]
            )?,
        })
    }
}
