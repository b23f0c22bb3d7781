//! Ruby: `Gemfile.lock`, also under Bundler's other name for it, `gems.locked`.

use std::collections::BTreeSet;

use nightmend_core::Problem;
use nightmend_packages::{Entry, Input, Lockfile, ReadOnly, is_named};

use super::gemfile;

pub(crate) const BUNDLER: ReadOnly = ReadOnly {
    recognises: |path| is_named(path, "Gemfile.lock") || is_named(path, "gems.locked"),
    read,
    by_hand: "use `bundle update --conservative`",
};

const REMEDY: &str = "restore it, or run `bundle lock`";

fn read(input: &Input<'_>) -> Result<Lockfile, String> {
    let (mut lockfile, mut bad) = (Lockfile::default(), Vec::new());
    let (mut section, mut remote, mut gem) = (String::new(), None, "");
    let mut direct: Option<BTreeSet<&str>> = None;
    for (line, raw) in (1..).zip(input.text.lines()).filter(|(_, raw)| !raw.trim().is_empty()) {
        let (text, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
        let name = text.split([' ', '!']).next().unwrap_or(text);
        match (section.as_str(), indent) {
            (_, 0) if text.starts_with('#') => {}
            (_, 0) if text.chars().all(|c| c.is_ascii_alphabetic() || c == ' ') => {
                (section, remote) = (text.to_ascii_uppercase(), None);
                if section == "DEPENDENCIES" {
                    direct.get_or_insert_default();
                }
            }
            ("", _) | (_, 0) => bad.push(line),
            ("DEPENDENCIES", _) => _ = direct.get_or_insert_default().insert(name),
            ("GEM" | "GIT" | "PATH" | "PLUGIN SOURCE", _) => match (indent, locked_version(text)) {
                (2, _) if name.ends_with(':') => {
                    remote = text.strip_prefix("remote:").map(str::trim).or(remote)
                }
                (4, Some(_)) if section == "PATH" => gem = name,
                // A gem from git still states its version, so advisories can be matched to it.
                (4, Some(version)) => {
                    gem = name;
                    lockfile.entries.push(Entry {
                        name: name.to_owned(),
                        version: version.to_owned(),
                        line,
                        origin: remote.map(str::to_owned),
                        ..Entry::default()
                    });
                }
                (6, _) => lockfile.add_edge(gem, name),
                _ => bad.push(line),
            },
            _ => {}
        }
    }
    if section.is_empty() {
        return Err(format!("has none of Bundler's sections; {REMEDY}"));
    }
    lockfile.problems.extend(input.bad_lines(&bad, REMEDY));
    match direct {
        Some(direct) => classify(input, &mut lockfile, &direct),
        None => lockfile.problems.push(Problem::unread(
            input.path,
            format!("has no DEPENDENCIES section, so it seems cut off; {REMEDY}"),
        )),
    }
    Ok(lockfile)
}

/// From `name (1.2.3)` or `name (1.2.3-x86_64-linux)`.
fn locked_version(text: &str) -> Option<&str> {
    let inside = text.split_once(" (")?.1.strip_suffix(')')?;
    inside.split('-').next().filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

fn classify(input: &Input<'_>, lockfile: &mut Lockfile, direct: &BTreeSet<&str>) {
    // Bundler lists a gem for another platform, or from a path, all the same.
    lockfile.provided.extend(direct.iter().map(|name| (*name).to_owned()));
    for entry in &mut lockfile.entries {
        entry.direct = Some(direct.contains(entry.name.as_str()));
    }
    let manifest = if is_named(input.path, "gems.locked") { "gems.rb" } else { "Gemfile" };
    if let Some(manifest) = input.beside(manifest) {
        let gems = gemfile::gems(&manifest);
        lockfile.mark_development(
            direct.iter().map(|name| (*name, Some(gems.get(name) == Some(&true)))),
        );
    }
}
