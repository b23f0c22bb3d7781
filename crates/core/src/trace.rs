//! W3C trace context. A job carries its cause's, and hands it to the jobs that it enqueues.

string_id!(
    /// The value of a `traceparent` header.
    TraceParent
);

impl TraceParent {
    pub fn generate() -> Self {
        let span = uuid::Uuid::new_v4().as_u64_pair().1;
        format!("00-{}-{span:016x}-00", uuid::Uuid::new_v4().simple()).into()
    }

    /// For work that no span asked for. Its parent's id repeats the end of the trace's, to say so.
    pub fn without_cause() -> Self {
        let trace = uuid::Uuid::new_v4().simple().to_string();
        format!("00-{trace}-{}-00", &trace[16..]).into()
    }

    pub fn parse(header: &str) -> Option<Self> {
        let hex = |part: &str, length| {
            part.len() == length && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        };
        let id = |part: &str, length| hex(part, length) && part.contains(|c| c != '0');
        let ["00", trace, span, flags] = header.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        (id(trace, 32) && id(span, 16) && hex(flags, 2)).then(|| header.into())
    }

    pub fn trace_id(&self) -> &str {
        self.as_str().split('-').nth(1).unwrap_or_default()
    }

    pub fn parent_id(&self) -> Option<&str> {
        self.as_str().split('-').nth(2).filter(|parent| !self.trace_id().ends_with(parent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_headers_are_taken() {
        let good = TraceParent::generate();
        assert_eq!(TraceParent::parse(good.as_str()).as_ref(), Some(&good));
        assert!(good.parent_id().is_some() && TraceParent::without_cause().parent_id().is_none());
        let blank = good.as_str().replace(good.trace_id(), &"0".repeat(32));
        for bad in ["", "00-a-b-01", &blank, &format!("{good}\nforged")] {
            assert_eq!(TraceParent::parse(bad), None, "{bad}");
        }
    }
}
