//! The dependencies that a `pyproject.toml` declares, in the standard tables or Poetry's.

use std::collections::BTreeSet;
use std::ops::Range;

use nightmend_core::Edits;
use nightmend_packages::toml_text::{splice, strings};
use nightmend_packages::{Lockfile, development_by_groups, is_development_group};
use nightmend_testenv::{Result, TestEnv};

use super::moves::{Kept, Moves};
use super::requirement::Requirement;
use super::{normalise, specifier};

pub(crate) struct Declared {
    pub requirement: Requirement,
    /// Where the specifier stands in the file.
    pub span: Range<usize>,
}

pub(crate) fn declared(text: &str) -> Vec<Declared> {
    let strings = strings(text);
    let mut found = Vec::new();
    for string in &strings {
        let path = string.path();
        let poetry = match path.as_slice() {
            ["project", "dependencies"]
            | ["project", "optional-dependencies", _]
            | ["dependency-groups", _]
            | [
                "tool",
                "uv",
                "dev-dependencies" | "constraint-dependencies" | "override-dependencies",
            ] => {
                let Some(requirement) = Requirement::parse(&string.value) else { continue };
                let Range { start, end } = requirement.specifier_span;
                found.push(Declared {
                    span: string.span.start + start..string.span.start + end,
                    requirement,
                });
                continue;
            }
            ["tool", "poetry", "dependencies" | "dev-dependencies", rest @ ..]
            | ["tool", "poetry", "group", _, "dependencies", rest @ ..] => rest,
            _ => continue,
        };
        if let [name] | [name, "version"] = poetry
            && *name != "python"
        {
            let table = &string.keys[..path.len() + 1 - poetry.len()];
            let field = |key: &'static str| {
                let beside = strings.iter().filter(move |other| {
                    other.keys.strip_prefix(table).is_some_and(|rest| rest == [key])
                });
                beside.map(|other| other.value.as_str()).collect::<Vec<_>>()
            };
            let extras = field("extras").join(",");
            let requirement = Requirement {
                name: normalise(name),
                extras: if extras.is_empty() { extras } else { format!("[{extras}]") },
                specifier: string.value.clone(),
                marker: field("markers").first().copied().unwrap_or_default().to_owned(),
                ..Requirement::default()
            };
            found.push(Declared { requirement, span: string.span.clone() });
        }
    }
    found
}

/// Fills in `direct` and `dev` from the manifest, if it declares anything.
pub(super) fn classify(text: &str, lockfile: &mut Lockfile) {
    let strings = strings(text);
    let roots = strings.iter().filter_map(|string| {
        let required =
            || Requirement::parse(string.value.trim_start_matches("-e ")).map(|r| r.name);
        Some(match string.path()[..] {
            ["project", "dependencies"] => (required()?, Some(false)),
            ["project", "optional-dependencies", extra] => {
                (required()?, Some(is_development_group(extra)))
            }
            ["dependency-groups", group] => (required()?, development_by_groups([group])),
            ["tool", "uv" | "pdm", "dev-dependencies", ..] => (required()?, Some(true)),
            ["tool", "poetry", "dependencies", name, ..] if name != "python" => {
                (normalise(name), Some(false))
            }
            ["tool", "poetry", "dev-dependencies", name, ..] => (normalise(name), Some(true)),
            ["tool", "poetry", "group", group, "dependencies", name, ..] => {
                (normalise(name), development_by_groups([group]))
            }
            _ => return None,
        })
    });
    let roots: BTreeSet<(String, Option<bool>)> = roots.collect();
    if roots.is_empty() {
        return;
    }
    let direct: BTreeSet<&String> = roots.iter().map(|(name, _)| name).collect();
    for entry in &mut lockfile.entries {
        entry.direct = Some(direct.contains(&entry.name));
    }
    lockfile.mark_development(roots.iter().map(|(name, dev)| (name.as_str(), *dev)));
}

/// Adds the manifest to `edits` if the moves need it changed, and returns its new text.
pub(super) fn add_widened(
    env: &TestEnv<'_>,
    path: &str,
    moves: &Moves,
    kept: &Kept,
    edits: &mut Edits,
) -> Result<String> {
    if !env.files.has(path) {
        return Ok(String::new());
    }
    let text = env.original(path)?;
    let widened = widen(&text.content, moves, kept);
    if widened != text.content {
        edits.insert(path.to_owned(), text.encode(&widened));
    }
    Ok(widened)
}

/// The file with each specifier that stands in a move's way widened.
fn widen(text: &str, moves: &Moves, kept: &Kept) -> String {
    let replacements = declared(text).into_iter().filter_map(|Declared { requirement, span }| {
        let widened = specifier::widen(&requirement.specifier, moves.get(&requirement.name)?)?;
        (text.get(span.clone()) == Some(&requirement.specifier) && !kept.holds(&requirement))
            .then_some((span, widened))
    });
    splice(text, replacements.collect())
}

/// The names of the extras, or of the groups, that hold test dependencies.
pub(super) fn test_sets(text: &str, table: &[&str]) -> Vec<String> {
    let strings = strings(text);
    let has = |name: &&str| {
        strings.iter().any(|string| string.path().strip_prefix(table) == Some(&[*name]))
    };
    let named: Vec<&str> = ["test", "tests", "testing"].into_iter().filter(has).collect();
    let sets = if named.is_empty() { ["dev"].into_iter().filter(has).collect() } else { named };
    sets.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_every_other_byte() {
        let text = "[project]\r\ndependencies = [\r\n  'A_b[x] ==1.0 ; os_name != \"nt\"', # why\r\n  \"c>=1\",\r\n]\r\n\
                    [tool.poetry.dependencies]\r\npython = \"^3.9\"\r\nd = {version = \"^1.0\", extras = [\"y\"]}\r\n";
        let two = super::super::version("2.0").unwrap();
        let moves = ["a-b", "c", "d", "python"].map(|name| (name.to_owned(), two.clone())).into();
        assert_eq!(
            widen(text, &moves, &Kept::default()),
            text.replace("==1.0", "==2.0").replace("^1.0", "^2.0")
        );
        assert_eq!(declared(text)[2].requirement.extras, "[y]");
    }
}
