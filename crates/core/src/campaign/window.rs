//! Times of the week, such as `mon-fri 09:00-17:00`, `sat,sun` or `22:00-06:00`.

use jiff::civil::DateTime;

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY: u32 = 24 * 60;

pub(super) struct Window {
    /// On which it starts, from Monday.
    days: [bool; 7],
    /// In minutes.
    start: u32,
    length: u32,
}

impl Window {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace('–', "-").replace(char::is_whitespace, "");
        let (days, hours) =
            text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
        let mut window = Self { days: [days.is_empty(); 7], start: 0, length: DAY };
        let day = |name: &str| DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(name));
        for span in days.split_terminator(',') {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            let (first, last) = (day(first)?, day(last)?);
            (0..=(last + 7 - first) % 7).for_each(|step| window.days[(first + step) % 7] = true);
        }
        if !hours.is_empty() {
            let (start, end) = hours.split_once('-')?;
            window.start = minutes(start).filter(|start| *start < DAY)?;
            // `9-5` is an office's day on a clock of twelve hours, and not twenty hours.
            let is_ambiguous =
                |end: u32| (60..window.start).contains(&end) && window.start < 13 * 60;
            let end = minutes(end).filter(|end| *end != window.start && !is_ambiguous(*end))?;
            window.length = if end > window.start { end } else { end + DAY } - window.start;
        }
        (!text.is_empty()).then_some(window)
    }

    pub fn contains(&self, clock: DateTime) -> bool {
        let today = clock.weekday().to_monday_zero_offset() as usize;
        let now = clock.hour() as u32 * 60 + clock.minute() as u32;
        let span = self.start..self.start + self.length;
        (self.days[today] && span.contains(&now))
            || (self.days[(today + 6) % 7] && span.contains(&(now + DAY)))
    }
}

fn minutes(time: &str) -> Option<u32> {
    let (hour, minute) = time.split_once(':').unwrap_or((time, "0"));
    let (hour, minute) =
        (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|minute| *minute < 60)?);
    Some(u32::from(hour) * 60 + u32::from(minute)).filter(|minutes| *minutes <= DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_has_its_days_and_may_pass_midnight() {
        // The 7th is a Monday.
        for (window, clock, inside) in [
            ("mon-fri 09:00-17:00", "2030-01-07T09:00", true),
            ("Mon - Fri 9-17", "2030-01-07T17:00", false),
            ("mon-fri 09:00-17:00", "2030-01-06T12:00", false),
            ("fri-mon", "2030-01-06T23:59", true),
            ("saturday, sunday", "2030-01-07T00:00", false),
            ("sun 22:00-06:00", "2030-01-07T05:59", true),
            ("mon 22:00-06:00", "2030-01-07T05:59", false),
            ("00:00-24:00", "2030-01-09T23:59", true),
        ] {
            assert_eq!(
                Window::parse(window).unwrap().contains(clock.parse().unwrap()),
                inside,
                "{window} {clock}"
            );
        }
        for bad in
            ["", "weekdays", "mon 9", "mon 09:00-25:00", "9:60-10", "9-9", "9-5", "mo", "mon-"]
        {
            assert!(Window::parse(bad).is_none(), "{bad}");
        }
    }
}
