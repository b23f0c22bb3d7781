//! GitHub's and Gitea's workflows. Of a matrix, the first combination counts.

use nightmend_core::paths;
use nightmend_packages::pattern;
use nightmend_sandbox::ROOT;
use serde_json::Value;

use super::job::{Job, MAX_JOBS, MAX_STEPS, Step};
use super::needs::Service;
use super::repo::Repo;
use super::values::{CHECKOUT, Variables, entries, folder_below, items, scalar, substitute};
use super::{variables, versions};

const MAX_WORKFLOWS: usize = 40;
/// Of the repository's own, in one job.
const MAX_ACTIONS: usize = 3;

pub(super) fn jobs(repo: &Repo<'_>) -> Vec<Job> {
    let is_workflow = |path: &&String| {
        pattern!(r"(?i)^\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml$").is_match(path)
    };
    let mut jobs = Vec::new();
    for path in repo.files.listing().keys().filter(is_workflow).take(MAX_WORKFLOWS) {
        let workflow = repo.yaml(path);
        for (name, job) in entries(&workflow["jobs"]).take(MAX_JOBS - jobs.len()) {
            let name = format!("{} {name}", paths::file_name(path));
            jobs.push(Job {
                source: path.clone(),
                name,
                ..Context { workflow: &workflow, job }.read(repo)
            });
        }
    }
    jobs
}

struct Context<'a> {
    workflow: &'a Value,
    job: &'a Value,
}

impl Context<'_> {
    fn read(&self, repo: &Repo<'_>) -> Job {
        let mut job = Job { env: self.env(&self.workflow["env"]), ..Job::default() };
        job.env.extend(self.env(&self.job["env"]));
        for (host, service) in entries(&self.job["services"]) {
            let image = self.fill(&scalar(&service["image"]).unwrap_or_default());
            let ports = Vec::from_iter(items(&service["ports"]).filter_map(scalar));
            job.services.extend(Service::of_image(
                &image,
                host,
                &self.env(&service["env"]),
                &ports,
            ));
        }
        let container = scalar(&self.job["container"]).or(scalar(&self.job["container"]["image"]));
        job.versions
            .extend(container.and_then(|image| versions::of_image(repo, &self.fill(&image))));
        job.env.extend(self.env(&self.job["container"]["env"]));
        let default = |level: &Value| scalar(&level["defaults"]["run"]["working-directory"]);
        let folder = default(self.job).or(default(self.workflow)).unwrap_or_default();
        let key = repo.own().runtime_names().action_input;
        let mut actions_left = MAX_ACTIONS;
        let steps = items(&self.job["steps"])
            .flat_map(|step| with_local_action(repo, step, &mut actions_left));
        for step in steps.take(MAX_STEPS) {
            if self.rules_out(step["if"].as_str().unwrap_or_default()) {
                continue;
            }
            job.versions
                .extend(scalar(&step["with"][key]).iter().flat_map(|text| self.all_values(text)));
            job.services.extend(step["uses"].as_str().and_then(Service::named_in));
            if let Some(script) = step["run"].as_str() {
                let folder = self.fill(step["working-directory"].as_str().unwrap_or(&folder));
                job.steps.push(Step {
                    folder: folder_below("", &folder),
                    script: self.fill(script),
                    env: self.env(&step["env"]),
                });
            }
        }
        job
    }

    fn env(&self, table: &Value) -> Variables {
        variables::of_yaml(table)
            .into_iter()
            .take(variables::MAX_VARIABLES)
            .map(|(name, value)| (name, self.fill(&value)))
            .collect()
    }

    fn matrix(&self, key: &str) -> Vec<String> {
        let matrix = &self.job["strategy"]["matrix"];
        let listed = Vec::from_iter(items(&matrix[key]).filter_map(scalar));
        let adds_to_first = |row: &&Value| {
            entries(row)
                .all(|(key, value)| items(&matrix[key]).next().is_none_or(|first| first == value))
        };
        if listed.is_empty() {
            items(&matrix["include"])
                .filter(adds_to_first)
                .filter_map(|row| scalar(&row[key]))
                .collect()
        } else {
            listed
        }
    }

    fn all_values(&self, text: &str) -> Vec<String> {
        match pattern!(r"^\$\{\{\s*matrix\.([\w-]+)\s*\}\}$").captures(text.trim()) {
            Some(found) => self.matrix(&found[1]),
            None => vec![self.fill(text)],
        }
    }

    fn rules_out(&self, condition: &str) -> bool {
        let tests = pattern!(r"matrix\.([\w-]+)\s*==\s*'([^']*)'").captures_iter(condition);
        let mut tests = tests.filter(|found| !pattern!("python|node|os").is_match(&found[1]));
        !condition.contains("||")
            && tests
                .any(|found| self.matrix(&found[1]).first().is_some_and(|first| *first != found[2]))
    }

    /// An expression that only the forge could work out becomes nothing.
    fn fill(&self, text: &str) -> String {
        let value = |found: &regex::Captures| match found[1].split_once('.') {
            Some(("matrix", key)) => self.matrix(key).into_iter().next().unwrap_or_default(),
            Some(("env", name)) => scalar(&self.job["env"][name])
                .or(scalar(&self.workflow["env"][name]))
                .unwrap_or_default(),
            Some(("secrets", _)) => variables::PLACEHOLDER.to_owned(),
            Some(("github", "workspace")) => format!("{ROOT}/{CHECKOUT}"),
            Some(("job", rest)) => pattern!(r"ports\W+(\d+)")
                .captures(rest)
                .map(|port| port[1].to_owned())
                .unwrap_or_default(),
            _ => String::new(),
        };
        substitute(pattern!(r"\$\{\{\s*(.*?)\s*\}\}"), text, value)
    }
}

/// The step, then those of the repository's own action that it uses.
fn with_local_action(repo: &Repo<'_>, step: &Value, left: &mut usize) -> Vec<Value> {
    let folder =
        step["uses"].as_str().and_then(|name| name.strip_prefix("./")).filter(|_| *left > 0);
    *left -= usize::from(folder.is_some());
    let files = folder
        .into_iter()
        .flat_map(|folder| ["action.yml", "action.yaml"].map(|name| folder_below(folder, name)));
    let inner =
        files.flat_map(|path| Vec::from_iter(items(&repo.yaml(&path)["runs"]["steps"]).cloned()));
    [step.clone()].into_iter().chain(inner).collect()
}
