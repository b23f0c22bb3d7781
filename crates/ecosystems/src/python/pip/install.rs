//! Installs a project that is described by requirements files, or by nothing at all.

use std::collections::BTreeSet;

use nightmend_core::time;
use nightmend_packages::pattern;
use nightmend_sandbox::ROOT;
use nightmend_testenv::{Result, TestEnv};

use crate::python::requirement::Requirement;
use crate::python::requirements::family::{primary, with_includes};
use crate::python::requirements::names_public_index;
use crate::python::requirements::syntax::parse;
use crate::python::{environment, pyproject};

const WITH_EXTRAS: &str = "with the project and its further extras";
const WITH_PROJECT: &str = "with the project itself";
const ONE_BY_ONE: &str = "one file at a time";
const FIRST_ONLY: &str = "the main file only";
/// Before setuptools 64, uv cannot install a project in place.
const EDITABLE_SINCE: &str = "2022-08-20T00:00:00Z";
const PREFERRED: &str = "preferred.txt";
const TODAY: &str = "today.txt";

pub(super) fn recipes(env: &TestEnv<'_>) -> Vec<&'static str> {
    let manifest = env.text_or_empty("pyproject.toml");
    let packaged = env.has("setup.py")
        || ["[project]", "[tool.poetry]", "[build-system]"].iter().any(|t| manifest.contains(t));
    let mut recipes =
        Vec::from_iter((packaged && !further_extras(env).is_empty()).then_some(WITH_EXTRAS));
    recipes.extend(packaged.then_some(WITH_PROJECT));
    recipes.push("all files together");
    if top_files(env).len() > 1 {
        recipes.extend([ONE_BY_ONE, FIRST_ONLY]);
    }
    recipes
}

/// Those that its CI names; or else `dev`, if its set-up script has that and none for tests.
fn further_extras(env: &TestEnv<'_>) -> Vec<String> {
    let setup = env.text_or_empty("setup.py") + &env.text_or_empty("setup.cfg");
    let names =
        pattern!(r#"(?m)(?:^|["'])(dev|tests?|testing)(?:["']\s*:| *=)"#).captures_iter(&setup);
    let has_only_dev =
        BTreeSet::from_iter(names.map(|found| found.extract::<1>().1[0])) == ["dev"].into();
    let dev = (has_only_dev && env.plan.extras.is_empty()).then(|| "dev".to_owned());
    env.plan.extras.iter().cloned().chain(dev).collect()
}

/// The family's files that are installed, and do not merely constrain.
pub(super) fn required_files(env: &TestEnv<'_>) -> Vec<String> {
    let tops = top_files(env).into_iter().filter(|path| env.project.lockfiles.contains(path));
    with_includes(&*env.files, tops.collect(), false)
}

/// What a developer would pass to `pip install -r`, the most authoritative first.
fn top_files(env: &TestEnv<'_>) -> Vec<String> {
    let usual = primary(&*env.files, &env.project.folder);
    let own = env.project.lockfiles.first().filter(|path| !usual.contains(path));
    own.cloned().into_iter().chain(usual).collect()
}

pub(super) async fn install(env: &TestEnv<'_>, recipe: &str) -> Result<()> {
    environment::create(env).await?;
    let tops = top_files(env);
    let all = with_includes(&*env.files, tops.clone(), true);
    write_requirements(env, &all)?;
    let batches: Vec<&[String]> = match recipe {
        // The main file goes last, so that a development file cannot put an old version back.
        ONE_BY_ONE => tops.chunks(1).rev().collect(),
        FIRST_ONLY => tops.chunks(1).take(1).collect(),
        _ => tops.chunks(tops.len().max(1)).collect(),
    };
    for (number, batch) in batches.into_iter().enumerate() {
        let files = in_sandbox(batch);
        let held = hold_preferred(env, &files).await?;
        let files = files.into_iter().flat_map(|path| ["-r".to_owned(), path]);
        // What is there must neither linger nor hold back what a fresh install would take.
        let afresh = ["--exact", "--upgrade"].into_iter().filter(|_| env.is_layered && number == 0);
        env.fetch(environment::uv_pip(env, "install").await?.args(afresh).args(held).args(files))
            .await?;
    }
    let manifest = env.text_or_empty("pyproject.toml");
    let mut extra: Vec<String> = Vec::new();
    if [WITH_EXTRAS, WITH_PROJECT].contains(&recipe) {
        let mut extras = pyproject::test_sets(&manifest, &["project", "optional-dependencies"]);
        if extras.is_empty() {
            // setup.py cannot be read without running it; an extra that it lacks is only a warning.
            extras = nightmend_testenv::words("test tests testing");
        }
        extras.extend(further_extras(env).into_iter().filter(|_| recipe == WITH_EXTRAS));
        let is_too_early =
            env.as_of.is_some_and(|moment| Some(moment) < time::parse(EDITABLE_SINCE));
        if is_too_early && !env.undated.contains("setuptools") {
            extra.push(format!("--exclude-newer-package=setuptools={EDITABLE_SINCE}"));
        }
        extra.extend(["-e".to_owned(), format!(".[{}]", extras.join(","))]);
    }
    if recipe != FIRST_ONLY {
        extra.extend(
            pyproject::test_sets(&manifest, &["dependency-groups"])
                .into_iter()
                .flat_map(|group| ["--group".to_owned(), group]),
        );
    }
    if !extra.is_empty() {
        let pinned = all.iter().flat_map(|path| pins(&env.files.text_or_empty(path)));
        let pinned = BTreeSet::from_iter(pinned.map(|(name, _)| name));
        let held = environment::hold_installed(env, &|name| pinned.contains(name))?;
        env.fetch(environment::uv_pip(env, "install").await?.args(held).args(extra)).await?;
    }
    crate::python::testing::complete(env).await
}

/// Without the lines that name the public index, for which the operator's stands.
fn write_requirements(env: &TestEnv<'_>, paths: &[String]) -> Result<()> {
    env.write_plain(paths)?;
    for path in paths {
        let text = env.files.text_or_empty(path);
        let public =
            Vec::from_iter(parse(&text).into_iter().filter(|line| names_public_index(&line.item)));
        if !public.is_empty() {
            let is_kept = |number: u32| public.iter().all(|line| line.number != number);
            let lines = (1..).zip(text.lines()).map(|(n, line)| if is_kept(n) { line } else { "" });
            env.write(path, Vec::from_iter(lines).join("\n"))?;
        }
    }
    Ok(())
}

fn in_sandbox(paths: &[String]) -> Vec<String> {
    paths.iter().map(|path| format!("{ROOT}/{}/{path}", TestEnv::CHECKOUT)).collect()
}

pub(super) async fn todays_versions(env: &TestEnv<'_>) -> Result<Vec<(String, String)>> {
    let tops = top_files(env);
    write_requirements(env, &with_includes(&*env.files, tops.clone(), true))?;
    env.workspace.write(TODAY, "")?;
    let mut compile = environment::uv_pip(env, "compile").await?;
    compile.env.remove("UV_EXCLUDE_NEWER");
    let output = ["--quiet", "--output-file", &format!("{ROOT}/{TODAY}")];
    env.fetch(compile.args(output).args(in_sandbox(&tops))).await?;
    Ok(pins(&env.workspace.read_text(TODAY).unwrap_or_default()))
}

/// The names and versions that a requirements file pins.
fn pins(text: &str) -> Vec<(String, String)> {
    let pin = |one: &Requirement| Some((one.name.clone(), one.pin()?.0.to_owned()));
    parse(text).iter().filter_map(|line| pin(line.requirement()?)).collect()
}

/// The arguments that move no preferred version unless the files demand it, as in an environment that is upgraded in place.
async fn hold_preferred(env: &TestEnv<'_>, files: &[String]) -> Result<Vec<String>> {
    if env.preferred.is_empty() {
        return Ok(Vec::new());
    }
    // uv keeps the versions that it finds in the output file where it can.
    env.workspace.write(PREFERRED, environment::pin_lines(env.preferred.iter().cloned()))?;
    let path = format!("{ROOT}/{PREFERRED}");
    let compile = environment::uv_pip(env, "compile").await?;
    env.fetch(compile.args(["--quiet", "--output-file", &path]).args(files)).await?;
    let compiled = env.workspace.read_text(PREFERRED).unwrap_or_default();
    // A constraint can only be a plain pin.
    let plain = Vec::from_iter(compiled.lines().filter(|line| line.contains("==")));
    env.workspace.write(PREFERRED, plain.join("\n"))?;
    Ok(vec!["--constraints".to_owned(), path])
}
