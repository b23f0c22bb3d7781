//! The dates and ages past which npm, pnpm and Yarn are told to take no release.

use nightmend_core::Files;
use nightmend_core::time::DAY;
use nightmend_packages::Project;
use nightmend_packages::age_limit::{AgeLimit, MINUTE, setting};
use serde_json::Value;

/// npm's own settings, and those that pnpm keeps beside them.
pub(super) fn of_settings(table: &Value, file: &str) -> Vec<AgeLimit> {
    let settings = [
        ("before", DAY, "min-release-age-exclude"),
        ("min-release-age", DAY, "min-release-age-exclude"),
        ("minimum-release-age", MINUTE, "minimum-release-age-exclude"),
        ("minimumReleaseAge", MINUTE, "minimumReleaseAgeExclude"),
        ("npmMinimalAgeGate", MINUTE, "npmPreapprovedPackages"),
    ];
    let found =
        settings.iter().filter_map(|(key, unit, but)| setting(table, key, *unit, but, file));
    found.collect()
}

fn npmrc(text: &str) -> Value {
    let mut table = serde_json::Map::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let value = value.split([';', '#']).next().unwrap_or_default().trim().trim_matches('"');
        let list = key.trim().strip_suffix("[]");
        let earlier = list.and_then(|key| table.get(key)?.as_str()).map(|old| format!("{old},"));
        let joined = earlier.unwrap_or_default() + value;
        table.insert(list.unwrap_or(key.trim()).to_owned(), joined.into());
    }
    table.into()
}

pub(super) fn of_project(files: &dyn Files, project: &Project) -> Vec<AgeLimit> {
    let text = |name: &str| files.text_or_empty(&project.path(name));
    let mut limits = of_settings(&npmrc(&text(".npmrc")), ".npmrc");
    for name in ["pnpm-workspace.yaml", ".yarnrc.yml"] {
        limits.extend(of_settings(&serde_saphyr::from_str(&text(name)).unwrap_or_default(), name));
    }
    limits
}
