//! Runs `npm test`, and learns each test's outcome from whichever runner it starts.

use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::{EnvError, Result, Status, TestEnv, TestRun};
use serde::Deserialize;

const HOOK: &str = include_str!("report.cjs");
const REPORTS: &str = "reports";
const LOADS_HOOK: &str = include_str!("loads.cjs");
/// Where that hook writes.
pub(super) const LOADED: &str = "node-loaded.txt";

/// Jest's report, which Vitest writes too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    #[serde(default)]
    full_name: String,
    status: String,
    #[serde(default)]
    failure_messages: Option<Vec<String>>,
}

/// Has each Node process of a command list the packages that it loads.
pub(super) fn watch_loads(env: &TestEnv<'_>, command: Command) -> Result<Command> {
    env.workspace.write("loads.cjs", LOADS_HOOK)?;
    let preload = format!("--require {ROOT}/loads.cjs");
    let others = command.env.get("NODE_OPTIONS").map_or("", String::as_str).replace(&preload, "");
    Ok(command.env("NODE_OPTIONS", format!("{preload} {others}").trim_end()))
}

pub(super) async fn run(env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
    let (workspace, command) = (&env.workspace, watch_loads(env, command)?);
    workspace.fill(REPORTS, |_| Ok::<_, EnvError>(()))?;
    workspace.write("report.cjs", HOOK)?;
    let mut options = format!(
        "--require {ROOT}/report.cjs {}",
        command.env.get("NODE_OPTIONS").map_or("", String::as_str)
    );
    // From Node 23 on, its own runner no longer speaks TAP unasked.
    let major = env.toolchain().await?.description.split([' ', '.']).nth(1);
    let node = major.and_then(|major| major.parse::<u32>().ok());
    if node >= Some(23) && !env.text_or_empty("package.json").contains("--test-reporter") {
        options += " --test-reporter=tap";
    }
    let command = command
        .env("NODE_OPTIONS", options)
        .env("NIGHTMEND_REPORTS", format!("{ROOT}/{REPORTS}"))
        .env("TAP_REPORTER", "tap");
    let output = env.run(command).await?;
    let mut run = env.test_run(&output);
    let read = |name: &str| workspace.read_text(&format!("{REPORTS}/{name}")).unwrap_or_default();
    run.add_reported(&read("tests.jsonl"));
    for name in workspace.list(REPORTS).iter().filter(|name| name.ends_with(".json")) {
        add_jest(&mut run, &read(name));
    }
    run.add_tap(&output.text);
    if run.tests.is_empty() && run.broken.is_empty() {
        run.add_reported(&read("scripts.jsonl"));
    }
    Ok(run)
}

fn add_jest(run: &mut TestRun, report: &str) {
    let files = serde_json::from_str::<JestReport>(report)
        .map(|report| report.test_results)
        .unwrap_or_default();
    let checkout = format!("{ROOT}/{}/", TestEnv::CHECKOUT);
    for file in files {
        let path = file.name.trim_start_matches(&checkout);
        if file.status == "failed"
            && file.assertion_results.iter().all(|test| test.status != "failed")
        {
            run.record(
                path,
                Status::Broken,
                file.message.replace("● Test suite failed to run", "").trim(),
            );
        }
        for test in &file.assertion_results {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            let message = test
                .failure_messages
                .iter()
                .flatten()
                .next()
                .and_then(|message| message.lines().next());
            run.record(
                &format!("{path}::{}", test.full_name.trim()),
                status,
                message.unwrap_or_default(),
            );
        }
    }
}
