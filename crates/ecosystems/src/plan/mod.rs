//! How to test a project, worked out from what its repository already says.

mod ci;
mod commands;
mod compose;
mod entry;
mod github;
mod needs;
mod runners;
mod script;
mod steps;
#[cfg(test)]
mod tests;
mod variables;
mod versions;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use nightmend_config::policy::Central;
use nightmend_config::repo_config::RepoConfig;
use nightmend_config::settings::Additions;
use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use serde::Serialize;
use serde_json::Value;

pub use entry::Entry;
pub use needs::Service;
pub(crate) use variables::PLACEHOLDER;
pub use versions::Wishes;

use steps::Routine;

use crate::Project;
use crate::python::Layout;

/// No file that describes a test environment is larger.
const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_SCRIPT_LEN: usize = 16 * 1024;
const MAX_JOBS: usize = 100;

type Variables = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Plan {
    /// The repository's own, under the central settings.
    pub config: RepoConfig,
    pub additions: Additions,
    pub versions: Wishes,
    /// To be tried in turn on the base.
    pub ways: Vec<Way>,
    /// Python packages that its CI installs beside the locked ones.
    pub packages: Vec<String>,
    /// The project's own that its CI installs.
    pub extras: BTreeSet<String>,
    /// The variables by which its build backends take the version that they would ask git for.
    pub version_variables: Vec<&'static str>,
    /// Those that its CI or Dockerfile installs. nightmend only names them.
    pub system_packages: BTreeSet<String>,
    pub entry: Option<Entry>,
    /// The files that all this was read from.
    pub sources: BTreeSet<String>,
    /// Those that would have been, if they were YAML.
    pub unread: BTreeSet<String>,
}

/// One way to run the tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Way {
    /// With none, the ecosystem's usual one.
    pub command: Option<String>,
    pub prepare: Vec<String>,
    pub env: Variables,
    pub services: Vec<Service>,
}

impl Way {
    /// Whether its command may pick only some of the tests.
    pub(crate) fn may_be_narrow(&self) -> bool {
        let whole = crate::pattern!(
            r"^python (-m pytest|\S*manage\.py test)( (--(cov|continue|maxfail|noinput|verbos)\S*|-[vqsxr]\w*|\.))*$|^\w+ test\n"
        );
        self.command.as_ref().is_some_and(|command| !whole.is_match(command))
    }
}

/// One job of a CI system, or what a tool such as tox does in its place.
#[derive(Default)]
struct Job {
    source: String,
    name: String,
    env: Variables,
    services: Vec<Service>,
    steps: Vec<Step>,
    /// Of the project's own runtime.
    versions: Vec<String>,
}

#[derive(Clone, Default)]
struct Step {
    /// From the top of the repository.
    folder: String,
    script: String,
    env: Variables,
}

/// A repository, as one of its projects sees it.
struct Reader<'a> {
    files: &'a dyn Files,
    project: &'a Project,
    unread: RefCell<BTreeSet<String>>,
    layout: OnceCell<Layout>,
}

impl Reader<'_> {
    /// Empty if it is absent or too large.
    fn text(&self, path: &str) -> String {
        Some(self.files.text_or_empty(path))
            .filter(|text| text.len() <= MAX_FILE_BYTES)
            .unwrap_or_default()
    }

    fn yaml(&self, path: &str) -> Value {
        let text = self.text(path);
        let document = serde_saphyr::from_str(&text).ok().filter(Value::is_object);
        self.unread
            .borrow_mut()
            .extend((document.is_none() && self.files.has(path)).then(|| path.to_owned()));
        document.unwrap_or_default()
    }

    fn manifest(&self) -> Value {
        serde_json::from_str(&self.text(&self.project.path("package.json"))).unwrap_or_default()
    }

    /// Those of these files that the project's folder has, or else the top of the repository.
    fn nearby(&self, names: &[&str]) -> Vec<String> {
        let find = |name: &&str| {
            [self.project.path(name), (*name).to_owned()]
                .into_iter()
                .find(|path| self.files.has(path))
        };
        names.iter().filter_map(find).collect()
    }

    fn is(&self, ecosystem: Ecosystem) -> bool {
        self.project.ecosystem() == ecosystem
    }
}

impl Plan {
    pub fn read(
        files: &dyn Files,
        project: &Project,
        mut config: RepoConfig,
        central: &Central,
    ) -> Self {
        config.test = central.test.clone().over(config.test);
        let reader = Reader { files, project, unread: RefCell::default(), layout: OnceCell::new() };
        let (job, routine) = testing_job(&reader);
        let mut sources = routine.sources.clone();
        sources.extend(Some(job.source.clone()).filter(|source| !source.is_empty()));
        let mut system_packages = routine.system_packages.clone();
        for path in reader.nearby(&["Dockerfile"]) {
            system_packages.extend(
                script::lines(&reader.text(&path))
                    .iter()
                    .flat_map(|line| commands::system_packages(line)),
            );
        }
        Self {
            versions: Wishes::read(
                &reader,
                &job.versions,
                config.test.version.as_deref(),
                &mut sources,
            ),
            ways: ways(&reader, &job, &routine, &config, &mut sources),
            entry: Entry::read(&reader, config.test.start.as_deref()),
            additions: central.additions.clone(),
            packages: routine.packages,
            extras: routine.extras,
            version_variables: versions::variables_for_git(&reader),
            system_packages,
            sources,
            unread: reader.unread.take(),
            config,
        }
    }

    /// The services that any way has.
    pub fn services(&self) -> BTreeSet<&str> {
        self.ways
            .iter()
            .flat_map(|way| &way.services)
            .map(|service| service.name.as_str())
            .collect()
    }
}

/// The job that most plainly runs this project's tests.
fn testing_job(reader: &Reader<'_>) -> (Job, Routine) {
    let jobs = github::jobs(reader)
        .into_iter()
        .chain(ci::jobs(reader))
        .take(MAX_JOBS)
        .chain(runners::jobs(reader));
    let testing =
        jobs.map(|job| (Routine::of(reader, &job), job)).filter(|(routine, _)| routine.runs_tests);
    let rank = |(routine, job): &(Routine, Job)| {
        let is_aside = crate::pattern!(r"(?i)e2e|end.to.end|cypress|playwright|browser|release|publish|deploy|nightly|windows|mac").is_match(&job.name);
        (
            is_aside,
            !routine.is_in_its_folder,
            job.services.is_empty() && routine.services.is_empty(),
        )
    };
    testing.min_by_key(rank).map(|(routine, job)| (job, routine)).unwrap_or_default()
}

/// What its tests are said to need; then that with what developers are told to set up; then nothing.
fn ways(
    reader: &Reader<'_>,
    job: &Job,
    routine: &Routine,
    config: &RepoConfig,
    sources: &mut BTreeSet<String>,
) -> Vec<Way> {
    let mut stated = Way { prepare: routine.prepare.clone(), ..Way::default() };
    stated.env = variables::in_files(reader, &variables::FOR_TESTS, sources);
    stated.env.extend(job.env.clone().into_iter().chain(routine.env.clone()));
    stated.services = [job.services.clone(), routine.services.clone()].concat();

    let mut suggested =
        Way { env: variables::in_files(reader, &variables::EXAMPLES, sources), ..stated.clone() };
    suggested.env = compose::image_variables(reader).into_iter().chain(suggested.env).collect();
    compose::add(reader, &mut suggested, sources);
    suggested.env.retain(|name, _| !variables::chooses_a_mode(name));
    suggested.env.extend(stated.env.clone());
    suggested.services.extend(needs::by_drivers(reader));

    let mut settings = [stated, suggested, Way::default()];
    for way in &mut settings {
        way.env = variables::settled(&way.env);
        way.env.extend(config.test.env.clone());
        way.services = needs::settle(&way.services, &way.env, config.test.services.as_deref());
        variables::drop_mongodb_logins(&mut way.env);
    }
    settings[1].services.iter_mut().for_each(Service::add_test_databases);
    let has_database = settings[1].services.iter().any(Service::is_sql);
    if has_database
        && routine.prepare.is_empty()
        && reader.files.has(&reader.project.path("alembic.ini"))
    {
        settings[1].prepare.push("alembic upgrade head".to_owned());
    }
    let declared = Some(routine.commands.join("\n")).filter(|script| !script.is_empty());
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

/// Nothing if the text would grow past all reason, as one that is made to can.
fn substitute(
    pattern: &regex::Regex,
    text: &str,
    mut value: impl FnMut(&regex::Captures) -> String,
) -> String {
    let mut size = text.len();
    let bounded = |found: &regex::Captures| {
        let value = if size > MAX_SCRIPT_LEN { String::new() } else { value(found) };
        size += value.len();
        value
    };
    let done = pattern.replace_all(text, bounded).into_owned();
    if size > MAX_SCRIPT_LEN { String::new() } else { done }
}

/// A YAML scalar as a shell would get it.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A list's items, or a lone value.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter(|item| !item.is_null())
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn folder_below(folder: &str, relative: &str) -> String {
    paths::resolve(folder, relative).unwrap_or_else(|| folder.to_owned())
}
