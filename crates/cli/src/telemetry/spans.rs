//! Keeps each span's fields and its place in a trace. A span with a `traceparent` field is a child of
//! what that names; one with `begins` is itself what that names; any other is within its parent.

use std::time::SystemTime;

use nightmend_core::TraceParent;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::Context;
use tracing_subscriber::{Layer, Registry};

#[derive(Default)]
pub(super) struct Fields(pub Map<String, Value>);

impl Fields {
    fn put(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.put(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.put(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field, value);
    }
}

pub(super) struct Span {
    pub fields: Fields,
    pub started: SystemTime,
    /// In hex. With no trace, it is not exported.
    pub trace: Option<String>,
    pub parent: Option<String>,
    pub id: String,
}

impl Span {
    fn take_place(&mut self) {
        let mut take = |name| TraceParent::parse(self.fields.0.shift_remove(name)?.as_str()?);
        let ids = |given: TraceParent| {
            (given.trace_id().to_owned(), given.parent_id().map(str::to_owned))
        };
        if let Some((trace, parent)) = take("traceparent").map(ids) {
            (self.trace, self.parent) = (Some(trace), parent);
        } else if let Some((trace, Some(id))) = take("begins").map(ids) {
            (self.trace, self.parent, self.id) = (Some(trace), None, id);
        }
    }
}

/// Gives each span, once it has closed, to its function.
pub(super) struct Recorder<F>(pub F);

impl<F: Fn(&'static str, Span) + 'static> Layer<Registry> for Recorder<F> {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let Some(own) = context.span(id) else { return };
        let (trace, parent) = (own.parent())
            .and_then(|parent| {
                let extensions = parent.extensions();
                extensions
                    .get::<Span>()
                    .and_then(|span| Some((span.trace.clone()?, span.id.clone())))
            })
            .unzip();
        let id = TraceParent::generate().parent_id().unwrap_or_default().to_owned();
        let mut span =
            Span { fields: Fields::default(), started: SystemTime::now(), trace, parent, id };
        attributes.record(&mut span.fields);
        span.take_place();
        own.extensions_mut().insert(span);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        if let Some(own) = context.span(id)
            && let Some(span) = own.extensions_mut().get_mut::<Span>()
        {
            values.record(&mut span.fields);
            span.take_place();
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        if let Some(own) = context.span(&id)
            && let Some(span) = own.extensions_mut().remove::<Span>()
        {
            self.0(own.name(), span);
        }
    }
}
