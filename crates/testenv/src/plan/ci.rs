//! Travis, GitLab and CircleCI.

use serde_json::Value;

use super::job::{Job, MAX_JOBS, Step};
use super::needs::Service;
use super::repo::Repo;
use super::values::{Variables, entries, items, scalar};
use super::{variables, versions};

pub(super) fn jobs(repo: &Repo<'_>) -> Vec<Job> {
    let mut jobs = Vec::new();
    let mut add = |path: &str, read: fn(&Repo<'_>, &Value) -> Vec<Job>| {
        if repo.files.has(path) {
            jobs.extend(
                read(repo, &repo.yaml(path))
                    .into_iter()
                    .map(|job| Job { source: path.to_owned(), ..job }),
            );
        }
    };
    add(".gitlab-ci.yml", gitlab);
    add(".circleci/config.yml", circle);
    add(".travis.yml", travis);
    jobs
}

fn steps<'a>(scripts: impl IntoIterator<Item = &'a Value>) -> Vec<Step> {
    let lines = Vec::from_iter(scripts.into_iter().flat_map(items).filter_map(scalar));
    vec![Step { script: lines.join("\n"), ..Step::default() }]
}

fn travis(repo: &Repo<'_>, file: &Value) -> Vec<Job> {
    let language = repo.own().runtime_names().travis_language;
    let mut all = repo.all().map(|one| one.runtime_names());
    let usual = Value::from(
        all.find(|one| file["language"] == one.travis_language).map_or("", |one| one.travis_script),
    );
    let script = if file["script"].is_null() { &usual } else { &file["script"] };
    // Each item of a bare list is another combination.
    let lines =
        items(&file["env"]["global"]).chain(items(&file["env"]).take(1)).filter_map(Value::as_str);
    let services = items(&file["services"])
        .filter_map(Value::as_str)
        .chain(entries(&file["addons"]).map(|(name, _)| name.as_str()));
    vec![Job {
        env: lines.flat_map(variables::assignments).collect(),
        services: services.filter_map(Service::named_in).collect(),
        steps: steps([&file["before_install"], &file["install"], &file["before_script"], script]),
        versions: items(&file[language]).filter_map(scalar).collect(),
        ..Job::default()
    }]
}

fn gitlab(repo: &Repo<'_>, file: &Value) -> Vec<Job> {
    let jobs = entries(file)
        .filter(|(name, job)| !name.starts_with('.') && job.is_object())
        .take(MAX_JOBS);
    jobs.map(|(name, job)| {
        let parent = items(&job["extends"])
            .next()
            .and_then(Value::as_str)
            .map_or(&Value::Null, |parent| &file[parent]);
        let levels = [job, parent, &file["default"], file];
        let setting = |key: &str| {
            levels
                .iter()
                .map(|level| &level[key])
                .find(|value| !value.is_null())
                .unwrap_or(&Value::Null)
        };
        let env: Variables =
            levels.iter().rev().flat_map(|level| variables::of_yaml(&level["variables"])).collect();
        let image = |value: &Value| scalar(value).or(scalar(&value["name"])).unwrap_or_default();
        let service = |value: &Value| {
            let name = image(value);
            let host = value["alias"].as_str().or(name.split(':').next()).unwrap_or_default();
            Service::of_image(&name, host, &env, &[])
        };
        Job {
            name: name.clone(),
            services: items(setting("services")).filter_map(service).collect(),
            steps: steps([setting("before_script"), setting("script")]),
            versions: Vec::from_iter(versions::of_image(repo, &image(setting("image")))),
            env,
            ..Job::default()
        }
    })
    .collect()
}

fn circle(repo: &Repo<'_>, file: &Value) -> Vec<Job> {
    let image = |container: &Value| scalar(&container["image"]).unwrap_or_default();
    let env = |level: &Value| variables::of_yaml(&level["environment"]);
    let service = |container: &Value| {
        let host = container["name"].as_str().unwrap_or("localhost");
        Service::of_image(&image(container), host, &env(container), &[])
    };
    let step = |step: &Value| {
        let script = scalar(&step["run"]).or(scalar(&step["run"]["command"]))?;
        Some(Step { script, env: env(&step["run"]), ..Step::default() })
    };
    let read = |(name, job): (&String, &Value)| Job {
        name: name.clone(),
        env: env(&job["docker"][0]).into_iter().chain(env(job)).collect(),
        services: items(&job["docker"]).skip(1).filter_map(service).collect(),
        steps: items(&job["steps"]).filter_map(step).collect(),
        versions: Vec::from_iter(versions::of_image(repo, &image(&job["docker"][0]))),
        ..Job::default()
    };
    entries(&file["jobs"]).map(read).collect()
}
