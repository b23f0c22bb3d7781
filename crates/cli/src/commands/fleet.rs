//! `nightmend repo`, `schedule`, `jobs` and `workers`

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use nightmend_core::schedule::Schedule;
use nightmend_core::settings::MB;
use nightmend_core::target::{Repository, TargetKind};
use nightmend_core::text::{Text, count, one_line};
use nightmend_core::time;
use serde::Serialize;

use crate::arguments::{Format, RepoCommand, ScheduleCommand};
use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::{Exit, output};

pub async fn repo(invocation: &Invocation, command: RepoCommand) -> Result<Exit> {
    let store = invocation.store().await?;
    match command {
        RepoCommand::Add { urls, file } => {
            let listed = file
                .map(|path| read_list(&path, invocation.settings.limits.file_mb))
                .transpose()?
                .unwrap_or_default();
            let mut distinct = BTreeMap::new();
            for (place, url) in urls
                .into_iter()
                .map(|url| ("cannot add a repository".to_owned(), url))
                .chain(listed)
            {
                let repository = remote(invocation, &url).context(place)?;
                distinct.insert(repository.id.clone(), repository);
            }
            let added = store.enrol(&Vec::from_iter(distinct.values().cloned())).await?;
            let known = distinct.len() - added;
            output::message(
                invocation,
                &format!("Added {}; {known} already there.", count(added, "repository")),
            )
        }
        RepoCommand::List => {
            let repositories = store.enrolled(&invocation.project).await?;
            listing(invocation, "repositories", &repositories, &["ID", "URL"], |r| {
                vec![r.id.to_string(), r.target.location.clone()]
            })
        }
        RepoCommand::Remove { url } => {
            store.withdraw(&remote(invocation, &url)?).await?;
            output::message(
                invocation,
                "Removed it from the schedules. Its findings, candidates and approvals are kept.",
            )
        }
    }
}

fn remote(invocation: &Invocation, url: &str) -> Result<Repository> {
    let target = nightmend_git::parse_target(url)?;
    ensure!(
        target.kind == TargetKind::Url && !url.contains(char::is_whitespace),
        "{url} is not a git URL; workers cannot read this machine's folders"
    );
    Ok(Repository::new(&invocation.project, target))
}

/// Each URL, with words that say where it stands.
fn read_list(path: &Path, limit_mb: u64) -> Result<Vec<(String, String)>> {
    let name = path.display();
    ensure!(
        path.metadata().map_or(0, |file| file.len()) <= limit_mb * MB,
        "{name} is larger than the limit of {limit_mb} MB (`limits.file_mb`)"
    );
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let text =
        Text::decode(&bytes).map_err(|error| anyhow!("{name} {error}; save it as UTF-8"))?.unix();
    let urls = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let words: Vec<&str> =
            line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let place = format!("nothing was added, because of line {number} of {name}");
        (!words.is_empty()).then(|| (place, words.join(" ").trim_matches('"').to_owned()))
    });
    Ok(urls.collect())
}

pub async fn schedule(invocation: &Invocation, command: ScheduleCommand) -> Result<Exit> {
    let (store, project) = (invocation.store().await?, &invocation.project);
    match command {
        ScheduleCommand::Set { name, cron, time_zone, window_minutes } => {
            let schedule = Schedule {
                project: project.clone(),
                name: one_line(&name, 64),
                cron,
                time_zone,
                window_minutes,
                last_slot: time::now(),
            };
            schedule.due(schedule.last_slot)?;
            store.set_schedule(&schedule).await?;
            output::message(
                invocation,
                &format!("Set {}. It fires while `nightmend scheduler` runs.", schedule.name),
            )
        }
        ScheduleCommand::List => {
            let headers = ["NAME", "CRON", "TIME ZONE", "WINDOW"];
            listing(
                invocation,
                "schedules",
                &store.schedules(Some(project)).await?,
                &headers,
                |s| {
                    vec![
                        s.name.clone(),
                        s.cron.clone(),
                        s.time_zone.clone(),
                        count(s.window_minutes as usize, "minute"),
                    ]
                },
            )
        }
        ScheduleCommand::Remove { name } => {
            store.remove_schedule(project, &name).await?;
            output::message(invocation, &format!("Removed {name}."))
        }
    }
}

pub async fn jobs(invocation: &Invocation, limit: u32, cancel: Option<String>) -> Result<Exit> {
    let store = invocation.store().await?;
    if let Some(id) = cancel {
        let cancelled = store.cancel(&invocation.project, &id.into()).await?;
        return output::message(
            invocation,
            if cancelled { "Cancelled." } else { "It had already finished." },
        );
    }
    let headers = ["ID", "KIND", "STATE", "ATTEMPTS", "REPOSITORY", "ERROR"];
    listing(
        invocation,
        "jobs",
        &store.recent_jobs(&invocation.project, limit).await?,
        &headers,
        |job| {
            let repository = job.repository.as_ref().map(ToString::to_string).unwrap_or_default();
            let error = one_line(job.error.as_deref().unwrap_or_default(), 120);
            vec![
                job.id.to_string(),
                job.kind.clone(),
                job.state.to_string(),
                job.attempts.to_string(),
                repository,
                error,
            ]
        },
    )
}

pub async fn workers(invocation: &Invocation) -> Result<Exit> {
    let workers = invocation.store().await?.workers().await?;
    listing(invocation, "workers", &workers, &["NAME", "KINDS", "JOBS", "LAST SEEN"], |w| {
        vec![
            w.name.clone(),
            w.kinds.clone(),
            format!("{} of {}", w.running, w.concurrency),
            format!("{} s ago", w.silent_seconds),
        ]
    })
}

fn listing<T: Serialize>(
    invocation: &Invocation,
    noun: &str,
    items: &[T],
    headers: &[&str],
    row: impl Fn(&T) -> Vec<String>,
) -> Result<Exit> {
    match invocation.format {
        Format::Json => output::json(&serde_json::json!({noun: items}))?,
        Format::Table if items.is_empty() => output::print(&format!("There are no {noun}.\n"))?,
        Format::Table => output::print(&table(
            headers,
            items.iter().map(|item| row(item).into_iter().map(Cell::plain).collect()).collect(),
        ))?,
    }
    Ok(Exit::Done)
}
