//! The figures for Prometheus. None is labelled by repository or job.

pub mod fleet;
pub mod process;

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{CounterVec, GaugeVec, HistogramVec, Opts, Registry, TextEncoder};

pub use prometheus::TEXT_FORMAT;

const FIXED: &str = "a metric's name and labels are fixed, valid and distinct";

/// The fleet's newest figures, and until when they may be shown.
static FLEET: Mutex<Option<(Vec<MetricFamily>, Instant)>> = Mutex::new(None);

#[derive(Debug, Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    /// `Counter`, `Gauge`, `Histogram`, or `FleetGauge` for a gauge of the whole fleet.
    pub kind: &'static str,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

impl Description {
    fn options(&self) -> Opts {
        Opts::new(self.name, self.help.trim())
    }
}

/// Declares metrics, whose comments are their help, and lists them as `ALL`.
macro_rules! metrics {
    ($($(#[doc = $help:literal])+ $item:ident: $kind:ident($name:literal $(, $label:ident)*);)+) => {
        $(
            $(#[doc = $help])+
            pub static $item: $kind<{ <[&str]>::len(&[$(stringify!($label)),*]) }> =
                $kind::new(super::Description {
                    name: concat!("nightmend_", $name),
                    kind: stringify!($kind),
                    labels: &[$(stringify!($label)),*],
                    help: concat!($($help),+),
                });
        )+
        pub static ALL: &[&super::Description] = &[$(&$item.description),+];
    };
}
use metrics;

/// One of this process's own, with `N` labels.
pub struct Metric<V, const N: usize> {
    description: Description,
    series: OnceLock<V>,
}

pub type Counter<const N: usize> = Metric<CounterVec, N>;
pub type Gauge<const N: usize> = Metric<GaugeVec, N>;
pub type Histogram<const N: usize> = Metric<HistogramVec, N>;
/// One of the whole fleet's. Its values are kept in a [`FleetMetrics`].
pub type FleetGauge<const N: usize> = Metric<(), N>;

impl<V, const N: usize> Metric<V, N> {
    const fn new(description: Description) -> Self {
        Self { description, series: OnceLock::new() }
    }
}

impl<V: Collector + Clone + 'static, const N: usize> Metric<V, N> {
    fn series(&self, make: impl FnOnce(Opts, &[&str]) -> prometheus::Result<V>) -> &V {
        self.series.get_or_init(|| {
            let series = make(self.description.options(), self.description.labels).expect(FIXED);
            prometheus::register(Box::new(series.clone())).expect(FIXED);
            series
        })
    }
}

impl<const N: usize> Counter<N> {
    /// Add 0 at the start: Prometheus sees no increase in a series' first value.
    pub fn add(&self, labels: [&str; N], amount: u64) {
        self.series(CounterVec::new).with_label_values(&labels).inc_by(amount as f64);
    }
}

impl<const N: usize> Gauge<N> {
    pub fn set(&self, labels: [&str; N], value: f64) {
        self.series(GaugeVec::new).with_label_values(&labels).set(value);
    }
}

impl<const N: usize> Histogram<N> {
    /// Asking is enough to have the series shown, with no observations.
    pub fn of(&self, labels: [&str; N]) -> prometheus::Histogram {
        let make = |options, labels: &[&str]| {
            let buckets = [0.01, 0.05, 0.25, 1.0, 2.5, 10.0, 30.0, 100.0, 300.0, 1000.0, 3600.0];
            let options = prometheus::HistogramOpts::from(options).buckets(buckets.into());
            HistogramVec::new(options, labels)
        };
        self.series(make).with_label_values(&labels)
    }
}

/// The fleet's figures at one moment.
#[derive(Default)]
pub struct FleetMetrics(std::collections::HashMap<&'static str, GaugeVec>);

impl FleetMetrics {
    /// To what it has for these labels, or to 0.
    pub fn add<const N: usize>(&mut self, figure: &FleetGauge<N>, labels: [&str; N], amount: f64) {
        let about = figure.description;
        let make = || GaugeVec::new(about.options(), about.labels).expect(FIXED);
        self.0.entry(about.name).or_insert_with(make).with_label_values(&labels).add(amount);
    }

    pub fn get<const N: usize>(&self, figure: &FleetGauge<N>, labels: [&str; N]) -> Option<f64> {
        Some(self.0.get(figure.description.name)?.with_label_values(&labels).get())
    }

    /// Replaces the last one whole, so that no scrape sees half of each.
    pub fn show_for(self, life: Duration) {
        let registry = Registry::new();
        self.0.into_values().for_each(|series| registry.register(Box::new(series)).expect(FIXED));
        let shown = (registry.gather(), Instant::now() + life);
        *FLEET.lock().unwrap_or_else(PoisonError::into_inner) = Some(shown);
    }
}

/// In Prometheus's text format. The fleet's figures name projects, which not every reader may see.
pub fn render(with_fleet: bool) -> String {
    let mut families = prometheus::gather();
    if let Some((fleet, until)) = &*FLEET.lock().unwrap_or_else(PoisonError::into_inner)
        && with_fleet
        && Instant::now() < *until
    {
        families.extend_from_slice(fleet);
    }
    TextEncoder::new().encode_to_string(&families).unwrap_or_default()
}
