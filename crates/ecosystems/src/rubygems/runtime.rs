//! Its toolchain and registry, and running its tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_core::paths;
use nightmend_packages::{Project, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};
use nightmend_testenv::{
    Manager, Place, REPORTS, Registry, Result, Runtime, TestEnv, Toolchain, Tooling, all_of, cache,
    inside, quotable, unrecognised,
};
use serde::Deserialize;

use super::{GEMFILES, RubyGems};
use crate::rubygems::gemfile;

const HOOK: &str = "nightmend_report.rb";
const ABOUT: &str = "puts RUBY_VERSION, RbConfig.ruby, RbConfig::CONFIG['prefix'], Gem.default_dir";
const RSPEC: &str = r#"ruby -e 'require "rspec/core"; RSpec::Core::Runner.invoke' spec"#;
const MINITEST: &str = r#"ruby -Ilib -Itest -e 'Dir["{test/**/,}{*_test,test_*}.rb"].uniq.sort.each { |file| require "./#{file}" }; require "minitest/autorun"'"#;

/// What `ruby_sources.rb` prints.
#[derive(Deserialize, Default)]
struct Sources {
    sources: Vec<String>,
    /// By Bundler's own name for the setting.
    mirrors: BTreeMap<String, String>,
}

/// An empty bundle would only hide the machine's own test runners.
fn uses_bundler(env: &TestEnv<'_>) -> bool {
    GEMFILES.map(|name| env.text_or_empty(name)).iter().any(|text| {
        !gemfile::gems(text).is_empty()
            || pattern!(r"(?m)^\s*(gemspec|eval_gemfile)").is_match(text)
    })
}

#[async_trait]
impl Tooling for RubyGems {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let answer = place.ask(Command::default().args([program, "-e", ABOUT]), "ruby").await?;
        let [version, ruby, prefix, gems] = answer.lines().collect::<Vec<_>>()[..] else {
            return Err(unrecognised(program, "Ruby", "ruby"));
        };
        let mut toolchain =
            Toolchain::at(format!("Ruby {version}"), place, prefix.as_ref(), PathBuf::from(ruby))?;
        toolchain.show(Path::new(gems))?;
        Ok(toolchain)
    }

    async fn registry(&self, asked: &Toolchain, _: &Toolchain) -> Result<Registry> {
        let ruby = asked.program.to_string_lossy();
        let ask = Command::default().args([&ruby, "-e", include_str!("ruby_sources.rb")]);
        let Sources { sources, mirrors } =
            serde_json::from_str(&asked.place.ask(ask, "ruby").await?).unwrap_or_default();
        let sources: Vec<String> = sources.iter().filter_map(|url| quotable(url)).collect();
        let mut registry = Registry::new(&sources, Vec::new())?;
        let mirrors = mirrors.into_iter().filter_map(|(key, url)| Some((key, quotable(&url)?)));
        registry.settings.extend(mirrors);
        Ok(registry)
    }
}

#[async_trait]
impl Manager for RubyGems {
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["frozen", "unfrozen"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        if !uses_bundler(env) {
            return Ok(());
        }
        let bundle = env.project_command().await?.args(["bundle"]);
        let frozen = recipe == "frozen" && (env.has("Gemfile.lock") || env.has("gems.locked"));
        let install = bundle.clone().env("BUNDLE_FROZEN", frozen.to_string()).args(["install"]);
        // The machine's gems and `vendor/cache` may be enough, and then no registry is needed.
        if !env.run(install.clone().args(["--local"])).await?.succeeded() {
            // Installing a gem runs its build, so what is not locked is looked at first.
            if !frozen {
                env.fetch(bundle.clone().args(["lock"])).await?;
                let name = if env.has("gems.rb") { "gems.locked" } else { "Gemfile.lock" };
                env.refuse_malicious_in(&super::lock::BUNDLER, &env.project.path(name)).await?;
            }
            env.fetch(install).await?;
        }
        let listed = env.require_success(env.run(bundle.args(["list"])).await?)?.text;
        let gems = pattern!(r"\* (\S+) \(([^ )]+)").captures_iter(&listed);
        env.record_packages(gems.map(|gem| gem.extract::<2>().1.into()))
    }
}

#[async_trait]
impl Runtime for RubyGems {
    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let mut command = env.bare_command().await?;
        let mirrors = env.registry().await?.settings.iter();
        let mirrors: String = mirrors.map(|(key, url)| format!("{key}: \"{url}\"\n")).collect();
        env.workspace.write("home/.bundle/config", format!("---\n{mirrors}"))?;
        env.workspace.write(HOOK, include_str!("nightmend_report.rb"))?;
        command.path.push(cache("gems/bin"));
        Ok(command
            .env("GEM_HOME", cache("gems"))
            .env("RUBYOPT", format!("-r{}", inside(HOOK)))
            .env("NIGHTMEND_REPORTS", inside(REPORTS)))
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let is_spec = |path: &str| path.starts_with("spec/") && path.ends_with("_spec.rb");
        let is_test = |path: &str| {
            (path.starts_with("test/") || !path.contains('/'))
                && pattern!(r"^test_.*\.rb$|_test\.rb$").is_match(paths::file_name(path))
        };
        let runners =
            [(RSPEC, env.own_paths().any(is_spec)), (MINITEST, env.own_paths().any(is_test))];
        let script = |prefix: &&str| {
            let wanted = runners.iter().filter(|(_, wanted)| *wanted);
            all_of(wanted.map(|(runner, _)| format!("{prefix}{runner}")))
        };
        // A bundle may leave out the runner, which comes with Ruby.
        let prefixes: &[&str] = if uses_bundler(env) { &["bundle exec ", ""] } else { &[""] };
        prefixes.iter().filter_map(script).collect()
    }
}

impl Conventions for RubyGems {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^(bundle|rake)\b.*\b(test|verify|check|rspec)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}
