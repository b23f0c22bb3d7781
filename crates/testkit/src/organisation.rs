//! Many small repositories in one organisation on Gitea, with a fleet that works on them.

use std::time::{Duration, Instant};

use nightmend_llm::fake::{FakeModel, Provider, Turn};
use serde_json::{Value, json};

use crate::gitea::{self, Gitea};
use crate::services::Role;
use crate::{Ran, World, binary, eventually};

pub type Sources = Vec<(String, String)>;

/// The unsafe calls that [`service`] can have.
pub const LOADERS: [&str; 3] = ["pickle.loads", "pickle.load", "marshal.loads"];

/// A tested Python project that pins `plain`, and has one of the [`LOADERS`]. Its folders, names,
/// line endings and other lines all follow from `number`.
pub fn service(number: usize, plain: &str, loader: &str) -> Sources {
    let (folder, module) = (
        ["", "backend/", "services/api/"][number % 3],
        ["app", "store", "codec", "wire"][number % 4],
    );
    let (name, library) =
        (["data", "blob", "payload", "raw", "body"][number % 5], loader.split('.').next().unwrap());
    let pins = match number % 4 {
        0 => format!("plain=={plain}\n"),
        1 => format!("# Service {number}\nbystander==1.0.0\nplain=={plain}\n"),
        2 => format!("plain=={plain}  # kept low\nsibling==1.0.0\n"),
        _ => format!("sibling==1.0.0\r\n\r\nplain=={plain}\r\nbystander==1.0.0\r\n"),
    };
    let body = match number % 3 {
        0 => format!("    return {loader}({name})\n"),
        1 => format!("    value = {loader}({name})\n    return value\n"),
        _ => format!(
            "    if {name} is not None:\n        return dict({loader}({name}))\n    return {{}}\n"
        ),
    };
    let constants =
        String::from_iter((0..number % 7).map(|line| format!("LIMIT_{line} = {number}\n")));
    let source = format!(
        "import {library}\n\nimport plain\n\n{constants}\n\ndef answer():\n    return plain.answer()\n\n\ndef restore({name}):\n{body}"
    );
    let tests = format!(
        "import unittest\n\nimport {module}\n\n\nclass Cases(unittest.TestCase):\n    def test_answer(self):\n        \
         self.assertEqual({module}.answer(), 1)\n\n    def test_nonsense(self):\n        self.assertRaises(Exception, {module}.restore, 7)\n"
    );
    let files = [
        ("requirements.txt".to_owned(), pins),
        (format!("{module}.py"), source),
        (format!("tests/test_{module}.py"), tests),
    ];
    files.map(|(path, content)| (format!("{folder}{path}"), content)).into()
}

/// With one more test, which any upgrade of `plain` breaks.
pub fn brittle(mut sources: Sources) -> Sources {
    sources[2].1 += "\n    def test_version(self):\n        from importlib.metadata import version\n\n        self.assertEqual(version('plain'), '1.0.0')\n";
    sources
}

/// A scripted model that turns whichever of the [`LOADERS`] it is shown into JSON's.
pub fn json_model(world: &mut World) -> FakeModel {
    let model = FakeModel::start(Provider::Compatible, Vec::new());
    model.variables().into_iter().for_each(|(name, value)| world.set(&name, value));
    world.set("NIGHTMEND_MODEL_NAME", model.model_name());
    model.answer_with(|request| {
        let messages = request["messages"].as_array()?;
        let opening = messages.iter().find(|message| message["role"] == "user")?["content"].to_string();
        let (path, excerpt) = opening.split_once("must be gone from ")?.1.split_once(':')?;
        let loader = LOADERS.into_iter().find(|loader| excerpt.contains(&format!("{loader}(")))?;
        let (library, function) = loader.split_once('.')?;
        let edit = |old: String, new: &str| ("github_edit", json!({"file_path": path, "old_string": old, "new_string": new}));
        let (tool, arguments) = match messages.iter().filter(|message| message["role"] == "tool").count() {
            0 => ("github_read", json!({"file_path": path})),
            1 => edit(format!("{loader}("), &format!("json.{function}(")),
            2 => edit(format!("import {library}"), "import json"),
            3 => ("run_gates", json!({})),
            4 => ("submit_repair", json!({"summary": "Use JSON", "root_cause": "It ran its input", "changed_files": [path], "tests_run": ["all"], "confidence": 0.9})),
            _ => return None,
        };
        Some(Turn::Calls(vec![(tool.to_owned(), arguments)]))
    });
    model
}

/// How many conversations a model has had, by its own record.
pub fn runs_of(model: &FakeModel) -> usize {
    let is_first = |request: &&Value| {
        request["messages"].as_array().unwrap().iter().all(|message| message["role"] != "assistant")
    };
    model.requests().iter().filter(is_first).count()
}

pub struct Organisation {
    pub api: Option<Role>,
    pub scheduler: Option<Role>,
    pub worker: Option<Role>,
    pub gitea: Gitea,
    pub world: World,
}

impl Default for Organisation {
    /// The night only scans, so that each fix is a campaign's. Until [`Self::start_fleet`], all runs on one machine.
    fn default() -> Self {
        let mut world = World::new();
        world.publish_fixes();
        for setting in ["FIX_MAX_REMEDIATIONS", "FIX_MAX_REPAIRS", "ANALYST_STEPS"] {
            world.set(&format!("NIGHTMEND_{setting}"), 0);
        }
        Self {
            gitea: Gitea::organisation(&mut world),
            world,
            api: None,
            scheduler: None,
            worker: None,
        }
    }
}

impl Organisation {
    pub async fn start_fleet(&mut self) {
        self.world.join_fleet().await;
        self.world.set("NIGHTMEND_QUEUE_LEASE_SECONDS", 8);
        let token = self.world.token("lead --role admin");
        self.world.set("NIGHTMEND_TOKEN", token);
        self.api = Some(self.world.start("api", "home"));
        self.restart();
    }

    /// Kills the scheduler and the worker, if they run, and starts others.
    pub fn restart(&mut self) {
        (self.scheduler, self.worker) = (None, None);
        self.scheduler = Some(self.world.start("scheduler", "home"));
        self.worker = Some(self.world.start("worker --concurrency 2", "home"));
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}/{}/{name}.git", self.gitea.site, self.gitea.org)
    }

    /// Makes the repository, or commits these files to it.
    pub fn push(&self, name: &str, sources: &[(impl AsRef<str>, impl AsRef<str>)]) {
        let is_new = !self.world.path(name).exists();
        if is_new {
            self.gitea.call(
                "POST /orgs/ORG/repos",
                json!({"name": name, "private": true, "default_branch": "main"}),
            );
        }
        let (git, url) = (
            format!(
                "git -c http.extraHeader='Authorization: token {}'",
                gitea::token("maintainer")
            ),
            self.url(name),
        );
        self.world.shell(&if is_new {
            format!("git init -q ../{name}")
        } else {
            format!("cd ../{name}; {git} pull -q {url} main")
        });
        sources.iter().for_each(|(path, content)| {
            self.world.write(&format!("../{name}/{}", path.as_ref()), content.as_ref())
        });
        self.world.shell(&format!(
            "cd ../{name}; git add .; git commit -qm change; {git} push -q {url} main"
        ));
        eventually("Gitea has seen the push", || {
            self.gitea.call(&format!("GET /repos/ORG/{name}"), json!(null))["empty"] == false
        });
    }

    /// Runs nightmend, through the fleet's API if there is one. A `~` stands for a space within an argument.
    pub fn run(&self, arguments: &str) -> Ran {
        let mut command = self.world.command(binary());
        command.envs(self.api.iter().map(|api| ("NIGHTMEND_SERVER", &api.url)));
        Ran::of(command.args(arguments.split_whitespace().map(|word| word.replace('~', " "))))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --format json")).expect(0).json()
    }

    /// Adds these repositories, and has each triaged.
    pub fn triage(&self, names: &[impl AsRef<str>]) {
        let urls = Vec::from_iter(names.iter().map(|name| self.url(name.as_ref())));
        self.run(&format!("repo add {}", urls.join(" "))).expect(0);
        match self.api {
            Some(_) => {
                urls.iter().for_each(|url| _ = self.run(&format!("repo triage {url}")).expect(0))
            }
            None => _ = self.run(&format!("run {}", urls.join(" "))).expect(0),
        }
        self.settle();
    }

    pub fn jobs(&self, state: &str) -> Vec<Value> {
        self.json(&format!("jobs --state {state} --limit 5000"))["jobs"].as_array().unwrap().clone()
    }

    pub fn settle(&self) {
        poll("no job is left", || {
            self.jobs("queued").is_empty() && self.jobs("running").is_empty()
        });
    }

    /// In any state, as the forge has them.
    pub fn pulls(&self, name: &str) -> Vec<Value> {
        let mut pulls = self
            .gitea
            .call(&format!("GET /repos/ORG/{name}/pulls?state=all"), json!(null))
            .as_array()
            .unwrap()
            .clone();
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls
    }
}

/// For lasting conditions that cost a command to test. The longer it has waited, the less often it asks.
pub fn poll(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    eventually(what, || {
        condition() || {
            std::thread::sleep((started.elapsed() / 3).min(Duration::from_secs(2)));
            false
        }
    });
}
