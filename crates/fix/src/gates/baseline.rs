//! How a project's base builds and tests.

use nightmend_core::digest::key;
use nightmend_core::metrics::process::count_lookup;
use nightmend_core::stage::Shelf;
use nightmend_ecosystems::Site;
use nightmend_ecosystems::results::TestRun;
use serde::{Deserialize, Serialize};

use super::lint::LintRun;
use crate::{Result, Revision, Suite, Tools, blocked};

pub(super) const NO_TESTS: &str =
    "the project has no tests; if it has, name their command in nightmend.toml";

pub(super) struct Baseline<'a> {
    /// Kept for its downloads, which each candidate gets a copy of.
    pub site: Site<'a>,
    pub recipe: &'static str,
    pub results: Results,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Results {
    pub tests: Option<TestRun>,
    pub lint: Option<LintRun>,
    pub log: String,
}

pub(super) struct Unbuildable {
    pub cause: String,
    pub log: String,
}

impl<'a> Baseline<'a> {
    pub async fn establish(
        tools: Tools<'a>,
        suite: &'a Suite,
        base: &Revision,
    ) -> Result<Result<Self, Unbuildable>> {
        if let Err(cause) = blocked(tools.toolbox.toolchain(suite.project.ecosystem()).await)? {
            return Ok(Err(Unbuildable { cause, log: String::new() }));
        }
        tools.journal.say("verifying_fix", "installing and testing the unchanged project").await?;
        let mut site = tools.site(suite, &base.tree, None).await?;
        let (mut first_cause, mut log) = (None, String::new());
        for recipe in suite.project.manager.recipes(&site) {
            if first_cause.is_some() {
                site = tools.site(suite, &base.tree, Some(&site)).await?;
            }
            let outcome = blocked(site.install(recipe).await)?;
            log += &site.take_log();
            match outcome {
                Ok(()) => {
                    let results = results(tools, &site, base, recipe, log).await?;
                    return Ok(Ok(Self { site, recipe, results }));
                }
                Err(cause) => _ = first_cause.get_or_insert(cause),
            }
            // A looser recipe that skipped the offending script would hide the breach.
            if site.breached() {
                break;
            }
        }
        Ok(Err(Unbuildable {
            cause: format!("the base does not build: {}", first_cause.unwrap_or_default()),
            log,
        }))
    }
}

/// Cached by all that could change them: tree, toolchain, commands, caps and installed versions.
async fn results(
    tools: Tools<'_>,
    site: &Site<'_>,
    base: &Revision,
    recipe: &str,
    install_log: String,
) -> Result<Results> {
    let toolchain = tools.toolbox.describe(site.project.ecosystem()).await;
    let environment =
        (site.config, &tools.settings.sandbox, tools.toolbox.sandbox.name(), site.installed());
    let environment = serde_json::to_string(&environment).unwrap_or_default();
    let name = key([
        env!("CARGO_PKG_VERSION"),
        base.tree.id.as_str(),
        site.project.name(),
        &toolchain,
        recipe,
        &environment,
    ]);
    let cached = tools.journal.recall(Shelf::Repository, &name).await?;
    let cached = cached.and_then(|json| serde_json::from_str(&json).ok());
    count_lookup("baseline", cached.is_some());
    if let Some(results) = cached {
        return Ok(results);
    }
    let tests = blocked(site.test(None).await)?.unwrap_or_default();
    let results =
        Results { lint: LintRun::of(site).await?, log: install_log + &site.take_log(), tests };
    // A poor run may have been bad luck, and someone who asks again should get a fresh one.
    if results
        .tests
        .as_ref()
        .is_some_and(|run| super::comparison::unfitness(run, |_| false).is_none())
    {
        tools
            .journal
            .remember(
                Shelf::Repository,
                &name,
                &serde_json::to_string(&results).unwrap_or_default(),
            )
            .await?;
    }
    Ok(results)
}
