use nightmend_core::MemoryFiles;

use crate::READERS;

/// Each file's pins, then its unpinned names, then `!` if it leaves the scan incomplete.
fn gaps(files: &[(&str, &str)]) -> Vec<String> {
    let files = MemoryFiles::new(files.iter().copied());
    let all =
        READERS.unlocked(&files, &READERS.lockfiles(&files)).into_iter().map(|(path, one)| {
            let pins =
                one.pins.iter().map(|pin| format!("{}={}:{}", pin.name, pin.version, pin.line));
            let mark =
                one.problem.filter(|problem| problem.leaves_incomplete()).map(|_| "!".to_owned());
            Vec::from_iter([path].into_iter().chain(pins).chain(one.unpinned).chain(mark)).join(" ")
        });
    all.collect()
}

#[test]
fn a_manifest_with_no_lockfile_is_unchecked_but_for_its_pins() {
    for (path, text, expected) in [
        (
            "package.json",
            "{\"dependencies\": {\"a\": \"^1\", \"own\": \"file:x\",\n\"b\": \"npm:c@1.2.3\"}}",
            "c=1.2.3:2 a",
        ),
        (
            "pyproject.toml",
            "[project]\nname = 'me'\ndependencies = ['A_b==1.0', 'c>1', 'me[x]']",
            "a-b=1.0:3 c",
        ),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\npython = '3.9'\na = '1.0'\nb = '1.*'",
            "a=1.0:3 b",
        ),
        (
            "setup.py",
            "BASE = [\n  'a==1.0',  # 'z'\n]\nsetup(install_requires=BASE + ['b'],\n  extras_require={'t': ['c==2']}, packages=['d'])",
            "c=2:5 a=1.0:2 b",
        ),
        ("setup.py", "setup(install_requires=read('base.txt'), name='me')", ""),
        ("setup.cfg", "[options]\ninstall_requires =\n  a==1.0\n  b\nzip_safe = no", "a=1.0:3 b"),
        (
            "Pipfile",
            "[packages]\na = '==1.0'\nb = {version = '*'}\n[requires]\npython_version = '3'",
            "a=1.0:2 b",
        ),
        ("requirements/app.in", "a==1.0\nb\n", "a=1.0:1 b"),
        (
            "Cargo.toml",
            "[dependencies]\na = '=1.0.0'\nb = '1.0.0'\nc = {path = 'c', version = '1'}",
            "a=1.0.0:2 b",
        ),
        (
            "composer.json",
            r#"{"require": {"php": "8", "v/a": "1.2.3", "v/b": "1.x"}}"#,
            "v/a=1.2.3:1 v/b",
        ),
        ("Gemfile", "gem 'a', '1.2.3'\ngem \"b\", '~> 1', require: false", "a=1.2.3:1 b"),
        ("me.gemspec", "  s.add_dependency('a', '= 1.0')", "a=1.0:1"),
        (
            "build.gradle",
            "version 'x:y:1'\ndependencies {\n  api 'g:a:1.0'\n  api(\"g:b:$v\")\n  api group: 'g', name: 'c', version: '2'\n}",
            "g:a=1.0:3 g:c=2:5 g:b",
        ),
        ("build.gradle.kts", "dependencies { api(libs.a) }", ""),
        (
            "gradle/libs.versions.toml",
            "[versions]\nv = '1.0'\n[libraries]\na = {module = 'g:a', version.ref = 'v'}\nb = 'g:b:2'",
            "g:a=1.0:4 g:b=2:5",
        ),
        (
            "A.csproj",
            "<Project><PackageReference Include='A' Version='1.0' /><PackageReference Include='B' /></Project>",
            "a=1.0:1 b",
        ),
        ("environment.yml", "dependencies:\n- python=3\n- pip:\n  - a==1.0\n- b==2", "a=1.0:4"),
        ("mix.lock", "%{\"plug\": {:hex, :plug, \"1.0.0\"}}", ""),
        ("package.json", "{\"dependencies\": ", ""),
    ] {
        assert_eq!(gaps(&[(path, text)]), [format!("{path} {expected} !").replace("  ", " ")]);
    }
}

#[test]
fn a_manifest_that_declares_nothing_is_no_gap() {
    let files = [
        ("package.json", r#"{"name": "a", "dependencies": {}, "scripts": {"a": "b"}}"#),
        (
            "pyproject.toml",
            "[build-system]\nrequires = ['setuptools']\n[project]\ndependencies = []",
        ),
        (
            "setup.py",
            "NONE = []\n# install_requires=['a']\nsetup(install_requires=NONE, extras_require={})",
        ),
        ("setup.cfg", "[options]\ninstall_requires =\n[flake8]\nselect = E"),
        ("Pipfile", "[packages]\n"),
        ("build.gradle", "dependencies {\n  // api 'g:a:1'\n  api project(':b')\n}"),
        ("Cargo.toml", "[package]\nname = 'a'\nversion = '1.0.0'\n[dependencies]"),
        ("Gemfile", "source 'https://gems.example'"),
        ("mix.lock", "%{}"),
        ("MANIFEST.in", "include a"),
        ("vendor/v/a/composer.json", r#"{"require": {"v/b": "^1"}}"#),
    ];
    assert_eq!(gaps(&files), [""; 0]);
}

#[test]
fn a_lockfile_answers_its_manifest_until_that_outgrows_it() {
    let npm =
        r#"{"lockfileVersion": 3, "packages": {"": {}, "node_modules/a": {"version": "1.2.0"}}}"#;
    let cargo = "[[package]]\nname = \"a\"\nversion = \"1.2.0\"\nsource = \"registry+https://crates.example\"";
    let gems = "GEM\n  specs:\n    a (1.2.0)\n\nDEPENDENCIES\n  a\n";
    let composer = r#"{"packages": [{"name": "v/a", "version": "v1.2.0"}]}"#;
    let nuget = r#"{"dependencies": {"net8": {"A": {"resolved": "1.2.0"}}}}"#;
    for (lockfile, locked, path, form, [exact, wide, beyond]) in [
        (
            "package-lock.json",
            npm,
            "package.json",
            r#"{"dependencies": {"a": "?"}}"#,
            ["1.2.0", "^1", "^2"],
        ),
        (
            "requirements.txt",
            "a==1.2.0",
            "setup.py",
            "setup(install_requires=['a?'])",
            ["==1.2", "", ">=2"],
        ),
        (
            "requirements/3.11/app.txt",
            "a==1.2.0",
            "requirements/app.in",
            "a?",
            ["==1.2.0", "<2", "<1"],
        ),
        ("Cargo.lock", cargo, "Cargo.toml", "[dependencies]\na = '?'", ["=1.2.0", "1", "2"]),
        ("Gemfile.lock", gems, "Gemfile", "gem 'a', '?'", ["1.2.0", "~> 1.1", "~> 1.1.0"]),
        (
            "composer.lock",
            composer,
            "composer.json",
            r#"{"require": {"v/a": "?"}}"#,
            ["1.2.0", "^0.9|~1.1", "^2.0"],
        ),
        (
            "gradle.lockfile",
            "g:a:1.2.0=a\nempty=",
            "build.gradle",
            "dependencies { api 'g:a:?' }",
            ["1.2.0", "1.1", "2.0"],
        ),
        (
            "packages.lock.json",
            nuget,
            "A.csproj",
            "<P><PackageReference Include='A' Version='?'/></P>",
            ["1.2.0", "1.*", "2.0"],
        ),
    ] {
        let with = |range| gaps(&[(lockfile, locked), (path, &form.replace('?', range))]);
        assert_eq!([with(exact), with(wide)].concat(), [""; 0], "{path}");
        assert!(matches!(&with(beyond)[..], [gap] if gap.ends_with('!')), "{path}");
    }
}

#[test]
fn a_lockfile_speaks_for_its_workspaces_and_not_for_an_example_below_it() {
    let asks = r#"{"dependencies": {"a": "1.2.0", "lib": "*"}}"#;
    let files = [
        ("yarn.lock", "# yarn lockfile v1\n\na@1.2.0:\n  version \"1.2.0\"\n"),
        ("package.json", r#"{"workspaces": ["apps/*"]}"#),
        ("apps/web/package.json", asks),
        ("apps/lib/package.json", r#"{"name": "lib"}"#),
        ("examples/package.json", asks),
    ];
    assert_eq!(gaps(&files), ["examples/package.json a=1.2.0:1 lib !"]);
}

#[test]
fn a_committed_wheel_is_not_taken_for_the_projects_own_code() {
    let files = MemoryFiles::new([("requirements.txt", "-e .\n./wheels/a-1.0-py3-none-any.whl\n")]);
    assert_eq!(
        READERS.lockfiles(&files)["requirements.txt"].lockfile.unpinned,
        ["a-1.0-py3-none-any.whl"]
    );
}

#[test]
fn compiled_requirements_are_read_wherever_they_lie() {
    let files = MemoryFiles::new([
        ("requirements/3.11/app.txt", "a==1\n"),
        ("deps/web.txt", "#\n# This file is autogenerated by pip-compile\na==1\n"),
        ("requirements-dev.lock", "a==1\n"),
        ("requirements/login/story.txt", "The user shall log in if a == b.\n"),
        ("notes.txt", "a==1\n"),
    ]);
    let read = Vec::from_iter(READERS.lockfiles(&files).into_keys());
    assert_eq!(read, ["deps/web.txt", "requirements-dev.lock", "requirements/3.11/app.txt"]);
}
