//! The limits that a project or the operator sets on the releases that an upgrade may take.

use nightmend_core::Ecosystem;
use nightmend_core::time::Millis;

use crate::age_limit::AgeLimit;
use crate::minimum::Minimum;
use crate::release::{Obstacle, Release};

pub struct ProjectLimits {
    pub ecosystem: Ecosystem,
    pub age_limits: Vec<AgeLimit>,
    pub minimum: Option<Minimum>,
    /// Packages that the project's users never install, so that its minimum runtime does not bind them.
    pub for_development: Vec<String>,
}

impl ProjectLimits {
    /// The strictest of the cut-offs.
    pub fn before(&self) -> Option<Millis> {
        self.age_limits.iter().filter(|limit| limit.is_general()).map(AgeLimit::moment).min()
    }

    /// What rules out `release`. One that is `locked` may have passed the minimum runtime already.
    pub fn obstacle(
        &self,
        name: &str,
        release: &Release,
        locked: Option<&Release>,
    ) -> Option<Obstacle> {
        let subject = format!("{name} {}", release.version);
        let minimum =
            self.minimum.as_ref().filter(|_| !self.for_development.iter().any(|dev| dev == name));
        if let Some(cause) = minimum.and_then(|one| one.objection(self.ecosystem, release, locked))
        {
            return Some(format!("{subject} {cause}").into());
        }
        let binding = self.age_limits.iter().filter(|limit| limit.rules_out(name, release));
        Some(binding.min_by_key(|limit| (limit.is_age(), limit.moment()))?.obstacle(&subject))
    }
}
