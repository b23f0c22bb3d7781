//! Sends spans by OTLP over HTTP, in batches and from a thread of its own.

use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use serde_json::Value;

use super::spans::Span;

const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];

pub(super) struct Exporter(BatchSpanProcessor);

impl Exporter {
    /// `None` unless OpenTelemetry's variables name a collector.
    pub fn from_variables(role: &str) -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let Some((name, url)) = ENDPOINTS.iter().find_map(|name| Some((name, variable(name)?)))
        else {
            return Ok(None);
        };
        // The library would send to its default address instead.
        ensure!(
            url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
            "{name} must be an http:// or https:// URL, such as http://collector:4318"
        );
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|error| {
            anyhow!("cannot export traces ({error}); check the OTEL_ variables")
        })?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        let resource = Resource::builder()
            .with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or(format!("nightmend-{role}")))
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        processor.set_resource(&resource.build());
        Ok(Some(Self(processor)))
    }

    pub fn send(&self, name: &'static str, span: Span) {
        let Some(trace) = span.trace.and_then(|trace| TraceId::from_hex(&trace).ok()) else {
            return;
        };
        let id = |hex: &str| SpanId::from_hex(hex).unwrap_or(SpanId::INVALID);
        let span_kind = match name {
            "request" => SpanKind::Server,
            "offer" => SpanKind::Producer,
            "job" => SpanKind::Consumer,
            _ => SpanKind::Internal,
        };
        let error = span.fields.0.get("error").and_then(Value::as_str).map(str::to_owned);
        let attribute = |(name, value): (String, Value)| match (value.as_i64(), value) {
            (Some(number), _) => KeyValue::new(name, number),
            (_, Value::String(text)) => KeyValue::new(name, text),
            (_, other) => KeyValue::new(name, other.to_string()),
        };
        self.0.on_end(SpanData {
            span_context: SpanContext::new(
                trace,
                id(&span.id),
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: id(&span.parent.unwrap_or_default()),
            parent_span_is_remote: span_kind != SpanKind::Internal,
            span_kind,
            name: name.into(),
            start_time: span.started,
            end_time: SystemTime::now(),
            attributes: span.fields.0.into_iter().map(attribute).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: error.map_or(Status::Unset, Status::error),
            instrumentation_scope: InstrumentationScope::builder("nightmend").build(),
        });
    }

    pub fn finish(&self) {
        let _ = self.0.shutdown_with_timeout(Duration::from_secs(3));
    }
}
