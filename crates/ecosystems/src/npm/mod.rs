//! The npm registry and Node: npm itself, pnpm, Yarn and Bun.

mod age_limits;
mod bun;
mod bundles;
mod choice;
mod client;
mod conventions;
mod declared;
mod entry;
mod installed;
mod layered;
mod lock;
mod manifests;
mod merge;
mod package_lock;
mod pnpm;
mod ranges;
mod reader;
#[cfg(test)]
mod reading_tests;
mod registry;
mod relock;
mod resolution;
mod runtime;
mod scope;
mod testing;
mod upgrade;
mod yarn;

use nightmend_packages::{Version, range};
use nightmend_sandbox::{Command, ROOT};
use nightmend_testenv::{Result, TestEnv, words};
use serde_json::Value;

pub(crate) struct Npm;

fn version(text: &str) -> Option<Version> {
    Version::parse_semver(text)
}

fn admits(range: &str, version: &Version) -> bool {
    range::admits(range, version.as_str())
}

/// The real name and the range behind a dependency, which may be an alias: `npm:name@range`.
fn unalias<'a>(key: &'a str, spec: &'a str) -> (&'a str, &'a str) {
    match spec.strip_prefix("npm:") {
        Some(target) => {
            target.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((target, "*"))
        }
        None => (key, spec),
    }
}

/// `.npmrc` could name another program as git.
async fn npm(env: &TestEnv<'_>, arguments: &str) -> Result<Command> {
    Ok(env.command().await?.args(words(&format!("npm {arguments} --git=git"))))
}

/// Turns off those that want `.git` or a browser's download, whose failure would cost every install script.
const HOPELESS_SCRIPTS: [(&str, &str); 7] = [
    ("HUSKY", "0"),
    ("HUSKY_SKIP_INSTALL", "1"),
    ("CYPRESS_INSTALL_BINARY", "0"),
    ("PUPPETEER_SKIP_DOWNLOAD", "1"),
    ("PUPPETEER_SKIP_CHROMIUM_DOWNLOAD", "1"),
    ("PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD", "1"),
    ("CHROMEDRIVER_SKIP_DOWNLOAD", "true"),
];

fn manifest(env: &TestEnv<'_>) -> Value {
    serde_json::from_str(&env.text_or_empty("package.json")).unwrap_or_default()
}

/// Knows Node and the registry, and none of the project's programs.
async fn npm_command(env: &TestEnv<'_>) -> Result<Command> {
    // As the user's settings, so that the project's own `.npmrc` still has the last word.
    let mut settings = format!(
        "cache={ROOT}/{}/npm\naudit=false\nfund=false\nupdate-notifier=false\n",
        TestEnv::CACHE
    );
    settings.extend(
        env.registry().await?.settings.iter().map(|(key, value)| format!("{key}={value}\n")),
    );
    // The later line wins, so that an addon is built for the Node that will load it.
    if settings.contains("\nnodedir=") {
        let prefix = env.toolchain().await?.program.ancestors().nth(2);
        settings.extend(prefix.map(|prefix| format!("nodedir={}\n", prefix.display())));
    }
    env.workspace.write("home/.npmrc", settings)?;
    let command = env.bare_command().await?;
    Ok(HOPELESS_SCRIPTS.iter().fold(command, |command, (name, value)| command.env(name, *value)))
}
