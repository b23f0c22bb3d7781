//! A log line as one flat JSON object, with the fields of the spans that it is in.

use tracing::Event;
use tracing_subscriber::Registry;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};

use super::spans::{Fields, Span};

pub(super) struct Line;

impl FormatEvent<Registry, DefaultFields> for Line {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, DefaultFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let (mut line, mut now, about) = (Fields::default(), String::new(), event.metadata());
        SystemTime.format_time(&mut Writer::new(&mut now))?;
        for (name, value) in
            [("time", &*now), ("level", about.level().as_str()), ("target", about.target())]
        {
            line.0.insert(name.to_owned(), value.into());
        }
        for outer in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(span) = outer.extensions().get::<Span>() {
                line.0.extend(span.fields.0.clone());
                line.0.extend(
                    span.trace.iter().map(|trace| ("trace_id".to_owned(), trace.as_str().into())),
                );
            }
        }
        event.record(&mut line);
        writeln!(writer, "{}", serde_json::Value::Object(line.0))
    }
}
