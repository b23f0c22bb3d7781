//! `nightmend repo`

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use nightmend_config::MB;
use nightmend_core::text::{Text, count};
use nightmend_core::{Job, Repository, RepositoryId, Source, TargetKind, address};
use nightmend_git::GitError;
use nightmend_server::routes::jobs::JobRequest;
use nightmend_server::routes::repositories::{Added, NewRepositories};

use crate::arguments::RepoCommand;
use crate::client::{Client, escaped};
use crate::invocation::Invocation;
use crate::{Exit, output};

pub async fn repo(invocation: &Invocation, command: RepoCommand) -> Result<Exit> {
    let client = invocation.client().await?;
    match command {
        RepoCommand::Add { urls, file } => {
            let listed = file
                .map(|path| read_list(&path, invocation.settings.limits.file_mb))
                .transpose()?;
            let given = urls.into_iter().map(|url| ("cannot add a repository".to_owned(), url));
            let mut new = NewRepositories { urls: Vec::new() };
            for (place, line) in given.chain(listed.into_iter().flatten()) {
                new.urls.extend(locations(&line).context(place)?);
            }
            let Added { added, repositories } =
                client.post("repositories", &new).await.context("nothing was added")?;
            let known = repositories.len().saturating_sub(added);
            output::message(
                invocation,
                &format!("Added {}; {known} already there.", count(added, "repository")),
            )
        }
        RepoCommand::Discover { organisation, stop: true, .. } => {
            let () = client.delete(&format!("sources?url={}", escaped(&organisation))).await?;
            output::message(
                invocation,
                "It is no longer followed. Its repositories stay on the schedules.",
            )
        }
        RepoCommand::Discover { organisation, include, exclude, topics, .. } => {
            super::discover::discover(
                invocation,
                &client,
                &Source { url: organisation, include, exclude, topics },
            )
            .await
        }
        RepoCommand::List => {
            let repositories: Vec<Repository> =
                client.list("repositories", None, usize::MAX).await?;
            output::listing(
                invocation,
                "repositories",
                &repositories,
                &["ID", "URL"],
                |repository| vec![repository.id.to_string(), repository.target.location.clone()],
            )
        }
        RepoCommand::Triage { url, retry } => {
            let request =
                JobRequest::Triage { repository: added(&client, &url).await?, retry, lane: None };
            let job: Job = client.post("jobs", &request).await?;
            let watch = format!("{} jobs --follow {}", invocation.program(), job.id);
            output::say(invocation, &job, &format!("Enqueued. To watch it: {watch}"))
        }
        RepoCommand::Remove { url } => {
            let () =
                client.delete(&format!("repositories/{}", added(&client, &url).await?)).await?;
            output::message(
                invocation,
                "Removed it from the schedules. Its findings, candidates and approvals are kept.",
            )
        }
    }
}

/// A repository by its URL, or by the id that `repo list` shows.
async fn added(client: &Client, given: &str) -> Result<RepositoryId> {
    if !given.is_empty() && given.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(given.into());
    }
    let found = client.repository_at(&location(given)?).await?.map(|repository| repository.id);
    found.with_context(|| {
        format!("{given} has not been added; `nightmend repo list` shows what has")
    })
}

fn locations(line: &str) -> Result<Vec<String>> {
    // Before it is quoted in any message, since it may hold a password.
    if let Err(error @ GitError::PasswordInUrl) = nightmend_git::parse_target(line) {
        return Err(error.into());
    }
    address::urls_in(line)?.into_iter().map(location).collect()
}

fn location(url: &str) -> Result<String> {
    let target = nightmend_git::parse_target(url)?;
    ensure!(
        target.kind == TargetKind::Url && !url.contains(char::is_whitespace),
        "{url} is not a git URL; workers cannot read this machine's folders"
    );
    Ok(target.location)
}

/// Each URL, with words that say where it stands.
fn read_list(path: &Path, limit_mb: u64) -> Result<Vec<(String, String)>> {
    let name = path.display();
    ensure!(
        path.metadata().map_or(0, |file| file.len()) <= limit_mb * MB,
        "{name} is larger than the limit of {limit_mb} MB (`limits.file_mb`)"
    );
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let text = Text::decode(&bytes).map_err(|error| anyhow!("{name} {error}"))?.unix();
    let place = |number| format!("nothing was added, because of line {number} of {name}");
    let urls =
        Vec::from_iter(crate::input::entries(&text).map(|(number, url)| (place(number), url)));
    ensure!(!urls.is_empty(), "{name} has no URL; put one on each line");
    Ok(urls)
}
