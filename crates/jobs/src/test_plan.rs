//! How each of a repository's projects would be tested here, with its secrets masked.

use nightmend_config::{Central, Policy, RepoConfig};
use nightmend_core::{Ecosystem, Files, Repository};
use nightmend_ecosystems::READERS;
use nightmend_packages::Project;
use nightmend_testenv::plan::{Plan, Way};
use nightmend_testenv::{EnvError, Toolbox};
use nightmend_verify::blocked;
use serde::Serialize;

use crate::scan::current_files;
use crate::{Engine, JobError, Result};

#[derive(Serialize)]
pub struct Outline {
    pub project: String,
    pub ecosystem: String,
    pub read_from: Vec<String>,
    /// Empty, too large or not YAML.
    pub unread: Vec<String>,
    /// In the order in which they are tried.
    pub toolchains: Vec<String>,
    pub setup: Vec<String>,
    pub packages: Vec<String>,
    pub system_packages: Vec<String>,
    pub ways: Vec<WayOutline>,
    pub entry_point: Option<String>,
    pub missing: Vec<String>,
}

#[derive(Serialize)]
pub struct WayOutline {
    pub command: Option<String>,
    pub prepare: Vec<String>,
    pub services: Vec<String>,
    /// Only their names, since a committed value may be a real secret.
    pub variables: Vec<String>,
}

/// Runs none of the repository's code.
pub async fn outlines(
    engine: &Engine,
    repository: &Repository,
    policy: &Policy,
) -> Result<Vec<Outline>> {
    let files = current_files(engine, repository).await?;
    let central = Central::of(&engine.settings, policy, &repository.target.location);
    let (mut projects, mut outlines) = (Vec::<Project>::new(), Vec::new());
    for project in READERS.projects(&*files) {
        // Loose scripts beside a project with a lockfile are no project of their own.
        let stands_for_it = |known: &Project| {
            known.ecosystem() == project.ecosystem()
                && (known.folder == project.folder || project.name().is_empty())
        };
        if !projects.iter().any(stands_for_it) {
            outlines.push(outline(engine.toolbox().await?, &*files, &project, &central).await?);
            projects.push(project);
        }
    }
    Ok(outlines)
}

async fn outline(
    toolbox: &Toolbox,
    files: &dyn Files,
    project: &Project,
    central: &Central,
) -> Result<Outline> {
    let config = RepoConfig::read(files, &project.folder)
        .map_err(|error| JobError::Invalid(error.to_string()))?;
    let (plan, ecosystem) =
        (nightmend_ecosystems::plan(files, project, config, central), project.ecosystem());
    let (toolchains, missing) = blocked(provisions(toolbox, ecosystem, &plan).await)?
        .unwrap_or_else(|cause| (Vec::new(), vec![cause]));
    let masked = |all: &[String]| Vec::from_iter(all.iter().map(|line| nightmend_scan::mask(line)));
    let way = |way: &Way| WayOutline {
        command: way.command.as_deref().map(nightmend_scan::mask),
        prepare: masked(&way.prepare),
        services: way.services.iter().map(|one| one.name.clone()).collect(),
        variables: way.env.keys().cloned().collect(),
    };
    Ok(Outline {
        project: Some(project.name()).filter(|name| !name.is_empty()).unwrap_or(".").to_owned(),
        ecosystem: ecosystem.to_string(),
        read_from: plan.sources.iter().cloned().collect(),
        unread: plan.unread.iter().cloned().collect(),
        setup: masked(&plan.config.test.setup),
        ways: plan.ways.iter().map(way).collect(),
        system_packages: plan.system_packages.into_iter().collect(),
        packages: plan.packages,
        entry_point: plan.entry.map(|entry| nightmend_scan::mask(&entry)),
        toolchains,
        missing,
    })
}

/// The toolchains that would be tried, and what is missing.
async fn provisions(
    toolbox: &Toolbox,
    ecosystem: Ecosystem,
    plan: &Plan,
) -> Result<(Vec<String>, Vec<String>), EnvError> {
    let choices = toolbox.choices(ecosystem, plan).await?;
    let available = toolbox.services(&choices[0]).await?;
    let absent = plan.services().into_iter().filter(|name| !available.has(name));
    let mut missing = Vec::from_iter(absent.map(|name| {
        format!("the service {name}; install its server, or name its folder in `services.folders`")
    }));
    missing.extend(toolbox.lacks_version(ecosystem, plan).await?);
    Ok((choices.iter().map(|one| one.description.clone()).collect(), missing))
}
