//! Times are stored as milliseconds since the Unix epoch, which both databases carry alike.

pub type Millis = i64;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn timestamp(millis: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

pub fn iso(millis: Millis) -> String {
    timestamp(millis).to_string()
}

pub const DAY: Millis = 24 * 3600 * 1000;

/// "2030-01-31", in UTC.
pub fn day(millis: Millis) -> String {
    timestamp(millis).strftime("%Y-%m-%d").to_string()
}

/// "2030-01-31 06:00 UTC"
pub fn minute(millis: Millis) -> String {
    timestamp(millis).strftime("%Y-%m-%d %H:%M UTC").to_string()
}

pub fn end_of_day(date: &str) -> Option<Millis> {
    let start = date
        .trim()
        .parse::<jiff::civil::Date>()
        .ok()?
        .to_zoned_datetime(jiff::tz::TimeZone::UTC)
        .ok()?;
    Some(start.timestamp().as_millisecond() + DAY - 1)
}

/// A time as scanners and certificates write it. With no offset it is in UTC.
pub fn parse(text: &str) -> Option<Millis> {
    use jiff::civil::DateTime;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let bare = text.trim_end_matches(" UTC").trim_end_matches(" GMT");
    let stamp = bare
        .parse()
        .or_else(|_| jiff::Timestamp::strptime("%Y-%m-%d %H:%M:%S %z", bare))
        .ok()
        .or_else(|| {
            let civil = bare
                .parse()
                .or_else(|_| DateTime::strptime("%b %d %H:%M:%S %Y", bare))
                .or_else(|_| DateTime::strptime("%Y%m%d%H%M%SZ", bare));
            Some(civil.ok()?.to_zoned_datetime(jiff::tz::TimeZone::UTC).ok()?.timestamp())
        });
    stamp.map(jiff::Timestamp::as_millisecond)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_scanners_spelling_of_a_time_is_read() {
        for text in [
            "2020-03-04T00:00:00Z",
            "2020-03-04T01:00+01:00",
            "2020-03-04",
            "Mar  4 00:00:00 2020 GMT",
            "2020-03-04 00:00:00 +0000 UTC",
            "20200304000000Z",
        ] {
            assert_eq!(
                super::parse(text).map(super::iso).as_deref(),
                Some("2020-03-04T00:00:00Z"),
                "{text}"
            );
        }
        assert_eq!(super::parse("soon"), None);
    }
}
