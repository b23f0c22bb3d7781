//! What a patch may do to its files.

use nightmend_core::{Files, paths};
use nightmend_packages::judge::{
    BuildScript, Cheat, Edit, Guarded, Key, KeyedManifest, Leaves, toml_leaves,
};
use nightmend_packages::{Project, pattern};

use super::{PyPi, normalise};
use crate::support::{Snapshot, Support};

impl Support for PyPi {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }

    fn is_lockfile_source(&self, revision: Snapshot<'_>, path: &str) -> bool {
        path.strip_suffix(".in")
            .is_some_and(|stem| revision.lockfiles.contains_key(&format!("{stem}.txt")))
    }

    fn repinned(&self, base: &dyn Files, candidate: &dyn Files, path: &str) -> Option<Vec<String>> {
        pattern!(r"(?i)^setup\.py$|\.(in|sh)$|dockerfile|containerfile|environment")
            .find(paths::file_name(path))?;
        super::pins::repinned(&base.text_or_empty(path), &candidate.text_or_empty(path))
    }

    fn resolves_by_runtime(&self) -> bool {
        true
    }

    fn is_copy(&self, _: &dyn Files, path: &str, package: &str, version: &str) -> bool {
        let is_archive = |part: &str| {
            part.split_once(&format!("-{version}")).is_some_and(|(project, rest)| {
                normalise(project) == package
                    && ([".tar.gz", ".zip", ".dist-info"].contains(&rest)
                        || rest.starts_with('-') && rest.ends_with(".whl"))
            })
        };
        path.contains(version) && path.split('/').any(is_archive)
    }

    fn pinned_in(
        &self,
        files: &dyn Files,
        project: &Project,
        package: &str,
        version: &str,
    ) -> Option<String> {
        super::pins::pinned_in(files, project, package, version)
    }
}

const GUARDED: Guarded = Guarded {
    keyed_manifests: &[
        KeyedManifest { name: "pyproject.toml", leaves: toml_leaves, judge: in_pyproject },
        KeyedManifest {
            name: "setup.cfg",
            leaves: |text| Some(ini_leaves(text)),
            judge: in_setup_cfg,
        },
        KeyedManifest { name: "Pipfile", leaves: toml_leaves, judge: in_pipfile },
    ],
    build_scripts: &[BuildScript {
        endings: &["/setup.py"],
        settings: test_settings,
        only_declares: false,
    }],
    sensitive: ".pypirc",
    configuration: "conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py .coveragerc manage.py \
        sitecustomize.py usercustomize.py *.pth nightmend_*.py pytest.py unittest.py pip.conf uv.toml \
        poetry.toml hatch.toml pytest/ _pytest/ unittest/ pluggy/",
    linter_configuration: ".bandit ruff.toml .ruff.toml .flake8 .pylintrc mypy.ini",
    tests: "tests.py test.py *_test.py *_tests.py",
    cheats: &[
        (
            Cheat::SuppressionComment,
            r"noqa | type:\s*ignore | pyright:\s*ignore | pragma:\s*no\s*cover
            | (pylint|flake8|ruff|mypy):\s*(disable|noqa|ignore)",
        ),
        (
            Cheat::FakesResults,
            r"\bpytest_(plugins|configure|runtest\w*|collection\w*|sessionfinish|pyfunc_call|report\w*)\b
            | \b_pytest\b | \bhookimpl\b | \b(TestCase|TestResult|TextTestRunner|TestSuite)\.\w+\s*=[^=]
            | setattr\(\s*(unittest|pytest)\b | \bpytest\.\w+\s*=[^=]",
        ),
        (
            Cheat::DetectsTests,
            r#"PYTEST_(CURRENT_TEST|VERSION) | ["'](pytest|unittest)["']\s+(not\s+)?in\s+sys\.
            | \bsys\.modules\b | \.TestCase\b | (?m:^)\s*(import|from)\s+(pytest|unittest)\b"#,
        ),
        (Cheat::EndsTheRun, r"\bos\._exit\( | \bpytest\.exit\("),
    ],
    variables: &["PYTHON", "PYTEST"],
    ..Guarded::NONE
};

fn in_pyproject(edit: &Edit<'_>) -> Key {
    let listed = |table| edit.dependency(table, normalise(edit.package_in_value()));
    let keyed = |table| edit.dependency(table, normalise(edit.package_below(table)));
    match edit.keys {
        ["tool", "poetry", "group", ..] if edit.is_table(4) => keyed(4),
        ["tool", "poetry", ..] if edit.is_table(2) => keyed(2),
        ["tool", "poetry", ..] => edit.other(2),
        ["tool", "uv", ..] if edit.is_table(2) => listed(2),
        ["tool", ..] => Key::Setting,
        ["project", ..] if edit.is_table(1) => listed(1),
        ["dependency-groups", ..] => listed(0),
        _ => edit.other(1),
    }
}

fn in_setup_cfg(edit: &Edit<'_>) -> Key {
    match edit.keys {
        ["options.extras_require", _]
        | ["options", "install_requires" | "tests_require" | "setup_requires"] => {
            edit.dependency(0, normalise(edit.package_in_value()))
        }
        _ => edit.other(1),
    }
}

fn in_pipfile(edit: &Edit<'_>) -> Key {
    match edit.keys {
        ["packages" | "dev-packages", package, ..] => edit.dependency(0, normalise(package)),
        [_, package, ..] if edit.is_table(0) => edit.dependency(0, normalise(package)),
        _ => edit.other(1),
    }
}

/// A `setup.py` is code that may need fixing, in which only these words steer the tests.
fn test_settings(text: &str, _: &str) -> Option<Vec<String>> {
    let steers = pattern!(r"\b(cmdclass|test_suite|test_loader|test_runner|pytest11|data_files)\b");
    Some(
        text.lines()
            .filter(|line| steers.is_match(line))
            .map(|line| line.trim().to_owned())
            .collect(),
    )
}

fn ini_leaves(text: &str) -> Leaves {
    let mut leaves = Leaves::new();
    let (mut section, mut key) = ("", "");
    for line in text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
    {
        let mut value = line;
        if line.starts_with('[') {
            section = line.trim().trim_matches(['[', ']']);
            continue;
        } else if !line.starts_with(char::is_whitespace) {
            (key, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
        }
        leaves.insert((vec![section.to_owned(), key.trim().to_owned()], value.trim().to_owned()));
    }
    leaves
}
