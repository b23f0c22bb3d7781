//! What a patch may change in a manifest that is judged key by key.

fn change(name: &str, text: &str, old: &str, new: &str) -> Result<Vec<String>, String> {
    let mut all = crate::all().flat_map(|one| one.guarded().keyed_manifests);
    all.find(|one| one.name == name).unwrap().changed_packages(text, &text.replace(old, new))
}

#[test]
fn a_moved_dependency_is_named_as_its_lockfile_has_it() {
    for (name, text, package) in [
        ("package.json", r#"{"dependencies": {"x": "npm:@s/a@1.0"}}"#, "@s/a"),
        ("package.json", r#"{"overrides": {"p": {"a": {".": "1.0"}}}}"#, "a"),
        ("pnpm-workspace.yaml", "overrides:\n  p>a: 1.0\n", "a"),
        ("pyproject.toml", "[project]\ndependencies = ['A_b>=1.0']", "a-b"),
        ("pyproject.toml", "[tool.poetry.group.t.dependencies]\nA_b = '1.0'", "a-b"),
        ("setup.cfg", "[options]\ninstall_requires =\n  a>=1.0\n", "a"),
        ("Pipfile", "[test-dependencies]\na = '==1.0'", "a"),
        ("Cargo.toml", "[dependencies]\nx = { package = 'a', version = '1.0' }", "a"),
        ("composer.json", r#"{"require": {"v/a": "^1.0"}}"#, "v/a"),
    ] {
        assert_eq!(change(name, text, "1.0", "1.1").unwrap(), [package; 2], "{text}");
    }
}

#[test]
fn a_dependency_may_not_come_from_elsewhere() {
    for (name, text, old, new) in [
        ("package.json", r#"{"dependencies": {"x": "npm:@s/a"}}"#, "@s/a", "@other/b"),
        ("package.json", r#"{"dependencies": {"a": "1.0"}}"#, "1.0", "other/a"),
        ("pyproject.toml", "[project]\ndependencies = ['a>1']", ">1", " @ https://x.example/a"),
        ("Cargo.toml", "[dependencies]\na = { version = '1' }", "version", "registry"),
    ] {
        assert!(
            change(name, text, old, new).unwrap_err().contains("other than the registry"),
            "{text}"
        );
    }
}
