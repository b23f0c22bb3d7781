//! When a project's repositories are triaged.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{ProjectId, RepositoryId};
use crate::time::Millis;

const MAX_WINDOW: u32 = 7 * 24 * 60;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Schedule {
    pub project: ProjectId,
    pub name: String,
    pub cron: String,
    pub time_zone: String,
    /// Each slot's triages start spread over this long.
    pub window_minutes: u32,
    /// The newest slot that was enqueued, or else when the schedule was set.
    pub last_slot: Millis,
}

#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("`{0}` is not a cron pattern that ever fires ({1}); `0 2 * * *` means 02:00 each day")]
    Cron(String, String),
    #[error("a schedule's name is up to 64 letters, digits, dots and dashes")]
    Name,
    #[error("a window is at most a week ({MAX_WINDOW} minutes)")]
    Window,
    #[error("`{0}` is not a time zone; give a name such as Europe/Berlin")]
    TimeZone(String),
}

impl Schedule {
    pub fn check(&self) -> Result<(), ScheduleError> {
        self.name.parse::<ProjectId>().map_err(|_| ScheduleError::Name)?;
        if self.window_minutes > MAX_WINDOW {
            return Err(ScheduleError::Window);
        }
        self.due(self.last_slot).map(drop)
    }

    /// The newest slot that has come by `now` and is not yet enqueued. Older missed ones are
    /// passed over, so a stopped scheduler catches up once.
    ///
    /// Slots are times on the wall clock. One that daylight saving repeats counts at its first
    /// coming, and one that it skips comes as much later as the clock jumped.
    pub fn due(&self, now: Millis) -> Result<Option<Millis>, ScheduleError> {
        let cron: Cron = self.cron.parse().map_err(|error| self.invalid(error))?;
        let zone = TimeZone::get(&self.time_zone)
            .map_err(|_| ScheduleError::TimeZone(self.time_zone.clone()))?;
        let clock =
            zone.to_datetime(Timestamp::from_second(now.div_euclid(1000)).unwrap_or_default());
        let wall_time =
            cron.find_previous_occurrence(&clock, true).map_err(|error| self.invalid(error))?;
        let slot =
            zone.to_timestamp(wall_time).map_err(|error| self.invalid(error))?.as_millisecond();
        Ok((self.last_slot < slot && slot <= now).then_some(slot))
    }

    fn invalid(&self, cause: impl ToString) -> ScheduleError {
        ScheduleError::Cron(self.cron.clone(), cause.to_string())
    }

    /// The first slot after the last one that was enqueued.
    pub fn next(&self) -> Option<Millis> {
        let (cron, zone) = (self.cron.parse::<Cron>().ok()?, TimeZone::get(&self.time_zone).ok()?);
        let clock = zone.to_datetime(Timestamp::from_second(self.last_slot.div_euclid(1000)).ok()?);
        let wall_time = cron.find_next_occurrence(&clock, false).ok()?;
        Some(zone.to_timestamp(wall_time).ok()?.as_millisecond())
    }

    /// A repository keeps its place in the window from night to night.
    pub fn delay(&self, repository: &RepositoryId) -> Duration {
        let hash = crate::digest::key([repository.as_str()]);
        let place = u64::from_str_radix(&hash[..12], 16).unwrap_or_default();
        Duration::from_secs(place.checked_rem(u64::from(self.window_minutes) * 60).unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Millis {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    fn nightly(since: &str) -> Schedule {
        let (cron, time_zone) = ("30 2 * * *".into(), "Europe/Berlin".into());
        Schedule {
            project: ProjectId::default(),
            name: String::new(),
            cron,
            time_zone,
            window_minutes: 60,
            last_slot: at(since),
        }
    }

    /// The slots that a scheduler enqueues if it looks every seven minutes for two days.
    fn slots(since: &str) -> Vec<String> {
        let mut schedule = nightly(since);
        let looks = (0..48 * 60 / 7).map(|look| at(since) + look * 7 * 60_000);
        let due = looks.filter_map(|now| {
            schedule.last_slot = schedule.due(now).unwrap()?;
            Some(crate::time::iso(schedule.last_slot))
        });
        due.collect()
    }

    #[test]
    fn daylight_saving_neither_skips_nor_doubles_a_night() {
        assert_eq!(slots("2026-03-28T12:00Z"), ["2026-03-29T01:30:00Z", "2026-03-30T00:30:00Z"]);
        assert_eq!(slots("2026-10-24T12:00Z"), ["2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"]);
    }

    #[test]
    fn missed_nights_are_caught_up_once() {
        let due = nightly("2026-01-01T12:00Z").due(at("2026-01-09T12:00Z")).unwrap();
        assert_eq!(due, Some(at("2026-01-09T01:30Z")));
        assert_eq!(nightly("2026-01-09T01:30Z").next(), Some(at("2026-01-10T01:30Z")));
    }

    #[test]
    fn repositories_are_spread_over_the_window() {
        let schedule = nightly("2026-01-01T12:00Z");
        let quarters = (0..100).map(|n| schedule.delay(&n.to_string().into()).as_secs() / 900);
        assert_eq!(
            Vec::from_iter(quarters.collect::<std::collections::BTreeSet<_>>()),
            [0, 1, 2, 3]
        );
    }
}
