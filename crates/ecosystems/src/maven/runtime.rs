//! The JVM: Maven or Gradle, whose test tasks both write JUnit reports.

use async_trait::async_trait;
use nightmend_core::{Ecosystem, paths};
use nightmend_packages::{Project, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};
use nightmend_testenv::{
    Manager, Patterns, Place, Registry, Result, Runtime, TestEnv, TestRun, Toolchain, Tooling,
    cache,
};

use super::{MANIFESTS, Maven, POM, repositories, toolchain};

/// One module's failing test must not keep the next module's from running.
const MAVEN: &str = "mvn --batch-mode -Dmaven.test.failure.ignore=true";
/// Surefire downloads its runner only when it has test classes, so it gets all, and no method.
const NO_TEST: &str = "'-Dtest=*#nightmendRunsNoTest' -DfailIfNoTests=false \
                       -Dsurefire.failIfNoSpecifiedTests=false";
/// The wrapper comes second, since it must download Gradle itself.
const GRADLE: &str = "$(command -v gradle || echo sh ./gradlew) --no-daemon --console=plain";
/// How far below a project its modules are looked for.
const MAX_MODULE_DEPTH: usize = 8;

/// The scripts that install and that test.
fn scripts(env: &TestEnv<'_>) -> Option<(String, String)> {
    if env.has(POM) {
        return Some((format!("{MAVEN} {NO_TEST} test"), format!("{MAVEN} --offline test")));
    }
    MANIFESTS.iter().any(|name| env.has(name)).then(|| {
        (format!("{GRADLE} nightmendPrepare"), format!("{GRADLE} --offline --continue test"))
    })
}

#[async_trait]
impl Tooling for Maven {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        toolchain::find(program, place).await
    }

    async fn registry(&self, asked: &Toolchain, _: &Toolchain) -> Result<Registry> {
        repositories::ask_maven(asked).await
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns { start: &[r"\* What went wrong"], ..Patterns::NONE }
    }
}

#[async_trait]
impl Manager for Maven {
    async fn install(&self, env: &TestEnv<'_>, _: &str) -> Result<()> {
        let Some((install, _)) = scripts(env) else { return Ok(()) };
        env.fetch(env.project_command().await?.shell(&install)).await.map(drop)
    }
}

#[async_trait]
impl Runtime for Maven {
    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let command = env.bare_command().await?;
        let registry = env.registry().await?;
        let gradle = |name: &str| format!("{}/gradle/{name}", TestEnv::CACHE);
        env.workspace.write("home/.m2/settings.xml", repositories::maven_settings(registry))?;
        env.workspace.write(&gradle("gradle.properties"), repositories::gradle_properties())?;
        env.workspace.write(&gradle("init.gradle"), include_str!("init.gradle"))?;
        let mut command = command
            .env("JAVA_HOME", toolchain::home(env.toolchain().await?))
            .env("GRADLE_USER_HOME", cache("gradle"));
        command.env.extend(registry.settings.clone());
        Ok(command)
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        Vec::from_iter(scripts(env).map(|(_, test)| Command::default().shell(&test).argv))
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun> {
        env.run_reporting(command, report_folders).await
    }
}

/// Only where the tools write them: a report among the resources is copied about by a build.
fn report_folders(env: &TestEnv<'_>) -> Vec<String> {
    let top = format!("{}/{}", TestEnv::CHECKOUT, env.project.folder);
    let (mut pending, mut found) = (vec![(top.trim_end_matches('/').to_owned(), 0)], Vec::new());
    let children = |folder: String| {
        env.workspace.list(&folder).into_iter().map(move |name| paths::join(&folder, &name))
    };
    while let Some((folder, depth)) = pending.pop() {
        for path in children(folder) {
            match paths::file_name(&path) {
                "target" => found.extend(children(path).filter(|path| {
                    path.ends_with("/surefire-reports") || path.ends_with("/failsafe-reports")
                })),
                "build" => found.extend(children(format!("{path}/test-results"))),
                name if name == "resources" || Ecosystem::is_install_folder(name) => {}
                _ if depth < MAX_MODULE_DEPTH => pending.push((path, depth + 1)),
                _ => {}
            }
        }
    }
    found
}

impl Conventions for Maven {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^(mvn|\S*mvnw|\S*gradlew?)\b.*\b(test|verify|check)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}
