//! Its toolchain and registry, and running its tests.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use nightmend_core::paths;
use nightmend_packages::{Project, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};
use nightmend_testenv::{
    Manager, Place, REPORTS, Registry, Result, Runtime, TestEnv, Toolchain, Tooling, cache, inside,
    quotable, unrecognised, words,
};
use serde_json::{Value, json};

use super::{MANIFEST, Packagist, declared, lock};

const HOOK: &str = "php/nightmend_report.php";
const ABOUT: &str = r#"echo "\n", json_encode([PHP_VERSION, PHP_BINARY, ini_get("extension_dir"), (string) php_ini_scanned_files()]);"#;
/// Where a sandbox sees the operator's settings that load extensions.
const EXTENSIONS: &str = "/run/php/extensions";
/// Where it sees Composer and PHPUnit, each of which may be a lone archive anywhere.
const ARCHIVES: &str = "/run/php/bin";

/// Any other setting could hold a password.
fn only_loads_extensions(settings: &str) -> bool {
    let harmless = pattern!(r"^\s*(;|$|(zend_)?extension\s*=)");
    settings.lines().all(|line| harmless.is_match(line))
}

/// The addresses in Composer's `repositories`, which may be a list or a map.
fn repositories(answer: &str) -> Vec<String> {
    let listed: Vec<Value> = match serde_json::from_str(answer) {
        Ok(Value::Array(list)) => list,
        Ok(Value::Object(map)) => map.into_iter().map(|(_, repository)| repository).collect(),
        _ => Vec::new(),
    };
    let indexes = listed.iter().filter(|repository| repository["type"] == "composer");
    indexes.filter_map(|repository| quotable(repository["url"].as_str()?)).collect()
}

#[async_trait]
impl Tooling for Packagist {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let answer = place.ask(Command::default().args([program, "-r", ABOUT]), "php").await?;
        // Warnings at start-up come first.
        let [version, php, extensions, scanned]: [String; 4] =
            serde_json::from_str(answer.lines().last().unwrap_or_default())
                .map_err(|_| unrecognised(program, "PHP", "php"))?;
        let php = PathBuf::from(php);
        let root = php.ancestors().nth(2).unwrap_or(&php).to_owned();
        let mut toolchain = Toolchain::at(format!("PHP {version}"), place, &root, php.clone())?;
        if toolchain.place.image().is_some() {
            return Ok(toolchain);
        }
        toolchain.show(Path::new(&extensions))?;
        for file in scanned.split(',').map(str::trim) {
            if let Ok(real) = Path::new(file).canonicalize()
                && std::fs::read_to_string(&real).is_ok_and(|text| only_loads_extensions(&text))
            {
                toolchain.show_as(real, paths::join(EXTENSIONS, paths::file_name(file)));
            }
        }
        for name in ["composer", "phpunit"] {
            if let Some(real) = toolchain.companion(name).filter(|real| !real.starts_with("/usr")) {
                toolchain.show_as(real, paths::join(ARCHIVES, name));
            }
        }
        toolchain.path.insert(0, ARCHIVES.to_owned());
        Ok(toolchain)
    }

    async fn registry(&self, asked: &Toolchain, _: &Toolchain) -> Result<Registry> {
        let ask = Command { path: asked.path.clone(), ..Command::default() }
            .args(words("composer --no-interaction --no-plugins config --global repositories"));
        Registry::new(&repositories(&asked.place.ask(ask, "php").await?), Vec::new())
    }
}

#[async_trait]
impl Manager for Packagist {
    fn recipes(&self, _: &TestEnv<'_>) -> Vec<&'static str> {
        vec!["install", "install --ignore-platform-reqs"]
    }

    async fn install(&self, env: &TestEnv<'_>, recipe: &str) -> Result<()> {
        if !env.has(MANIFEST) {
            return Ok(());
        }
        let composer = env.project_command().await?.args(["composer"]);
        if declared::read(&env.text_or_empty(MANIFEST))
            .is_some_and(|one| one.dependencies.is_empty())
        {
            // Tests that do need the autoloader will say so, if there is no Composer to write it.
            env.run(composer.args(["dump-autoload"])).await?;
            return Ok(());
        }
        if !env.has("composer.lock") {
            let lock =
                recipe.replacen("install", "update --no-install --no-scripts --no-plugins", 1);
            env.fetch(composer.clone().args(words(&lock))).await?;
            // A project may have switched its lockfile off.
            let path = env.project.path("composer.lock");
            if env.read(&path).is_ok() {
                env.refuse_malicious_in(&lock::COMPOSER, &path).await?;
            }
        }
        env.fetch(composer.args(words(recipe)).args(["--no-progress"])).await?;
        let listed = env.read(&env.project.path("vendor/composer/installed.json"));
        let listed: Value = serde_json::from_str(&listed.unwrap_or_default()).unwrap_or_default();
        let packages = listed["packages"].as_array().into_iter().flatten();
        env.record_packages(
            packages
                .filter_map(|package| package["name"].as_str().zip(package["version"].as_str())),
        )
    }
}

#[async_trait]
impl Runtime for Packagist {
    fn manager(&self, _: &Project) -> &'static dyn Manager {
        &Self
    }

    async fn command(&self, env: &TestEnv<'_>) -> Result<Command> {
        let command = env.bare_command().await?;
        let indexes = &env.registry().await?.indexes;
        let listed = indexes.iter().map(|url| json!({"type": "composer", "url": url.as_str()}));
        let settings = json!({
            "repositories": Vec::from_iter(listed.chain([json!({"packagist": false})])),
            "config": {"secure-http": indexes.iter().all(|url| url.scheme() == "https")},
        });
        env.workspace.write("home/.composer/config.json", settings.to_string())?;
        env.workspace.write(HOOK, include_str!("nightmend_report.php"))?;
        let ini = format!("memory_limit=-1\nauto_prepend_file={}\n", inside(HOOK));
        env.workspace.write("php/nightmend.ini", ini)?;
        // An empty entry stands for the folder that PHP was built to scan.
        let extensions = if command.image.is_some() { "" } else { EXTENSIONS };
        Ok(command
            .env("PHP_INI_SCAN_DIR", format!("{extensions}:{}", inside("php")))
            .env("COMPOSER_HOME", inside("home/.composer"))
            .env("COMPOSER_CACHE_DIR", cache("composer"))
            .env("COMPOSER_NO_INTERACTION", "1")
            .env("COMPOSER_NO_AUDIT", "1")
            .env("NIGHTMEND_REPORTS", inside(REPORTS)))
    }

    fn test_commands(&self, env: &TestEnv<'_>) -> Vec<Vec<String>> {
        let configured = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"]
            .iter()
            .any(|name| env.has(name));
        let has_tests = |folder: &&str| {
            env.own_paths().any(|path| {
                paths::below(folder, path).is_some_and(|path| path.ends_with("Test.php"))
            })
        };
        let arguments = match ["tests", "test", "Tests"].into_iter().find(has_tests) {
            _ if configured => String::new(),
            Some(folder) => format!("$autoload {folder}"),
            None => return Vec::new(),
        };
        // The machine's PHPUnit does not load the project's classes by itself.
        let script = format!(
            "[ -f vendor/autoload.php ] && autoload='--bootstrap vendor/autoload.php'; \
             if [ -f vendor/bin/phpunit ]; then php vendor/bin/phpunit {arguments}; \
             else phpunit {arguments}; fi"
        );
        vec![Command::default().shell(&script).argv]
    }
}

impl Conventions for Packagist {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^composer\b.*\b(test|verify|check)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_indexes_are_used_and_without_their_credentials() {
        let answer = r#"{"a": {"type": "composer", "url": "https://me:pw@a.example/php"},
                         "b": {"type": "vcs", "url": "https://b.example"}, "c": false}"#;
        assert_eq!(repositories(answer), ["https://a.example/php"]);
    }

    #[test]
    fn settings_that_could_hold_a_secret_are_not_shown() {
        assert!(only_loads_extensions("; priority=20\n\nextension=dom.so\n"));
        assert!(!only_loads_extensions("extension=redis.so\nsession.save_path=tcp://a?auth=b\n"));
    }
}
