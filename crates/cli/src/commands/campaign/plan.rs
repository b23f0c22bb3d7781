//! A campaign's plan, from flags or from its file.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use nightmend_config::MB;
use nightmend_core::campaign::{Budget, Plan, Remedy, Rollout, Selector};
use nightmend_core::text::Text;

use crate::arguments::NewCampaign;

fn text_of(path: &Path) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = std::fs::File::open(path).and_then(|file| file.take(MB + 1).read_to_end(&mut bytes));
    read.map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    ensure!(bytes.len() as u64 <= MB, "{name} is larger than the limit of 1 MB");
    let text = Text::decode(&bytes).map_err(|error| anyhow!("{name} {error}"))?.unix();
    ensure!(!text.trim().is_empty(), "{name} is empty");
    Ok(text)
}

/// With no `name` of its own, it takes the file's.
pub fn from_file(path: &Path) -> Result<Plan> {
    let beside = |name: &str| {
        text_of(&path.parent().unwrap_or(path).join(name)).map_err(|error| error.to_string())
    };
    let plan = Plan::parse(&text_of(path)?, beside).and_then(|mut plan| {
        if plan.name.trim().is_empty() {
            plan.name = stem(path);
        }
        plan.checked()
    });
    plan.map_err(|error| anyhow!("{}: {error}", path.display()))
}

fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Vec::from_iter(stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()))
        .join("-")
}

pub fn from_flags(flags: NewCampaign) -> Result<Plan> {
    let given = |path: &Option<std::path::PathBuf>| {
        path.as_deref().map(text_of).transpose().map(Option::unwrap_or_default)
    };
    let (listed, mut repositories) = (given(&flags.repo_file)?, flags.repo);
    let entries = Vec::from_iter(crate::input::entries(&listed).map(|(_, entry)| entry));
    ensure!(flags.repo_file.is_none() || !entries.is_empty(), "--repo-file lists no repository");
    repositories.extend(entries);
    let (rollout, budget) = (Rollout::default(), Budget::default());
    let plan = Plan {
        name: flags
            .name
            .or(flags.codemod.as_deref().or(flags.script.as_deref()).map(stem))
            .unwrap_or_default(),
        title: flags.title.unwrap_or_default(),
        deadline: flags.deadline,
        select: Selector {
            advisories: flags.advisory,
            packages: flags.package,
            rules: flags.rule,
            cwes: flags.cwe,
            severity: flags.severity,
            kev: flags.kev,
            repositories,
            exclude: flags.exclude,
            topics: flags.topic,
        },
        remedy: Remedy {
            kind: flags.remedy.unwrap_or_default(),
            rule: given(&flags.codemod)?,
            script: given(&flags.script)?,
            instruction: flags.instruction.unwrap_or_default(),
            tests: flags.tests,
        },
        rollout: Rollout {
            canary: flags.canary.unwrap_or(rollout.canary),
            growth: flags.growth.unwrap_or(rollout.growth),
            largest_wave: flags
                .largest_wave
                .unwrap_or(rollout.largest_wave.max(flags.canary.unwrap_or(0))),
            soak_minutes: flags.soak_minutes.unwrap_or(rollout.soak_minutes),
            halt_percent: flags.halt_percent.unwrap_or(rollout.halt_percent),
            windows: flags.window,
            time_zone: flags.time_zone.unwrap_or(rollout.time_zone),
        },
        budget: Budget { usd: flags.budget.unwrap_or(budget.usd), ..budget },
    };
    Ok(plan.checked()?)
}
