//! Python requirements in files of other formats: `setup.py`, `setup.cfg`, and scripts that call pip.

use std::ops::Range;

use nightmend_core::{Edits, Files, paths};
use nightmend_packages::toml_text::splice;
use nightmend_packages::{Project, paths_below, pattern};
use nightmend_testenv::{Result, TestEnv};

use super::layout::Layout;
use super::moves::{Kept, Moves};
use super::requirement::Requirement;
use super::{normalise, pyproject, specifier, version};

fn requirement_pattern() -> &'static regex::Regex {
    pattern!(
        r#"(?m)(?:^|[ \t"'=])([A-Za-z0-9][\w.-]*)(?:\[[\w, .-]*\])?[ \t]*((?:[<>=!~]=|[<>])=?[ \t]*\d[\w.*+!]*(?:[ \t]*,[ \t]*(?:[<>=!~]=|[<>])[ \t]*\d[\w.*+!]*)*)([ \t]*;[ \t]*\w+)?"#
    )
}

/// Each with the place of its specifier. Of a marker, only the first word is read.
fn requirements(text: &str) -> impl Iterator<Item = (Requirement, Range<usize>)> {
    requirement_pattern().captures_iter(text).filter_map(|found| {
        let span = found.get(2)?.range();
        let line = &text[text[..span.start].rfind('\n').map_or(0, |at| at + 1)..];
        let requirement = Requirement {
            name: normalise(&found[1]),
            specifier: found[2].to_owned(),
            marker: found.get(3).map_or("", |marker| marker.as_str()).to_owned(),
            ..Requirement::default()
        };
        (!line.trim_start().starts_with('#')).then_some((requirement, span))
    })
}

/// The packages whose specifiers differ, if the two texts differ in nothing else.
pub(super) fn repinned(before: &str, after: &str) -> Option<Vec<String>> {
    let [old, new] = [before, after].map(|text| Vec::from_iter(requirements(text)));
    let rest = |text, found: &[(Requirement, Range<usize>)]| {
        splice(text, found.iter().map(|(_, span)| (span.clone(), "==".to_owned())).collect())
    };
    let changed = old.iter().zip(&new).filter(|(old, new)| old.0 != new.0);
    (rest(before, &old) == rest(after, &new))
        .then(|| changed.map(|(old, _)| old.0.name.clone()).collect())
}

/// The project's files that may install a package by themselves, and whether a patch may change each.
fn scripts(files: &dyn Files, project: &Project) -> Vec<(String, bool)> {
    let layout = Layout::of(files, project);
    let open = pattern!(
        r"(?i)^((docker|scripts?|deploy|bin)/)?((Dockerfile|Containerfile)[^/]*|[^/]+\.(dockerfile|sh)|environment[^/]*\.ya?ml)$"
    );
    let closed = pattern!(
        r"^(pyproject\.toml|setup\.(py|cfg)|tox\.ini|noxfile\.py|Makefile|\.gitlab-ci\.yml|\.travis\.yml|\.(github|gitea)/workflows/[^/]+|\.circleci/config\.yml)$"
    );
    let found = paths_below(files, &project.folder).filter_map(|path| {
        let own = paths::below(&project.folder, path).filter(|own| !layout.is_nested(own))?;
        (open.is_match(own) || closed.is_match(own)).then(|| (path.to_owned(), open.is_match(own)))
    });
    found.collect()
}

fn pins(requirement: &Requirement, wanted: &str) -> bool {
    requirement.pin().is_some_and(|(pin, _)| version(pin) == version(wanted))
}

/// A file beside the lockfiles that installs exactly this version.
pub(crate) fn pinned_in(
    files: &dyn Files,
    project: &Project,
    name: &str,
    version: &str,
) -> Option<String> {
    scripts(files, project).into_iter().map(|(path, _)| path).find(|path| {
        requirements(&files.text_or_empty(path))
            .any(|(one, _)| one.name == name && pins(&one, version))
    })
}

/// Widens what stands in the way in a folder's manifests, and returns its new `pyproject.toml`.
pub(super) fn widen_manifests(
    env: &TestEnv<'_>,
    folder: &str,
    moves: &Moves,
    kept: &Kept,
    edits: &mut Edits,
) -> Result<String> {
    let manifest = paths::join(folder, "pyproject.toml");
    let widened = pyproject::add_widened(env, &manifest, moves, kept, edits)?;
    let is_in_force = |one: &Requirement| !kept.holds(one) && admits_locked(env, one);
    for path in ["setup.py", "setup.cfg"].map(|name| paths::join(folder, name)) {
        if env.files.has(&path) {
            rewrite(env, &path, moves, &is_in_force, edits)?;
        }
    }
    Ok(widened)
}

/// An extra that asks for another version than the locked one does so on purpose.
fn admits_locked(env: &TestEnv<'_>, requirement: &Requirement) -> bool {
    let own = env.entries().filter(|entry| entry.name == requirement.name);
    own.filter_map(|entry| version(&entry.version))
        .any(|locked| specifier::allows(&requirement.specifier, &locked))
}

/// Moves the pins that scripts and images repeat from the lockfile.
pub(super) fn raise_in_scripts(
    env: &TestEnv<'_>,
    moves: &Moves,
    kept: &Kept,
    edits: &mut Edits,
) -> Result<()> {
    let repeats =
        |one: &Requirement| one.pin().is_some() && !kept.holds(one) && admits_locked(env, one);
    let open = scripts(&*env.files, env.project).into_iter().filter(|(_, is_open)| *is_open);
    open.filter(|(path, _)| env.original(path).is_ok())
        .try_for_each(|(path, _)| rewrite(env, &path, moves, &repeats, edits))
}

fn rewrite(
    env: &TestEnv<'_>,
    path: &str,
    moves: &Moves,
    is_chosen: &dyn Fn(&Requirement) -> bool,
    edits: &mut Edits,
) -> Result<()> {
    let text = env.original(path)?;
    let replacements = Vec::from_iter(requirements(&text.content).filter_map(|(one, span)| {
        let widened = specifier::widen(&one.specifier, moves.get(&one.name)?)?;
        is_chosen(&one).then_some((span, widened))
    }));
    if !replacements.is_empty() {
        edits.insert(path.to_owned(), text.encode(&splice(&text.content, replacements)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_are_found_in_code_settings_and_commands() {
        let text = "setup(install_requires=['A_b[x] >=1, <2', \"c==1.0; os_name=='nt'\"])\n\
                    install_requires = d~=1.2\n  e<3\n# f==1\nRUN pip install g==1 h==2\n";
        let found = requirements(text).map(|(one, span)| format!("{}{}", one.name, &text[span]));
        assert_eq!(
            Vec::from_iter(found),
            ["a-b>=1, <2", "c==1.0", "d~=1.2", "e<3", "g==1", "h==2"]
        );
    }

    #[test]
    fn any_other_change_is_more_than_a_new_pin() {
        let before = "setup(install_requires=['a==1', 'b<2'])";
        assert_eq!(repinned(before, &before.replace("==1", "==1.1")), Some(vec!["a".to_owned()]));
        assert_eq!(repinned(before, &before.replace("a==", "c==")), None);
        assert_eq!(repinned(before, &format!("import os\n{before}")), None);
    }
}
