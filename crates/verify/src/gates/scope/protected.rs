//! The paths that a fix has no business changing.

use nightmend_core::{FileChange, paths};
use nightmend_ecosystems::all;
use nightmend_packages::judge::Guarded;
use nightmend_scan::places::{self, Place};

/// These hold in any language, and each ecosystem adds its own.
const COMMON: Guarded = Guarded {
    sensitive: ".ssh/ .aws/ .gnupg/ .env .env.* .envrc id_rsa id_dsa id_ecdsa id_ed25519 *.pem *.key *.p12 *.pfx \
        *.jks *.keystore .netrc .pgpass .git-credentials .htpasswd .gitmodules",
    configuration: "nightmend.toml Makefile GNUmakefile *.mk justfile .justfile Taskfile.*",
    linter_configuration: ".gitignore .gitattributes osv-scanner.toml .semgrepignore .semgrep.yml .semgrep/ \
        .gitleaks* .trivyignore .snyk sgconfig.yml",
    tests: "test/ tests/ spec/ e2e/ testdata/ test_* *.snap",
    is_test: |path| {
        [".test.", ".spec.", "-test."].iter().any(|mark| paths::file_name(path).contains(mark))
    },
    ..Guarded::NONE
};

const CI: &str = ".github/ .gitea/ .circleci/ .buildkite/ .husky/ .gitlab-ci.yml .travis.yml .drone.yml Jenkinsfile \
    azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .forgejo/ .gitlab/ .woodpecker/ .woodpecker.* \
    cloudbuild.yaml .pre-commit-config.yaml";

fn guarded() -> impl Iterator<Item = &'static Guarded> {
    all().map(|one| one.guarded()).chain([&COMMON])
}

fn matches(patterns: &str, path: &str) -> bool {
    let (folders, name) = (paths::parent(path), paths::file_name(path).to_ascii_lowercase());
    patterns.split_whitespace().map(str::to_ascii_lowercase).any(|pattern| {
        match (pattern.strip_suffix('/'), pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
            (Some(folder), ..) => folders.split('/').any(|part| part.eq_ignore_ascii_case(folder)),
            (_, Some(start), _) => name.starts_with(start),
            (_, _, Some(end)) => name.ends_with(end),
            _ => name == pattern,
        }
    })
}

pub fn is_sensitive(path: &str) -> bool {
    guarded().any(|one| matches(one.sensitive, path)) && !is_template(path)
}

/// Such as `.env.example`, which a fix that moves a secret should add to.
fn is_template(path: &str) -> bool {
    paths::file_name(path).starts_with(".env.")
        && [".example", ".sample", ".template", ".dist"].iter().any(|ending| path.ends_with(ending))
}

/// Why no patch may add or change a file there, if none may. It reads on from the path.
pub fn protection(path: &str) -> Option<&'static str> {
    if is_sensitive(path) {
        Some("is a sensitive path")
    } else if matches(CI, path) {
        Some("is CI configuration")
    } else if guarded().any(|one| matches(one.configuration, path)) {
        Some("is test or build configuration")
    } else {
        let is_linters = guarded().any(|one| matches(one.linter_configuration, path));
        is_linters.then_some("is scanner or linter configuration")
    }
}

pub fn is_test_path(path: &str) -> bool {
    guarded().any(|one| matches(one.tests, path) || (one.is_test)(path))
}

/// Whether it can run code in a build or choose its tests, in ways that a model is not trusted with.
pub fn is_closed_to_models(path: &str) -> bool {
    guarded().flat_map(|one| one.closed_to_models).any(|ending| path.ends_with(ending))
}

/// Where a campaign's rule or replay may edit: no test, configuration, or vendored or generated code.
pub fn is_own_source(path: &str) -> bool {
    let is_foreign = matches!(places::of_path(path), Some(Place::Vendored | Place::Generated));
    !is_foreign && !is_test_path(path) && protection(path).is_none()
}

pub(super) fn objection(file: &FileChange, is_lockfile_source: bool) -> Option<String> {
    if let Some(objection) = protection(&file.path) {
        return Some(objection.to_owned());
    }
    let existing_test = file.before.is_some() && is_test_path(&file.path) && !is_lockfile_source;
    existing_test.then(|| "is an existing test".to_owned())
}
