//! The log, as text or JSON, and the export of traces.

mod export;
mod json;
mod spans;

use std::sync::Arc;

use anyhow::Result;
use nightmend_config::LogFormat;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use export::Exporter;

/// Sends the spans that still wait when it is dropped.
pub struct Telemetry(Option<Arc<Exporter>>);

impl Telemetry {
    /// Only a role exports traces, and by default logs more than errors.
    pub fn start(format: LogFormat, role: Option<&str>) -> Result<Self> {
        let asked = std::env::var("NIGHTMEND_LOG").ok().and_then(|level| level.parse().ok());
        let level = asked.unwrap_or(if role.is_some() { Level::INFO } else { Level::ERROR });
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let log = match format {
            LogFormat::Text => log.boxed(),
            LogFormat::Json => log.event_format(json::Line).boxed(),
        };
        let exporter = role.map(Exporter::from_variables).transpose()?.flatten().map(Arc::new);
        let spans = (exporter.is_some() || format == LogFormat::Json).then(|| {
            let ours = Targets::new().with_target("nightmend", Level::DEBUG);
            let exporter = exporter.clone();
            let send = move |name, span| {
                if let Some(exporter) = &exporter {
                    exporter.send(name, span);
                }
            };
            spans::Recorder(send).with_filter(ours).boxed()
        });
        // PostgreSQL's notices say only that the tables exist.
        let levels = Targets::new()
            .with_default(level)
            .with_target("sqlx::postgres::notice", level.min(Level::WARN));
        // An absent layer, chained to the log, would turn every level off.
        let layers = [log.with_filter(levels).boxed()].into_iter().chain(spans);
        tracing_subscriber::registry().with(Vec::from_iter(layers)).init();
        Ok(Self(exporter))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(|exporter| exporter.finish());
    }
}
