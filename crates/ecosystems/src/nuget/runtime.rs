//! .NET: `dotnet restore` and `dotnet test`.

use std::path::Path;

use async_trait::async_trait;
use nightmend_packages::{Project, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};
use nightmend_testenv::{
    Manager, Place, REPORTS, Registry, Result, Runtime, TestEnv, Toolchain, Tooling, all_of, cache,
    inside, quotable, unrecognised, words,
};

use super::{NuGet, is_solution};

/// No greeting, telemetry or search for updates, and no server that outlives its command.
const QUIET: [(&str, &str); 7] = [
    ("DOTNET_NOLOGO", "1"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
    ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"),
    ("DOTNET_CLI_UI_LANGUAGE", "en"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("UseSharedCompilation", "false"),
];

fn quiet(command: Command) -> Command {
    QUIET.into_iter().fold(command, |command, (name, value)| command.env(name, value))
}

/// The test projects, which bring what they test with them; failing those, the solutions.
fn targets<'a>(env: &'a TestEnv<'_>) -> Vec<&'a str> {
    let has_tests = |path: &&str| {
        let marks = pattern!(
            r#"(?i)Microsoft\.NET\.Test\.Sdk|<IsTestProject>\s*true|"(xunit|nunit|mstest)"#
        );
        pattern!(r"\.(cs|fs|vb)proj$").is_match(path) && marks.is_match(&env.text_or_empty(path))
    };
    let projects: Vec<&str> = env.own_paths().filter(has_tests).collect();
    if projects.is_empty() {
        return env.own_paths().filter(|path| is_solution(path)).collect();
    }
    projects
}

#[async_trait]
impl Tooling for NuGet {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let ask = quiet(Command::default().args([program, "--list-sdks"]));
        let answer = place.ask(ask, "dotnet").await?;
        let newest = pattern!(r"(?m)^(\S+) \[(.+)/sdk\]$").captures_iter(&answer).last();
        let (_, [version, root]) =
            newest.ok_or_else(|| unrecognised(program, "a .NET SDK", "dotnet"))?.extract();
        let root = Path::new(root);
        Toolchain::at(format!(".NET {version}"), place, root, root.join("dotnet"))
    }

    async fn registry(&self, asked: &Toolchain, _: &Toolchain) -> Result<Registry> {
        let ask = quiet(Command::default().args([asked.program.to_string_lossy()]))
            .args(words("nuget list source --format short"));
        let answer = asked.place.ask(ask, "dotnet").await?;
        let enabled = answer.lines().filter(|line| line.starts_with('E'));
        let sources: Vec<String> =
            enabled.filter_map(|line| quotable(line.split_once(' ')?.1)).collect();
        Registry::new(&sources, Vec::new())
    }
}

#[async_trait]
impl Manager for NuGet {
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["restore --locked-mode", "restore"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        for target in targets(env) {
            let restore = env.project_command().await?.args(["dotnet"]).args(words(recipe));
            env.fetch(restore.args([format!("./{target}")])).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Runtime for NuGet {
    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let command = env.bare_command().await?;
        let sources = env.registry().await?.indexes.iter().enumerate().map(|(number, url)| {
            let url = url.as_str().trim_end_matches('/');
            format!(r#"<add key="source{number}" value="{url}" allowInsecureConnections="true"/>"#)
        });
        let sources: String = sources.collect();
        env.workspace.write(
            "home/.nuget/NuGet/NuGet.Config",
            format!(
                "<configuration><packageSources><clear/>{sources}</packageSources></configuration>"
            ),
        )?;
        Ok(quiet(command)
            .env("DOTNET_ROOT", env.toolchain().await?.path.concat())
            .env("NUGET_PACKAGES", cache("nuget"))
            .env("NUGET_CERT_REVOCATION_MODE", "offline")
            .env("DOTNET_ROLL_FORWARD", "Major")
            // That protection maps a file far larger than the sandbox allows.
            .env("DOTNET_EnableWriteXorExecute", "0")
            // MSBuild takes variables for properties, so these hold for a repository's own command too.
            .env("NuGetAudit", "false")
            .env("VSTestLogger", "trx")
            .env("VSTestResultsDirectory", inside(REPORTS)))
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let test =
            |path: &str| format!("dotnet test --no-restore './{}'", path.replace('\'', r"'\''"));
        Vec::from_iter(all_of(targets(env).into_iter().map(test)))
    }
}

impl Conventions for NuGet {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^dotnet\b.*\btest\b").is_match(command).then_some(TestCommand::Usual)
    }
}
