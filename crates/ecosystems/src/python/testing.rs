//! Finds and runs a Python project's tests and linter as its own people would.

use std::collections::BTreeSet;

use nightmend_core::paths;
use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::{Result, TestEnv, TestRun, words};

use super::environment;
use super::layout::Layout;

const HOOK: &str = include_str!("nightmend_report.py");
const LOADS_HOOK: &str = include_str!("nightmend_loads.py");
const REPORT: &str = "report.jsonl";
const LOADED: &str = "loaded.txt";

pub(super) fn needs_pytest(env: &TestEnv<'_>) -> bool {
    env.plan
        .ways
        .iter()
        .flat_map(|way| env.test_commands(way))
        .flatten()
        .any(|word| word.contains("pytest"))
}

pub(super) fn commands(env: &TestEnv<'_>) -> Vec<Vec<String>> {
    let Layout { nested, test_files } = Layout::of(&*env.files, env.project);
    let test_files = Vec::from_iter(test_files.iter().map(String::as_str));
    let configured = env.has("pytest.ini")
        || [
            ("pyproject.toml", "[tool.pytest"),
            ("setup.cfg", "[tool:pytest]"),
            ("tox.ini", "[pytest]"),
        ]
        .iter()
        .any(|(file, table)| env.text_or_empty(file).contains(table));
    let manage = env
        .own_paths()
        .filter(|path| paths::file_name(path) == "manage.py")
        .min_by_key(|path| path.len());
    if let Some(manage) = manage.filter(|path| path.matches('/').count() <= 1)
        && environment::has(env, "django")
        && !(configured && environment::has(env, "pytest-django"))
    {
        // With manifest storage, no page renders until the static files are collected.
        let manifest = env
            .own_paths()
            .filter(|path| path.contains("settings") && path.ends_with(".py"))
            .any(|path| env.text_or_empty(path).contains("ManifestStaticFilesStorage"));
        let collect = if manifest { "python manage.py collectstatic --noinput;" } else { "" };
        let script =
            format!(r#"cd "./$0" || exit; {collect} exec python manage.py test --noinput"#);
        return vec![Command::default().shell(&script).args([paths::parent(manage)]).argv];
    }
    if test_files.is_empty() && !configured {
        return Vec::new();
    }
    if let Some(unittest) = unittest_command(env, &test_files).filter(|_| !configured) {
        return vec![unittest];
    }
    let mut pytest = words(
        "python -m pytest -q -p nightmend_report --continue-on-collection-errors --maxfail=0",
    );
    if !configured
        && test_files.iter().any(|path| paths::file_name(path) == "tests.py" || *path == "test.py")
    {
        pytest
            .extend(["-o", "python_files=test_*.py *_test.py tests.py test.py"].map(String::from));
    }
    pytest.extend(nested.iter().map(|folder| format!("--ignore={folder}")));
    // The project's own options may name a plugin that it forgot to list, or run nothing.
    vec![pytest.clone(), [pytest, words("-o addopts=")].concat()]
}

/// Only where every test is written for unittest, and its discovery would reach them all.
fn unittest_command(env: &TestEnv<'_>, test_files: &[&str]) -> Option<Vec<String>> {
    let for_unittest = |path: &&str| {
        let source = env.text_or_empty(path);
        paths::file_name(path).starts_with("test")
            && source.contains("TestCase")
            && !source.contains("pytest")
            && !source.contains("\ndef test")
    };
    if !test_files.iter().all(for_unittest)
        || env.own_paths().any(|path| paths::file_name(path) == "conftest.py")
    {
        return None;
    }
    let reaches_all = |start: &&str| {
        test_files.iter().all(|path| {
            paths::below(start, path).is_some()
                && paths::ancestors(paths::parent(path))
                    .take_while(|folder| folder != start)
                    .all(|folder| env.has(&paths::join(folder, "__init__.py")))
        })
    };
    let start = ["", "tests", "test"].into_iter().find(reaches_all)?;
    Some(words(&format!("python -m unittest discover -s ./{start}")))
}

/// From now on, each Python of the project's environment lists the installed files that it loads.
pub(super) fn install_hook(env: &TestEnv<'_>) -> Result<()> {
    let site_packages = environment::site_packages(env);
    env.workspace.write(&format!("{site_packages}/nightmend_report.py"), HOOK)?;
    let start_up = format!(
        "import os; 'NIGHTMEND_REPORT' in os.environ and __import__('nightmend_report').watch_unittest()\n\
         import nightmend_loads; nightmend_loads.watch('{ROOT}/{LOADED}')\n"
    );
    env.workspace.write(&format!("{site_packages}/nightmend_loads.py"), LOADS_HOOK)?;
    Ok(env.workspace.write(&format!("{site_packages}/nightmend_report.pth"), start_up)?)
}

pub(super) async fn run(env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
    install_hook(env)?;
    env.workspace.write(REPORT, "")?;
    let mut command =
        command.env("NIGHTMEND_REPORT", format!("{ROOT}/{REPORT}")).env("PYTHONHASHSEED", "0");
    if !command.argv.iter().any(|word| word == "nightmend_report") {
        command = command.env("PYTEST_PLUGINS", "nightmend_report");
    }
    let mut run = env.test_run(&env.run(command).await?);
    run.add_reported(&env.workspace.read_text(REPORT).unwrap_or_default());
    Ok(run)
}

/// A package was loaded if one of the files that its RECORD lists was.
pub(super) fn loaded(env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
    let listed = env.workspace.read_text(LOADED).filter(|text| !text.is_empty())?;
    let folder = environment::site_packages(env);
    // Every Python loads this shim of setuptools as it starts.
    let files: BTreeSet<&str> =
        listed.lines().filter(|file| !file.starts_with("_distutils_hack")).collect();
    let is_loaded = |info: &&String| {
        let record =
            env.workspace.read_text(&format!("{folder}/{info}/RECORD")).unwrap_or_default();
        record.lines().any(|line| files.contains(line.split(',').next().unwrap_or_default()))
    };
    Some(environment::packages(env.workspace.list(&folder).iter().filter(is_loaded)))
}

pub(super) async fn linter(env: &TestEnv<'_>) -> Result<Option<Vec<String>>> {
    let mentions = |file, table| env.text_or_empty(file).contains(table);
    let (tool, command) = if env.has("ruff.toml")
        || env.has(".ruff.toml")
        || mentions("pyproject.toml", "[tool.ruff")
    {
        // `fix = true` in its settings would make it rewrite files and report success.
        ("ruff", "env RUFF_OUTPUT_FORMAT=concise ruff check --no-fix --no-cache .")
    } else if env.has(".flake8")
        || mentions("setup.cfg", "[flake8]")
        || mentions("tox.ini", "[flake8]")
    {
        ("flake8", "python -m flake8")
    } else {
        return Ok(None);
    };
    environment::supply(env, [(tool, tool)]).await?;
    // Older releases of ruff do not know the name of the format that they print.
    let old_ruff = environment::installed(env).iter().any(|(name, version)| {
        name == "ruff" && (version.starts_with("0.0.") || version.starts_with("0.1."))
    });
    Ok(Some(words(command).split_off(if tool == "ruff" && old_ruff { 2 } else { 0 })))
}

/// Adds what a developer's environment has without being asked, and pytest if it is needed.
pub(super) async fn complete(env: &TestEnv<'_>) -> Result<()> {
    environment::supply_what_ci_adds(env).await?;
    let pytest = needs_pytest(env).then_some(("pytest", "pytest"));
    environment::supply(
        env,
        [("setuptools", environment::QUIET_SETUPTOOLS), ("pip", "pip")].into_iter().chain(pytest),
    )
    .await?;
    install_hook(env)
}
