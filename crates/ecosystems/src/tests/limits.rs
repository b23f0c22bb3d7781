//! The age limits that projects set.

use nightmend_core::MemoryFiles;
use nightmend_core::time::DAY;
use nightmend_packages::age_limit::{AgeLimit, Bound};

use crate::READERS;

fn read(lockfile: &str, name: &str, text: &str) -> Vec<AgeLimit> {
    let files = MemoryFiles::new([(lockfile, ""), (name, text)]);
    let project = READERS.project_of(&files, lockfile);
    crate::of(project.ecosystem()).age_limits(&files, &project)
}

#[test]
fn each_tool_has_its_own_file_and_unit() {
    let (week, noon) = (Bound::Age(7 * DAY), Bound::Date(DAY / 2));
    for (lockfile, name, text, bound) in [
        ("package-lock.json", ".npmrc", "min-release-age = 7 ; days", week),
        ("package-lock.json", ".npmrc", "before=1970-01-01T12:00:00Z", noon),
        ("pnpm-lock.yaml", ".npmrc", "minimum-release-age=10080", week),
        ("pnpm-lock.yaml", "pnpm-workspace.yaml", "minimumReleaseAge: 10080", week),
        ("yarn.lock", ".yarnrc.yml", "npmMinimalAgeGate: 1w", week),
        ("uv.lock", "uv.toml", "exclude-newer = 1970-01-01T12:00:00Z", noon),
        ("uv.lock", "uv.toml", "exclude-newer = '1970-01-01'", Bound::Date(DAY - 1)),
        ("uv.lock", "pyproject.toml", "[tool.uv]\nexclude-newer = '6 days 24 hours'", week),
        (
            "uv.lock",
            "uv.lock",
            "exclude-newer = \"2001-01-01\"\nexclude-newer-span = \"P1W\"",
            week,
        ),
        ("reqs.txt", "reqs.txt", "#    uv pip compile --exclude-newer 1970-01-01T12:00:00Z", noon),
        ("poetry.lock", "poetry.toml", "[solver]\nmin-release-age = 7", week),
    ] {
        let bounds = Vec::from_iter(read(lockfile, name, text).iter().map(|one| one.bound));
        assert_eq!(bounds, [bound], "{text}");
    }
}

#[test]
fn exemptions_and_settings_that_are_off_are_kept() {
    let text = "min-release-age=7\nmin-release-age-exclude[]=a\nmin-release-age-exclude[]=@b/*";
    assert_eq!(read("package-lock.json", ".npmrc", text)[0].exempt, ["a", "@b/*"]);
    let text = "exclude-newer = '1 week'\nexclude-newer-package = { A_b = false }";
    let [only] = &read("uv.lock", "uv.toml", text)[..] else { panic!("one cut-off") };
    assert_eq!(only.exempt, ["a-b"]);
    assert!(read("yarn.lock", ".npmrc", "min-release-age=0\n#before=2001-01-01").is_empty());
}
