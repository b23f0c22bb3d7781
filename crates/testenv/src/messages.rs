//! Why a package manager's command failed, and whether to try again.

use nightmend_core::Fault;
use nightmend_core::text::{first_few, one_line};
use nightmend_packages::pattern;
use nightmend_sandbox::Output;
use regex::Regex;

use crate::error::{EnvError, Result};

/// How an ecosystem's tools word their output, as regular expressions.
pub struct Patterns {
    /// Shows that the registry is failing, in any letter case.
    pub outage: &'static [&'static str],
    /// A line that says nothing of the cause, in any letter case.
    pub noise: &'static [&'static str],
    /// How the line starts at which the cause begins.
    pub start: &'static [&'static str],
    /// Marks that are left out of the cause.
    pub decoration: &'static [&'static str],
}

impl Patterns {
    pub const NONE: Self = Self { outage: &[], noise: &[], start: &[], decoration: &[] };

    const COMMON: Self = Self {
        outage: &[
            r"got (5\d\d|429)\b|too many (5\d\d error|requests)|\b5\d\d server error|response code:? (5\d\d|429)\b|request failed \W*(5\d\d|429)\b|registry returned a (5\d\d|429)",
        ],
        noise: &[r"^(warning|hint:|help:|at |info )"],
        start: &[r"×|error[:\[ ]|ERROR:|\[ERROR\]"],
        decoration: &[r"^error: |[×│├╰─▶]+ ?"],
    };
}

/// Every ecosystem's patterns together, since one project's scripts may call another's tools.
pub struct Messages {
    outage: Regex,
    noise: Regex,
    start: Regex,
    decoration: Regex,
}

impl Messages {
    pub fn new(all: impl IntoIterator<Item = &'static Patterns>) -> Self {
        let all = Vec::from_iter(all.into_iter().chain([&Patterns::COMMON]));
        let any = |before: &str, part: fn(&Patterns) -> &'static [&'static str]| {
            let parts = Vec::from_iter(all.iter().flat_map(|one| part(one)).copied());
            Regex::new(&format!("{before}(?:{})", parts.join("|"))).expect("a valid pattern")
        };
        Self {
            outage: any("(?i)", |one| one.outage),
            noise: any("(?i)", |one| one.noise),
            start: any("^", |one| one.start),
            decoration: any("", |one| one.decoration),
        }
    }

    /// Tells a registry's outage, which is retried, from the repository's own failure.
    pub fn require_success(&self, output: Output) -> Result<Output> {
        if output.succeeded() {
            return Ok(output);
        }
        if !output.unreachable.is_empty() {
            let hosts = first_few(&output.unreachable, 3);
            return Err(Fault::new(format!(
                "the registry at {hosts} does not answer; check your network"
            ))
            .into());
        }
        if output.refused.is_empty() && self.outage.is_match(&output.text) {
            return Err(Fault::new(format!(
                "the registry is failing: {}",
                self.complaint(&output)
            ))
            .into());
        }
        Err(EnvError::Blocked(self.complaint(&output)))
    }

    /// Why a command failed, on one line.
    pub fn complaint(&self, output: &Output) -> String {
        if output.exit.breached().is_some() {
            return output.exit.to_string();
        }
        let lines: Vec<&str> = output
            .text
            .lines()
            .map(str::trim)
            .filter(|l| !l.is_empty() && !self.noise.is_match(l))
            .collect();
        let first = lines.iter().position(|line| self.start.is_match(line));
        // A traceback ends with its cause.
        let raised = || {
            lines.iter().rposition(|line| {
                pattern!(r"^(E +)?[\w.]*(Error|Exception)( \[\w+\])?: ").is_match(line)
            })
        };
        let first = first.or_else(raised).unwrap_or(lines.len().saturating_sub(2));
        let mut said = one_line(&self.decoration.replace_all(&lines[first..].join(" "), ""), 400);
        if said.is_empty() {
            said = output.exit.to_string();
        }
        match first_few(&output.refused, 3).as_str() {
            "" => said,
            hosts => format!("the proxy refused {hosts} (see `sandbox.allow_hosts`): {said}"),
        }
    }
}
