//! What a campaign is asked to do: its file, and the body that the API takes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::remedy::require;
use super::window::Window;
use super::{BadPlan, Remedy, RemedyKind, Selector};
use crate::budget::Spend;
use crate::text::one_line;
use crate::time::{self, Millis};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// Made from what it selects, unless given.
    pub name: String,
    /// Of the pull requests that a rule, a script or the agent makes.
    pub title: String,
    /// A date, such as 2030-01-31.
    pub deadline: Option<String>,
    pub select: Selector,
    pub remedy: Remedy,
    pub rollout: Rollout,
    pub budget: Budget,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollout {
    /// The pull requests of the first wave.
    pub canary: u32,
    /// A wave is up to this many times as large as the largest before it.
    pub growth: u32,
    pub largest_wave: u32,
    /// How long a wave is watched before the next.
    pub soak_minutes: u32,
    /// It halts when more than this share of a wave, or of all, fails its CI or is refused.
    pub halt_percent: u32,
    /// When pull requests may open, such as `mon-fri 09:00-17:00`. None means always.
    pub windows: Vec<String>,
    pub time_zone: String,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            canary: 1,
            growth: 4,
            largest_wave: 100,
            soak_minutes: 30,
            halt_percent: 20,
            windows: Vec::new(),
            time_zone: "UTC".to_owned(),
        }
    }
}

/// What models may cost. Tokens count for those with no known price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub usd: f64,
    pub tokens: u64,
    pub usd_per_run: f64,
    pub tokens_per_run: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { usd: 50.0, tokens: 20_000_000, usd_per_run: 10.0, tokens_per_run: 4_000_000 }
    }
}

impl Budget {
    pub fn whole(&self) -> Spend {
        Spend::budget(self.usd, self.tokens)
    }

    /// The most that so many runs can cost.
    pub fn for_runs(&self, runs: usize) -> Spend {
        let tokens = self.tokens_per_run.saturating_mul(runs as u64);
        Spend::budget(self.usd_per_run * runs as f64, tokens).at_most(self.whole())
    }
}

impl Plan {
    /// From a file's text. `beside` reads the files that `rule_file` and `script_file` name.
    pub fn parse(
        text: &str,
        beside: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Self, BadPlan> {
        let mut table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            BadPlan(format!(
                "line {} is not TOML: {}",
                before.matches('\n').count() + 1,
                error.message()
            ))
        })?;
        if let Some(date) = table.get_mut("deadline")
            && let Some(bare) = date.as_datetime()
        {
            *date = bare.to_string().into();
        }
        if let Some(remedy) = table.get_mut("remedy").and_then(toml::Value::as_table_mut) {
            for key in ["rule", "script"] {
                let Some(path) = remedy.remove(&format!("{key}_file")) else { continue };
                let path =
                    path.as_str().filter(|_| !remedy.contains_key(key)).ok_or_else(|| {
                        BadPlan(format!("`{key}_file` is one path, and stands in place of `{key}`"))
                    })?;
                remedy.insert(key.to_owned(), beside(path).map_err(BadPlan)?.into());
            }
        }
        if let Some(select) = table.get_mut("select").and_then(toml::Value::as_table_mut) {
            for (key, value) in select.iter_mut() {
                match value.as_str() {
                    Some(word) if key == "severity" => *value = word.to_lowercase().into(),
                    Some(one) if key != "kev" => *value = vec![one.to_owned()].into(),
                    _ => {}
                }
            }
        }
        table
            .try_into()
            .map_err(|error: toml::de::Error| BadPlan(one_line(&error.to_string(), 400)))
    }

    /// With its name and its kind of remedy filled in.
    pub fn checked(mut self) -> Result<Self, BadPlan> {
        self.select.tidy()?;
        self.remedy.tidy()?;
        self.rollout.check()?;
        self.name = self.name.trim().to_lowercase();
        if self.name.is_empty() {
            self.name = self.select.suggested_name();
        }
        require(!self.name.is_empty(), "the campaign needs a `name`")?;
        require(
            self.name.parse::<crate::ids::ProjectId>().is_ok(),
            "`name` is up to 64 letters, digits, dots and dashes, and starts with a letter or digit",
        )?;
        self.title = one_line(&self.title, 120);
        self.deadline =
            self.deadline.map(|date| date.trim().to_owned()).filter(|date| !date.is_empty());
        require(
            self.deadline.is_none() || self.due_at().is_some(),
            "`deadline` is a date, such as 2030-01-31",
        )?;
        require(
            [self.budget.usd, self.budget.usd_per_run].iter().all(|usd| (0.0..=1e9).contains(usd)),
            "a budget is a number of dollars, from 0 up",
        )?;
        require(
            self.select.names_findings() || self.remedy.is_own(),
            "say what to fix: select an advisory, a package, a rule, a CWE, a severity or KEV, \
             or give a rule, a script or an instruction",
        )?;
        require(
            self.select.names_findings()
                || self.remedy.kind != RemedyKind::Agent
                || !self.remedy.instruction.is_empty(),
            "the agent needs an `instruction`, or findings to fix",
        )?;
        require(
            self.remedy.kind != RemedyKind::Codemod
                || (self.select.advisories.is_empty() && self.select.packages.is_empty()),
            "a codemod cannot mend an advisory or a package; select rules or repositories, or use a script or the agent",
        )?;
        require(
            self.select.is_given(),
            "say where: select findings or repositories; the pattern `*` takes them all",
        )?;
        Ok(self)
    }

    pub fn due_at(&self) -> Option<Millis> {
        time::end_of_day(self.deadline.as_ref()?)
    }
}

impl Rollout {
    fn check(&self) -> Result<(), BadPlan> {
        require(
            (1..=self.largest_wave).contains(&self.canary) && self.growth >= 1,
            "`canary` and `growth` are 1 or more, and `largest_wave` is no smaller than `canary`",
        )?;
        require(self.halt_percent <= 100, "`halt_percent` is from 0 to 100")?;
        require(self.windows.len() <= 20, "give at most 20 `windows`")?;
        for window in &self.windows {
            let problem = format!(
                "`{}` is not a window, such as `mon-fri 09:00-17:00`, on a clock of 24 hours",
                one_line(window, 60)
            );
            require(Window::parse(window).is_some(), &problem)?;
        }
        let problem = format!(
            "`{}` is not a time zone; give a name such as Europe/Berlin",
            one_line(&self.time_zone, 60)
        );
        require(jiff::tz::TimeZone::get(&self.time_zone).is_ok(), &problem)
    }

    pub fn is_in_window(&self, now: Millis) -> bool {
        let zone = jiff::tz::TimeZone::get(&self.time_zone).unwrap_or(jiff::tz::TimeZone::UTC);
        let clock = zone.to_datetime(time::timestamp(now));
        let mut windows = self.windows.iter().filter_map(|text| Window::parse(text));
        self.windows.is_empty() || windows.any(|window| window.contains(clock))
    }
}
