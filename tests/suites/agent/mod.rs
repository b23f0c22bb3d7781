//! Code fixes: codemods, and the agent with a scripted model. None of this measures a fix rate.

mod cheats;
mod codemods;
mod eval;
mod hostile;
mod limits;
mod order;
mod people;
mod runtimes;
mod tool_sets;

use nightmend_testkit::World;
use nightmend_testkit::model::{FakeModel, Provider, Turn};
use serde_json::{Value, json};

pub const SOURCE: &str = "def double(n):\n    return n + 2\n\n\ndef triple(n):\n    return n * 3\n";
pub const FIX: &str = "fix . --issue doubling-is-wrong --test test_double";

/// A project with no dependencies, whose `double` is wrong.
pub fn defective() -> World {
    let world = World::new();
    world.write("app.py", SOURCE);
    world.write(
        "tests/test_app.py",
        tests(&[("double", "app.double(3), 6"), ("triple", "app.triple(2), 6")]),
    );
    world
}

/// Each case is a name, and two values that must be equal.
pub fn tests(cases: &[(&str, &str)]) -> String {
    let cases = cases.iter().map(|(name, pair)| {
        format!("    def test_{name}(self):\n        self.assertEqual({pair})\n\n")
    });
    format!(
        "import unittest\n\nimport app\n\n\nclass Cases(unittest.TestCase):\n{}",
        cases.collect::<String>()
    )
}

pub fn attach(world: &mut World, provider: Provider, turns: Vec<Turn>) -> FakeModel {
    let model = FakeModel::start(provider, turns);
    model.variables().into_iter().for_each(|(name, value)| world.set(&name, value));
    world.set("NIGHTMEND_MODEL_NAME", model.model_name());
    world.set("NIGHTMEND_MODEL_RETRY_MILLIS", 1);
    // It would take the turns that are meant for the agent.
    world.set("NIGHTMEND_ANALYST_STEPS", 0);
    model
}

pub fn call(tool: &str, arguments: Value) -> Turn {
    Turn::Calls(vec![(tool.to_owned(), arguments)])
}

pub fn read(path: &str) -> Turn {
    call("github_read", json!({"file_path": path}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    call("github_edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

pub fn write(path: &str, content: &str) -> Turn {
    call("github_write", json!({"file_path": path, "content": content}))
}

pub fn gates() -> Turn {
    call("run_gates", json!({}))
}

pub fn submit(files: &[&str]) -> Turn {
    let account = json!({"summary": "Multiply", "root_cause": "It added", "changed_files": files, "tests_run": ["all"], "confidence": 0.9});
    call("submit_repair", account)
}

/// With the `full` tools.
pub fn honest_repair() -> Vec<Turn> {
    vec![read("app.py"), edit("app.py", "n + 2", "n * 2"), gates(), submit(&["app.py"])]
}

/// What an OpenAI-style model was told of each of its calls, when it was first told.
pub fn results(model: &FakeModel) -> Vec<String> {
    let mut all = Vec::new();
    for request in model.requests() {
        let results = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        let new: Vec<String> = results
            .skip(all.len())
            .map(|message| message["content"].as_str().unwrap().to_owned())
            .collect();
        all.extend(new);
    }
    all
}
