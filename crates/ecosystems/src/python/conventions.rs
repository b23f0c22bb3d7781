//! How Python projects say what their tests need.

use nightmend_packages::{Project, Version, pattern};
use nightmend_testenv::plan::{Conventions, Install, Repo, RuntimeNames, TestCommand};

use super::layout::Layout;
use super::requirements::inputs::is_manifest;
use super::{PyPi, commands, entry, specifier, task_runners};

const MAX_MANIFESTS: usize = 200;

impl Conventions for PyPi {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        commands::tests(command).map(TestCommand::Own)
    }

    fn runs_all_tests(&self, command: &str) -> bool {
        pattern!(r"^python (-m pytest|\S*manage\.py test)( (--(cov|continue|maxfail|noinput|verbos)\S*|-[vqsxr]\w*|\.))*$").is_match(command)
    }

    fn prepares(&self, command: &str) -> bool {
        let prepares = pattern!(
            r"^(python[\d.]* (-m )?)?(alembic|aerich|flask db|\S*manage\.py (migrate|collectstatic|compilemessages|createcachetable))\b"
        );
        prepares.is_match(command) && !command.contains("--check")
    }

    fn migration(&self, repo: &Repo<'_>) -> Option<String> {
        repo.files.has(&repo.project.path("alembic.ini")).then(|| "alembic upgrade head".to_owned())
    }

    fn installs_from_files(&self, command: &str) -> bool {
        pattern!(r"\bpip3? (sync |install (.* )?(-r|--requirement))").is_match(command)
    }

    fn installs_this_project(&self, repo: &Repo<'_>, command: &str) -> bool {
        commands::installs_own_lockfile(repo, command)
    }

    fn installs(&self, repo: &Repo<'_>, folder: &str, command: &str, may_read: bool) -> Install {
        Install {
            packages: commands::named_packages(command),
            listed: if may_read {
                commands::listed_packages(repo, folder, command)
            } else {
                Vec::new()
            },
            extras: commands::named_extras(command),
        }
    }

    fn is_nested_project(&self, repo: &Repo<'_>, folder: &str) -> bool {
        let layout = repo.shared.get_or_init(|| Layout::of(repo.files, repo.project));
        !layout.test_files.is_empty() && layout.is_nested(&format!("{folder}/"))
    }

    fn wrapper(&self, line: &str) -> Option<usize> {
        let run = pattern!(
            r"^(?:python3? -m )?(?:poetry|pipenv|uv|pdm) run(?: (?:(?:--(?:extra|(?:only-|no-)?group|python|with|package|env-file)|-p) \S+|--\S*|-m))* "
        );
        Some(run.find(line)?.end())
    }

    fn expand(&self, repo: &Repo<'_>, folder: &str, line: &str) -> Option<(String, String)> {
        task_runners::expand(repo, folder, line)
    }

    fn task_runners(&self) -> &'static [&'static str] {
        &["tox", "nox", "make test", "just test"]
    }

    fn reserves(&self, variable: &str) -> bool {
        pattern!(r"^(VIRTUAL_ENV|(PIP|UV|POETRY)_\w*)$").is_match(variable)
    }

    fn entry_point(&self, repo: &Repo<'_>) -> Option<String> {
        entry::find(repo)
    }

    fn driver_files(&self, project: &Project) -> Vec<String> {
        let requirements = project.lockfiles.iter().filter(|path| !path.ends_with(".lock"));
        requirements.cloned().chain([project.path("pyproject.toml")]).collect()
    }

    /// Only those that the repository needs, since they reach every package that is built from source.
    fn version_variables(&self, repo: &Repo<'_>) -> Vec<&'static str> {
        let backends = [
            (
                "SETUPTOOLS_SCM_PRETEND_VERSION",
                pattern!("(?i)setuptools.scm|use_scm_version|hatch.vcs|flit.scm"),
            ),
            ("PBR_VERSION", pattern!(r"\bpbr\b")),
            ("PDM_BUILD_SCM_VERSION", pattern!("pdm")),
            ("POETRY_DYNAMIC_VERSIONING_BYPASS", pattern!("dynamic.versioning")),
        ];
        let manifests = repo.files.listing().keys().filter(|path| is_manifest(path));
        let manifests = Vec::from_iter(manifests.take(MAX_MANIFESTS).map(|path| repo.text(path)));
        let used = backends
            .into_iter()
            .filter(|(_, sign)| manifests.iter().any(|text| sign.is_match(text)));
        used.map(|(name, _)| name).collect()
    }

    fn runtime_names(&self) -> &'static RuntimeNames {
        &RuntimeNames {
            files: &[".python-version", "runtime.txt", ".tool-versions", "Pipfile", "Dockerfile"],
            action_input: "python-version",
            travis_language: "python",
            image: "python",
            image_variable: "PYTHON_VERSION",
            ..RuntimeNames::NONE
        }
    }

    fn runtime_in(&self, text: &str) -> Option<String> {
        Some(
            pattern!(r#"(?m)(?:\A|^python[- ]|^python_version = ")(3\.\d+)"#).captures(text)?[1]
                .to_owned(),
        )
    }

    fn runtimes_of_tasks(&self, repo: &Repo<'_>) -> Vec<String> {
        task_runners::pythons(repo)
    }

    fn runtime_range(&self, repo: &Repo<'_>) -> Option<String> {
        let key = pattern!(
            r#"(?m)^\s*(?:requires-python|python|python_requires) *= *["']?([<>=~^!\d][^"'\n]*)"#
        );
        let stated =
            |file| Some(key.captures(&repo.text(&repo.project.path(file)))?[1].trim().to_owned());
        ["pyproject.toml", "setup.cfg", "setup.py"].into_iter().find_map(stated)
    }

    fn admits_runtime(&self, range: &str, version: &Version) -> bool {
        specifier::allows(range, version)
    }
}
