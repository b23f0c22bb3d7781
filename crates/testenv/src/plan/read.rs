//! Puts together what a repository's files say of its tests.

use std::cell::RefCell;
use std::collections::BTreeSet;

use nightmend_config::{Central, RepoConfig};
use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{Project, Shared};

use super::job::{Job, MAX_JOBS};
use super::model::{Plan, Way};
use super::needs::{self, Service};
use super::repo::{Conventions, Repo};
use super::steps::TestSteps;
use super::versions::RuntimeVersions;
use super::{ci, compose, github, runners, script, variables};

impl Plan {
    pub fn read(
        files: &dyn Files,
        project: &Project,
        mut config: RepoConfig,
        central: &Central,
        conventions: fn(Ecosystem) -> &'static dyn Conventions,
    ) -> Self {
        config.test = central.test.clone().over(config.test);
        let repo = Repo {
            files,
            project,
            conventions,
            unread: RefCell::default(),
            shared: Shared::default(),
        };
        let start = config.test.start.as_deref().map(|command| command.trim().to_owned());
        let start = start.or_else(|| repo.own().entry_point(&repo));
        let (job, steps) = testing_job(&repo);
        let mut sources = steps.sources.clone();
        sources.extend(Some(job.source.clone()).filter(|source| !source.is_empty()));
        let mut system_packages = steps.system_packages.clone();
        for path in repo.nearby(&["Dockerfile"]) {
            system_packages.extend(
                script::lines(&repo.text(&path))
                    .iter()
                    .flat_map(|line| script::system_packages(line)),
            );
        }
        Self {
            versions: RuntimeVersions::read(
                &repo,
                &job.versions,
                config.test.version.as_deref(),
                &mut sources,
            ),
            ways: ways(&repo, &job, &steps, &config, &mut sources),
            entry: start.filter(|command| !command.is_empty()),
            additions: central.additions.clone(),
            packages: steps.packages,
            extras: steps.extras,
            version_variables: repo.own().version_variables(&repo),
            system_packages,
            sources,
            unread: repo.unread.take(),
            config,
        }
    }
}

/// The job that most plainly runs this project's tests.
fn testing_job(repo: &Repo<'_>) -> (Job, TestSteps) {
    let jobs = github::jobs(repo)
        .into_iter()
        .chain(ci::jobs(repo))
        .take(MAX_JOBS)
        .chain(runners::jobs(repo));
    let testing =
        jobs.map(|job| (TestSteps::of(repo, &job), job)).filter(|(steps, _)| steps.runs_tests);
    let rank = |(steps, job): &(TestSteps, Job)| {
        let is_aside = nightmend_packages::pattern!(r"(?i)e2e|end.to.end|cypress|playwright|browser|release|publish|deploy|nightly|windows|mac").is_match(&job.name);
        (is_aside, !steps.is_in_its_folder, job.services.is_empty() && steps.services.is_empty())
    };
    testing.min_by_key(rank).map(|(steps, job)| (job, steps)).unwrap_or_default()
}

/// What its tests are said to need; then that with what developers are told to set up; then nothing.
fn ways(
    repo: &Repo<'_>,
    job: &Job,
    steps: &TestSteps,
    config: &RepoConfig,
    sources: &mut BTreeSet<String>,
) -> Vec<Way> {
    let mut stated = Way { prepare: steps.prepare.clone(), ..Way::default() };
    stated.env = variables::in_files(repo, &variables::FOR_TESTS, sources);
    stated.env.extend(job.env.clone().into_iter().chain(steps.env.clone()));
    stated.services = [job.services.clone(), steps.services.clone()].concat();

    let mut suggested =
        Way { env: variables::in_files(repo, &variables::EXAMPLES, sources), ..stated.clone() };
    suggested.env = compose::image_variables(repo).into_iter().chain(suggested.env).collect();
    compose::add(repo, &mut suggested, sources);
    suggested.env.retain(|name, _| !variables::chooses_a_mode(name));
    suggested.env.extend(stated.env.clone());
    suggested.services.extend(needs::by_drivers(repo));

    let mut settings = [stated, suggested, Way::default()];
    for way in &mut settings {
        way.env = variables::settled(repo, &way.env);
        way.env.extend(config.test.env.clone());
        way.services = needs::settle(&way.services, &way.env, config.test.services.as_deref());
        variables::drop_mongodb_logins(&mut way.env);
    }
    settings[1].services.iter_mut().for_each(Service::add_test_databases);
    let has_database = settings[1].services.iter().any(Service::is_sql);
    if has_database && steps.prepare.is_empty() {
        settings[1].prepare.extend(repo.own().migration(repo));
    }
    let declared = Some(steps.commands.join("\n")).filter(|script| !script.is_empty());
    let order = match (&config.test.command, &declared) {
        (None, None) | (Some(_), _) => vec![(0, &None), (1, &None), (2, &None)],
        _ => vec![(0, &declared), (1, &declared), (0, &None), (1, &None), (2, &None)],
    };
    let mut ways = Vec::new();
    for (index, command) in order {
        let mut way = Way {
            command: config.test.command.clone().or(command.clone()),
            ..settings[index].clone()
        };
        way.prepare = config.test.prepare.clone().unwrap_or(way.prepare);
        ways.extend(Some(way).filter(|way| !ways.contains(way)));
    }
    ways
}
