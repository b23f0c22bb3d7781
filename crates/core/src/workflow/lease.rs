//! What becomes of a job whose lease ends before it is done.

use std::time::Duration;

use crate::job::Stop;
use crate::question::Question;

/// One death says little about a job, since it takes all of the worker's jobs with it.
pub const CRASHES_OF_A_SUSPECT: u32 = 2;
/// However many attempts a job has, it may not cost more workers than this.
const MAX_CRASHES: u32 = 4;
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

#[derive(Debug, PartialEq, Eq)]
pub enum LeaseEnd<'a> {
    /// It is queued again, and its attempt is refunded.
    Snooze(Duration),
    Retry(Duration, &'a str),
    Park(&'a Question),
    Fail(&'a str),
}

impl Stop {
    /// A retry waits `first_backoff`, doubled for each attempt already made.
    pub fn lease_end(
        &self,
        attempts: u32,
        max_attempts: u32,
        first_backoff: Duration,
    ) -> LeaseEnd<'_> {
        match self {
            Self::Snooze(delay) => LeaseEnd::Snooze(*delay),
            Self::Park(question) => LeaseEnd::Park(question),
            Self::Retry(cause) if attempts < max_attempts => {
                let factor = 2u32.saturating_pow(attempts.saturating_sub(1));
                LeaseEnd::Retry(first_backoff.saturating_mul(factor).min(MAX_BACKOFF), cause)
            }
            Self::Retry(cause) | Self::Fail(cause) => LeaseEnd::Fail(cause),
        }
    }

    /// For a lease that ran out, which it adds to `crashes`. No job fails for that before it has
    /// had a worker to itself, so a last attempt among others is given back.
    pub fn after_crash(
        attempts: &mut u32,
        max_attempts: u32,
        crashes: &mut u32,
        was_alone: bool,
    ) -> Self {
        *crashes += 1;
        if !was_alone && *attempts >= max_attempts {
            *attempts = max_attempts.saturating_sub(1);
            *crashes = CRASHES_OF_A_SUSPECT.max(*crashes);
        }
        let blame =
            "its worker died while running nothing else; see that worker's log and memory limit";
        match was_alone {
            true if *crashes >= MAX_CRASHES => Self::Fail(blame.to_owned()),
            true => Self::Retry(blame.to_owned()),
            false => Self::Retry("its worker stopped without finishing".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_back_off_up_to_an_hour_until_the_attempts_run_out() {
        let (stop, seconds) = (Stop::Retry("down".into()), Duration::from_secs);
        for (attempts, wait) in [(1, 2), (3, 8), (99, 3600)] {
            assert_eq!(
                stop.lease_end(attempts, 100, seconds(2)),
                LeaseEnd::Retry(seconds(wait), "down")
            );
        }
        assert_eq!(stop.lease_end(100, 100, seconds(2)), LeaseEnd::Fail("down"));
    }

    #[test]
    fn a_job_fails_for_a_crash_only_after_it_ran_alone() {
        let (mut attempts, mut crashes) = (3, 0);
        let mut crash = |alone| Stop::after_crash(&mut attempts, 3, &mut crashes, alone);
        assert!(matches!(
            [crash(false), crash(true), crash(true)],
            [Stop::Retry(_), Stop::Retry(_), Stop::Fail(_)]
        ));
        assert_eq!((attempts, crashes), (2, MAX_CRASHES));
    }
}
