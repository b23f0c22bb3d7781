//! Go: `go.mod`, with `go.sum` and `vendor` beside it.

mod lock;
mod modfile;
mod registry;
mod testing;
mod upgrade;
pub(crate) mod vendor;

use async_trait::async_trait;
use nightmend_config::settings::{DockerSettings, Toolchains};
use nightmend_core::files::{Edits, Files};
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::time::Millis;
use nightmend_sandbox::{Command, ROOT};

pub use lock::STANDARD_LIBRARY;
use modfile::ModFile;

use crate::env::require_success;
use crate::inquiry::Place;
use crate::lockfile::Lockfile;
use crate::results::TestRun;
use crate::version::Version;
use crate::{EnvError, Manager, Registry, Release, Runtime, TestEnv, Toolchain, Upgrade, words};

pub(crate) struct Go;

const MODULE: &str = "go.mod";
const SUMS: &str = "go.sum";
/// The modules that the tests compile. `go.mod` also has other platforms' and tools'.
const BUILT: &str = "built.txt";
const MODULE_OF_PACKAGE: &str =
    "{{with .Module}}{{with or .Replace .}}{{.Path}} {{.Version}}{{end}}{{end}}";

fn version(text: &str) -> Option<Version> {
    Version::parse(Ecosystem::Go, text)
}

async fn go(env: &TestEnv<'_>, arguments: &str) -> Result<Command, EnvError> {
    Ok(env.command().await?.args(["go"]).args(words(arguments)))
}

impl TestEnv<'_> {
    /// The modules and versions that a Go module needs on any platform, whatever its `go.mod` has stopped naming.
    pub async fn needed_modules(&self) -> Result<Vec<(String, String)>, EnvError> {
        let path = self.project.path(MODULE);
        self.write_plain(&[path.clone(), self.project.path(SUMS)])?;
        self.fetch(go(self, "mod tidy -e").await?).await?;
        let tidied = self.read(&path)?;
        let file = ModFile::parse(&tidied)
            .map_err(|cause| EnvError::Blocked(format!("{path} {cause}")))?;
        let sums = self.read(&self.project.path(SUMS)).unwrap_or_default();
        let entries = lock::lockfile(&file, SUMS, &sums).entries;
        Ok(entries.into_iter().map(|entry| (entry.name, entry.version)).collect())
    }
}

#[async_trait]
impl Manager for Go {
    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Go
    }

    /// Before Go 1.17, vendoring copied each dependency's own file too.
    fn recognises(&self, path: &str) -> bool {
        let is_vendored = |(_, inside): (&str, &str)| {
            inside.split('/').next().is_some_and(|host| host.contains('.') && host != MODULE)
        };
        paths::file_name(path).eq_ignore_ascii_case(MODULE)
            && !format!("/{path}").split_once("/vendor/").is_some_and(is_vendored)
    }

    fn read(&self, files: &dyn Files, path: &str, text: &str) -> Result<Lockfile, String> {
        let file =
            ModFile::parse(text).map_err(|cause| format!("{cause}; restore it, or correct it"))?;
        let sums_path = paths::join(paths::parent(path), SUMS);
        let sums = match files.text(&sums_path) {
            Ok(sums) => sums.unix(),
            Err(_) if file.lists_every_module() || !files.has(&sums_path) => String::new(),
            Err(error) => return Err(format!("leaves some modules to {SUMS}, which {error}")),
        };
        if text.trim().is_empty() && !sums.trim().is_empty() {
            return Err("is empty, though the project has dependencies; restore it".to_owned());
        }
        Ok(lock::lockfile(&file, &sums_path, &sums))
    }

    async fn upgrade(
        &self,
        env: &TestEnv<'_>,
        upgrades: &[Upgrade],
        _: &crate::CutOff,
    ) -> Result<Edits, EnvError> {
        upgrade::upgrade(env, upgrades).await
    }

    fn recipes(&self, env: &TestEnv<'_>) -> Vec<&'static str> {
        if vendor::is_used(env) { vec!["-mod=vendor"] } else { vec!["-mod=readonly", "-mod=mod"] }
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<(), EnvError> {
        env.write_plain(&[MODULE, SUMS].map(|name| env.project.path(name)))?;
        if vendor::is_used(env) {
            vendor::require_unaltered(env).await?;
        }
        let list = env.project_command().await?.args(words("go list -deps -test"));
        env.fetch(list.clone().args([recipe, "./..."])).await?;
        // `-export` compiles too, so that candidates inherit a warm cache even if the base's
        // results are already known. What does not compile is for the test run to report.
        env.run(list.clone().args(words("-e -export ./..."))).await?;
        let listed = env.run(list.args(["-f", MODULE_OF_PACKAGE, "./..."])).await?;
        Ok(env.workspace.write(BUILT, require_success(listed)?.text)?)
    }
}

#[async_trait]
impl Runtime for Go {
    fn manifests(&self) -> &'static [&'static str] {
        &[MODULE]
    }

    fn source_extensions(&self) -> &'static [&'static str] {
        &["go", "sum"]
    }

    fn declares_dependencies(&self, manifest: &str) -> bool {
        ModFile::parse(manifest).is_ok_and(|file| !file.requirements.is_empty())
    }

    fn image<'a>(&self, settings: &'a DockerSettings) -> Option<&'a str> {
        settings.go_image.as_deref()
    }

    async fn toolchain(&self, settings: &Toolchains, place: Place) -> Result<Toolchain, EnvError> {
        registry::toolchain(&settings.go, place).await
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry, EnvError> {
        registry::registry(asked).await
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>, EnvError> {
        registry::releases(registry, name).await
    }

    async fn date(
        &self,
        registry: &Registry,
        name: &str,
        release: &Release,
    ) -> Result<Option<Millis>, EnvError> {
        registry::date(registry, name, release).await
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command, EnvError> {
        let mut command = env.bare_command().await?;
        command.env.extend(env.registry().await?.settings.clone());
        Ok(command
            .env("GOMODCACHE", format!("{ROOT}/{}/go/modules", TestEnv::CACHE))
            .env("GOCACHE", format!("{ROOT}/{}/go/build", TestEnv::CACHE))
            // The workspace must be deletable, and nobody will debug the tests.
            .env("GOFLAGS", "-modcacherw -gcflags=all=-dwarf=false")
            .env("GOTOOLCHAIN", "local")
            // A `go.work` would test other versions than this module's own.
            .env("GOWORK", "off"))
    }

    fn installed(&self, env: &TestEnv<'_>) -> Vec<(String, String)> {
        let listed = env.workspace.read_text(BUILT).unwrap_or_default();
        let modules = listed.lines().filter_map(|line| line.split_once(" v"));
        modules.map(|(name, version)| (name.to_owned(), version.to_owned())).collect()
    }

    /// It lists only the modules that the tests are compiled from.
    fn loaded(&self, env: &TestEnv<'_>) -> Option<Vec<(String, String)>> {
        Some(self.installed(env))
    }

    /// A newer Go's `vet` would fail old code that nobody has changed.
    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let has_tests = env.own_paths().any(|path| path.ends_with("_test.go"));
        Vec::from_iter(has_tests.then(|| words("go test -json -count=1 -vet=off ./...")))
    }

    async fn run_tests(&self, env: &TestEnv<'_>, command: Command) -> Result<TestRun, EnvError> {
        Ok(testing::read(env.run(command).await?))
    }

    async fn linter(&self, env: &TestEnv<'_>) -> Result<Option<Vec<String>>, EnvError> {
        Ok(env.ci_runs("go vet").then(|| words("go vet ./...")))
    }
}
