//! A scan that leaves no record, only a cache.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use nightmend_config::ScanPolicy;
use nightmend_core::{Base, Fault, Files, Finding, Repository, Scan, TargetKind};
use nightmend_git::{Folder, History, Mirror};
use nightmend_scan::map::RepositoryMap;
use nightmend_scan::{Scanner, Survey};

use crate::triage::survey_through;
use crate::{Engine, Result, blocking};

#[derive(Clone, Copy)]
pub struct ScanOptions {
    pub use_cache: bool,
    /// Search every past version of every file for secrets too.
    pub history: bool,
}

/// Imported findings, with the paths that they have in the repository as it is now.
pub async fn place_imported(
    engine: &Engine,
    repository: &Repository,
    findings: Vec<Finding>,
) -> Result<Vec<Finding>> {
    let mut scanner = engine.scanner(ScanPolicy::default()).await?;
    scanner.imports.findings = findings;
    Ok(survey(engine, &scanner, repository, true).await?.place(scanner.imports.findings))
}

pub async fn map_repository(engine: &Engine, repository: &Repository) -> Result<RepositoryMap> {
    let (inspector, files) = (
        engine.scanner(ScanPolicy::default()).await?.inspector,
        current_files(engine, repository).await?,
    );
    blocking(move || Ok(RepositoryMap::of(&inspector, &*files)?)).await
}

pub(crate) async fn current_files(
    engine: &Engine,
    repository: &Repository,
) -> Result<Arc<dyn Files>> {
    if repository.target.kind == TargetKind::Folder {
        let (root, limits) = (repository.target.location.clone(), engine.settings.limits.clone());
        return Ok(Arc::new(blocking(move || Folder::read(root.as_ref(), &limits)).await?));
    }
    let mirror = engine.mirror(repository)?;
    let (base, _) = engine.update(&mirror, repository, None).await?;
    Ok(Arc::new(blocking(move || mirror.tree(&base.tree)).await?))
}

/// A folder is read in place; a URL goes through its mirror, or through a throwaway one.
async fn survey(
    engine: &Engine,
    scanner: &Scanner,
    repository: &Repository,
    use_cache: bool,
) -> Result<Arc<Survey>> {
    let cache = use_cache.then(|| engine.cache.join("surveys").join(repository.id.as_str()));
    let known = cache.as_deref().and_then(|file| recall(file, scanner));
    let (base, survey) = if repository.target.kind == TargetKind::Folder {
        let (root, limits) = (repository.target.location.clone(), engine.settings.limits.clone());
        let folder = Arc::new(blocking(move || Folder::read(root.as_ref(), &limits)).await?);
        (None, scanner.survey(folder.clone(), &folder.problems).await?)
    } else {
        let scratch = scratch()?;
        let mirror = match use_cache {
            true => engine.mirror(repository)?,
            false => Mirror::open(&scratch.path().join("mirror"), &engine.settings.limits)?,
        };
        let known = known.and_then(|(base, survey)| Some((base?, survey)));
        let (base, survey) = survey_through(engine, &mirror, repository, scanner, known).await?;
        (Some(base), survey)
    };
    if let Some(Err(error)) = cache.map(|file| remember(&file, base.as_ref(), &survey)) {
        tracing::warn!(%error, "the next scan will read every file again");
    }
    Ok(survey)
}

pub async fn scan_without_storing(
    engine: &Engine,
    mut scanner: Scanner,
    repository: &Repository,
    options: ScanOptions,
) -> Result<Scan> {
    let survey = survey(engine, &scanner, repository, options.use_cache).await?;
    if !options.history {
        return Ok(scanner.judge_once(&survey).await?);
    }
    let ((history, _scratch), inspector) =
        (history(engine, repository).await?, Arc::clone(&scanner.inspector));
    let with_past = blocking(move || {
        Ok(survey.with_past(&inspector, &history, History::split, &history.problems))
    });
    Ok(scanner.judge_once(&with_past.await?).await?)
}

/// With the folder that holds it, if it had to be fetched.
async fn history(engine: &Engine, repository: &Repository) -> Result<(History, tempfile::TempDir)> {
    let (target, limits, scratch) =
        (repository.target.clone(), engine.settings.limits.clone(), scratch()?);
    let git = engine.git_access(&target.location, false).await?;
    blocking(move || {
        let history = match target.kind {
            TargetKind::Folder => History::of_folder(target.location.as_ref(), &limits)?,
            TargetKind::Url | TargetKind::Graph => {
                History::of_url(&target.location, &scratch.path().join("history"), &git, &limits)?
            }
        };
        Ok((history, scratch))
    })
    .await
}

fn scratch() -> Result<tempfile::TempDir, Fault> {
    tempfile::tempdir().map_err(|error| Fault::io("create a temporary folder", &error))
}

/// The file is a line of JSON for the base, then the survey.
fn recall(file: &Path, scanner: &Scanner) -> Option<(Option<Base>, Arc<Survey>)> {
    let stored = std::fs::read(file).ok()?;
    let (base, survey) = stored.split_at(stored.iter().position(|byte| *byte == b'\n')?);
    Some((serde_json::from_slice(base).ok()?, scanner.resume(&survey[1..])?))
}

fn remember(file: &Path, base: Option<&Base>, survey: &Survey) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&[serde_json::to_vec(&base)?, vec![b'\n'], survey.encode()].concat())?;
    Ok(new.persist(file).map(drop)?)
}
