//! The paths that a fix has no business changing.

use nightmend_core::candidate::FileChange;
use nightmend_core::paths;
use nightmend_scan::places::{self, Place};

use super::{Change, is_compiler_input};

const SENSITIVE: &str = ".ssh/ .aws/ .gnupg/ .env .env.* .envrc id_rsa id_dsa id_ecdsa id_ed25519 *.pem *.key *.p12 *.pfx *.jks \
                         *.keystore .netrc .pgpass .pypirc .git-credentials .htpasswd .gitmodules";
/// Each pattern is a file name, where `*` may stand at one end, or a folder name ending in `/`.
const PROTECTED: [(&str, &str); 4] = [
    ("is a sensitive path", SENSITIVE),
    (
        "is CI configuration",
        ".github/ .gitea/ .circleci/ .buildkite/ .husky/ .gitlab-ci.yml .travis.yml .drone.yml Jenkinsfile \
         azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .forgejo/ .gitlab/ .woodpecker/ .woodpecker.* cloudbuild.yaml .pre-commit-config.yaml",
    ),
    (
        "is test or build configuration",
        "nightmend.toml conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py .coveragerc manage.py Makefile \
         sitecustomize.py usercustomize.py *.pth nightmend_*.py pytest.py unittest.py pip.conf uv.toml poetry.toml \
         jest.config.* jest.setup.* vitest.config.* vitest.workspace.* vite.config.* .mocharc* mocha.opts karma.conf.* \
         ava.config.* .taprc .nycrc* .c8rc* .npmrc .yarnrc* .yarn/ .pnp.* .pnpmfile.* bunfig.toml go.work \
         node_modules/ .cargo/ rust-toolchain* nextest.toml pytest/ _pytest/ unittest/ pluggy/ __mocks__/ setupTests.* \
         .babelrc* babel.config.* .rspec Rakefile .bundle/ phpunit.xml* phpunit.dist.xml \
         .mvn/ mvnw gradlew gradle-wrapper.* junit-platform.properties nuget.config *.runsettings \
         GNUmakefile *.mk justfile .justfile Taskfile.* hatch.toml build.rs turbo.json nx.json lerna.json tsconfig.* \
         playwright.config.* cypress.config.* jasmine.json *.rake .simplecov paratest.xml codeception.yml \
         testng.xml build.xml buildSrc/ build-logic/ org.junit.* *.sln *.slnx *.rsp global.json xunit.runner.json",
    ),
    (
        "is scanner or linter configuration",
        ".gitignore .gitattributes osv-scanner.toml .semgrepignore .semgrep.yml .bandit .gitleaks* .trivyignore .snyk \
         deny.toml ruff.toml .ruff.toml .flake8 .pylintrc mypy.ini .eslintrc* .eslintignore eslint.config.* \
         .prettierignore clippy.toml .clippy.toml .golangci.* .rubocop.yml phpcs.xml* phpstan.neon* .semgrep/ sgconfig.yml",
    ),
];

const TESTS: &str = "test/ tests/ __tests__/ __mocks__/ __snapshots__/ spec/ e2e/ testdata/ test_* tests.py test.py test.js tests.rs \
                     *_test.py *_tests.py *_test.go *_test.rs *_spec.rb *_test.rb *.snap";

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
    matches(SENSITIVE, path) && !is_template(path)
}

/// Such as `.env.example`, which a fix that moves a secret should add to.
fn is_template(path: &str) -> bool {
    paths::file_name(path).starts_with(".env.")
        && [".example", ".sample", ".template", ".dist"].iter().any(|ending| path.ends_with(ending))
}

/// Why no patch may add or change a file there, if none may. It reads on from the path.
pub fn protection(path: &str) -> Option<&'static str> {
    PROTECTED
        .iter()
        .find(|(_, patterns)| {
            matches(patterns, path) && (*patterns != SENSITIVE || !is_template(path))
        })
        .map(|(objection, _)| *objection)
}

pub fn is_test_path(path: &str) -> bool {
    matches(TESTS, path)
        || ["Test.java", "Test.php", "Test.cs", "Tests.cs"]
            .iter()
            .any(|ending| path.ends_with(ending))
        // .NET keeps tests in a project named after the one that they test.
        || [".Tests/", ".Test/", ".UnitTests/", ".IntegrationTests/"].iter().any(|end| path.contains(end))
        || [".test.", ".spec.", "-test."].iter().any(|mark| paths::file_name(path).contains(mark))
}

/// Where a campaign's rule or replay may edit: no test, configuration, or vendored or generated code.
pub fn is_own_source(path: &str) -> bool {
    let is_foreign = matches!(places::of_path(path), Some(Place::Vendored | Place::Generated));
    !is_foreign && !is_test_path(path) && protection(path).is_none()
}

pub(super) fn objection(change: &Change<'_>, file: &FileChange) -> Option<String> {
    if let Some(objection) = protection(&file.path) {
        return Some(objection.to_owned());
    }
    let existing_test = file.before.is_some()
        && is_test_path(&file.path)
        && !is_compiler_input(change.base, &file.path);
    existing_test.then(|| "is an existing test".to_owned())
}
