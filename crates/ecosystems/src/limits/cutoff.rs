//! The dates and ages past which package managers are told to take no release.

use nightmend_core::files::Files;
use nightmend_core::package::Ecosystem;
use nightmend_core::paths;
use nightmend_core::time::{self, DAY, Millis};
use nightmend_core::wildcard;
use serde_json::Value;

use super::Obstacle;
use crate::{Project, Release, pattern};

const MINUTE: Millis = 60_000;
/// A century, so that no stated age can overflow.
const MAX_AGE: f64 = 36_500.0 * DAY as f64;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bound {
    Date(Millis),
    Age(Millis),
}

#[derive(Debug, Clone)]
pub(crate) struct Cutoff {
    bound: Bound,
    /// Such as "`exclude-newer` in pyproject.toml".
    source: String,
    /// Patterns for `name` or `name@version`.
    exempt: Vec<String>,
    /// The one package that it is about, if it is not about all.
    only: Option<String>,
}

impl Cutoff {
    /// A bare number counts in `unit`s.
    fn new(text: &str, unit: Millis, source: &str) -> Option<Self> {
        let text = text.trim().trim_matches(['"', '\'']);
        let day = time::end_of_day(text).filter(|_| text.len() == "2000-01-01".len());
        let bound = match day.or_else(|| time::parse(text).filter(|_| text.contains(':'))) {
            Some(date) => Bound::Date(date),
            None => Bound::Age(age(text, unit).filter(|age| *age > 0)?),
        };
        Some(Self { bound, source: source.to_owned(), exempt: Vec::new(), only: None })
    }

    pub fn in_days(text: &str, source: &str) -> Option<Self> {
        Self::new(text, DAY, source)
    }

    pub(super) fn is_age(&self) -> bool {
        matches!(self.bound, Bound::Age(_))
    }

    pub(super) fn is_general(&self) -> bool {
        self.only.is_none()
    }

    pub(super) fn moment(&self) -> Millis {
        match self.bound {
            Bound::Date(date) => date,
            Bound::Age(age) => time::now() - age,
        }
    }

    pub(super) fn rules_out(&self, name: &str, release: &Release) -> bool {
        let is_exempt = |pattern: &String| {
            wildcard::matches(pattern, name)
                || wildcard::matches(pattern, &format!("{name}@{}", release.version))
        };
        self.only.as_ref().is_none_or(|only| only == name)
            && !release.came_before(Some(self.moment()))
            && !self.exempt.iter().any(is_exempt)
    }

    pub(super) fn obstacle(&self, subject: &str) -> Obstacle {
        let source = &self.source;
        let reason = match self.bound {
            Bound::Age(_) => format!("{subject} is younger than {source}"),
            Bound::Date(date) => {
                format!("{subject} came after the cut-off of {}, set by {source}", time::day(date))
            }
        };
        Obstacle { reason, is_temporary: self.is_age() }
    }
}

/// `7`, `1 week`, `3d` or `P7DT12H`.
fn age(text: &str, unit: Millis) -> Option<Millis> {
    let text = text.to_ascii_lowercase();
    let mut total = 0.0;
    for part in pattern!(r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])?").captures_iter(&text) {
        let unit = match part.get(2).map_or("", |letter| letter.as_str()) {
            "w" => 7 * DAY,
            "d" => DAY,
            "h" => 60 * MINUTE,
            "m" => MINUTE,
            "s" => 1000,
            "ms" => 1,
            _ => unit,
        };
        total += part[1].parse::<f64>().ok()? * unit as f64;
    }
    Some(total.min(MAX_AGE) as Millis)
}

fn scalar(value: &Value) -> String {
    // TOML's own dates arrive as a table of one string.
    let inner = value.as_object().and_then(|table| table.values().next()).unwrap_or(value);
    inner.as_str().map_or_else(|| inner.to_string(), str::to_owned)
}

fn setting(table: &Value, key: &str, unit: Millis, exempt: &str, file: &str) -> Option<Cutoff> {
    let listed =
        table[exempt].as_array().map_or(std::slice::from_ref(&table[exempt]), Vec::as_slice);
    let names = listed.iter().filter_map(Value::as_str).flat_map(|list| list.split(','));
    let cutoff = Cutoff::new(&scalar(table.get(key)?), unit, &format!("`{key}` in {file}"))?;
    Some(Cutoff { exempt: names.map(|name| name.trim().to_owned()).collect(), ..cutoff })
}

/// npm's own settings, and those that pnpm keeps beside them.
pub(crate) fn of_npm(table: &Value, file: &str) -> Vec<Cutoff> {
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

fn of_uv(table: &Value, file: &str) -> Vec<Cutoff> {
    let mut cutoffs = Vec::new();
    for table in [table, &table["pip"]] {
        let own = Vec::from_iter(table["exclude-newer-package"].as_object().into_iter().flatten());
        let exempt = own.iter().map(|(name, _)| Ecosystem::PyPi.normalise(name)).collect();
        let general = setting(table, "exclude-newer", DAY, "", file);
        cutoffs.extend(general.map(|cutoff| Cutoff { exempt, ..cutoff }));
        cutoffs.extend(own.iter().filter_map(|(name, value)| {
            let source = format!("`exclude-newer-package` in {file}");
            let only = Some(Ecosystem::PyPi.normalise(name));
            Some(Cutoff { only, ..Cutoff::in_days(&scalar(value), &source)? })
        }));
    }
    cutoffs
}

/// The sandbox's uv sees neither the operator's variables nor their files.
pub(crate) fn of_operators_uv() -> Vec<Cutoff> {
    let variable = std::env::var("UV_EXCLUDE_NEWER").unwrap_or_default();
    let mut cutoffs = Vec::from_iter(Cutoff::in_days(&variable, "`UV_EXCLUDE_NEWER`"));
    let home = std::env::var_os("XDG_CONFIG_HOME").map(Into::into);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".config")));
    for folder in home.into_iter().chain(["/etc".into()]) {
        let text = std::fs::read_to_string(folder.join("uv/uv.toml")).unwrap_or_default();
        cutoffs.extend(of_uv(&toml::from_str(&text).unwrap_or_default(), "this machine's uv.toml"));
    }
    cutoffs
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

pub(super) fn of_project(files: &dyn Files, project: &Project) -> Vec<Cutoff> {
    let text = |name: &str| files.text_or_empty(&project.path(name));
    let toml = |name: &str| toml::from_str::<Value>(&text(name)).unwrap_or_default();
    let mut cutoffs = Vec::new();
    match project.ecosystem() {
        Ecosystem::Npm => {
            cutoffs.extend(of_npm(&npmrc(&text(".npmrc")), ".npmrc"));
            for name in ["pnpm-workspace.yaml", ".yarnrc.yml"] {
                cutoffs
                    .extend(of_npm(&serde_saphyr::from_str(&text(name)).unwrap_or_default(), name));
            }
        }
        Ecosystem::PyPi => {
            cutoffs.extend(of_uv(&toml("pyproject.toml")["tool"]["uv"], "pyproject.toml"));
            cutoffs.extend(of_uv(&toml("uv.toml"), "uv.toml"));
            let (solver, key) = (&toml("poetry.toml")["solver"], "min-release-age");
            cutoffs.extend(setting(solver, key, DAY, "min-release-age-exclude", "poetry.toml"));
            // A command line leaves its cut-off only in what it wrote. An age is recorded beside its date.
            let recorded = pattern!(
                r#"(?m)^(?:exclude-newer(?:-span)? = |#.* --(?:exclude-newer|uploaded-prior-to)[ =])("[^"]*"|'[^']*'|\S+)"#
            );
            for path in project.lockfiles.iter().filter(|_| cutoffs.is_empty()).collect::<Vec<_>>()
            {
                let source = format!("the options in {}", paths::file_name(path));
                let text = files.text_or_empty(path);
                let last = recorded.captures_iter(&text).last();
                cutoffs.extend(last.and_then(|found| Cutoff::in_days(&found[1], &source)));
            }
        }
        _ => {}
    }
    cutoffs
}

#[cfg(test)]
mod tests {
    use nightmend_core::files::MemoryFiles;

    use super::*;

    fn read(lockfile: &str, name: &str, text: &str) -> Vec<Cutoff> {
        let files = MemoryFiles::new([(lockfile, ""), (name, text)]);
        of_project(&files, &Project::of_lockfile(&files, lockfile))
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
            (
                "reqs.txt",
                "reqs.txt",
                "#    uv pip compile --exclude-newer 1970-01-01T12:00:00Z",
                noon,
            ),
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
}
