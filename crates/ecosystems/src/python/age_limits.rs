//! The dates and ages past which uv and Poetry are told to take no release.

use nightmend_core::time::DAY;
use nightmend_core::{Files, paths};
use nightmend_packages::age_limit::{AgeLimit, scalar, setting};
use nightmend_packages::{Project, pattern};
use serde_json::Value;

use super::normalise;

fn of_uv(table: &Value, file: &str) -> Vec<AgeLimit> {
    let mut age_limits = Vec::new();
    for table in [table, &table["pip"]] {
        let own = Vec::from_iter(table["exclude-newer-package"].as_object().into_iter().flatten());
        let exempt = own.iter().map(|(name, _)| normalise(name)).collect();
        let general = setting(table, "exclude-newer", DAY, "", file);
        age_limits.extend(general.map(|limit| AgeLimit { exempt, ..limit }));
        age_limits.extend(own.iter().filter_map(|(name, value)| {
            let source = format!("`exclude-newer-package` in {file}");
            let only = Some(normalise(name));
            Some(AgeLimit { only, ..AgeLimit::in_days(&scalar(value), &source)? })
        }));
    }
    age_limits
}

/// The sandbox's uv sees neither the operator's variables nor their files.
pub(super) fn of_operator() -> Vec<AgeLimit> {
    let variable = std::env::var("UV_EXCLUDE_NEWER").unwrap_or_default();
    let mut age_limits = Vec::from_iter(AgeLimit::in_days(&variable, "`UV_EXCLUDE_NEWER`"));
    let home = std::env::var_os("XDG_CONFIG_HOME").map(Into::into);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".config")));
    for folder in home.into_iter().chain(["/etc".into()]) {
        let text = std::fs::read_to_string(folder.join("uv/uv.toml")).unwrap_or_default();
        age_limits
            .extend(of_uv(&toml::from_str(&text).unwrap_or_default(), "this machine's uv.toml"));
    }
    age_limits
}

pub(super) fn of_project(files: &dyn Files, project: &Project) -> Vec<AgeLimit> {
    let toml = |name: &str| {
        toml::from_str::<Value>(&files.text_or_empty(&project.path(name))).unwrap_or_default()
    };
    let mut limits = of_uv(&toml("pyproject.toml")["tool"]["uv"], "pyproject.toml");
    limits.extend(of_uv(&toml("uv.toml"), "uv.toml"));
    let (solver, key) = (&toml("poetry.toml")["solver"], "min-release-age");
    limits.extend(setting(solver, key, DAY, "min-release-age-exclude", "poetry.toml"));
    if !limits.is_empty() {
        return limits;
    }
    // A command line leaves its cut-off only in what it wrote. An age is recorded beside its date.
    let recorded = pattern!(
        r#"(?m)^(?:exclude-newer(?:-span)? = |#.* --(?:exclude-newer|uploaded-prior-to)[ =])("[^"]*"|'[^']*'|\S+)"#
    );
    let of_lockfile = |path: &String| {
        let (source, text) =
            (format!("the options in {}", paths::file_name(path)), files.text_or_empty(path));
        AgeLimit::in_days(&recorded.captures_iter(&text).last()?[1], &source)
    };
    project.lockfiles.iter().filter_map(of_lockfile).collect()
}
