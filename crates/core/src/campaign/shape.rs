//! What a patch does, apart from where it does it.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::candidate::Checked;
use crate::digest::{key, short_key};
use crate::patch::{self, Block, Edit};

/// The same for patches that make the same edits as often, whatever their paths, lines and surroundings.
pub fn shape(checked: &Checked) -> String {
    let moves = checked
        .moves
        .iter()
        .map(|moved| key([&moved.package, &moved.from.join(" "), &moved.to.join(" ")]));
    let mut parts = Vec::from_iter(moves.chain(edits_of(&checked.diff)));
    parts.sort();
    short_key(parts)
}

/// Whether two candidates of one repository fix the same finding, or make the same change.
pub fn duplicates(one: &Checked, other: &Checked) -> bool {
    let paths =
        |checked: &Checked| BTreeSet::from_iter(checked.files.iter().map(|file| file.path.clone()));
    one.findings.iter().any(|finding| other.findings.contains(finding))
        || (paths(one) == paths(other) && shape(one) == shape(other))
}

fn edits_of(diff: &str) -> Vec<String> {
    let mut all = Vec::new();
    for file in patch::files(diff) {
        // A file's name is part of what it does when it comes or goes.
        if file.is_new || file.is_deleted || !file.rest.is_empty() {
            let what = format!(
                "{} {} {}",
                file.is_new,
                file.is_deleted,
                crate::paths::file_name(&file.path)
            );
            all.push(key([&what, &file.rest.join("\n")]));
        }
        all.extend(file.blocks.iter().flat_map(Block::by_line).filter_map(|block| edit_of(&block)));
    }
    all.sort();
    all
}

/// `None` if only blank lines come or go.
fn edit_of(block: &Block<'_>) -> Option<String> {
    let texts = block.texts();
    let [old, new] = texts.each_ref().map(|text| patch::tokens(text.trim_matches('\n')));
    let edits = patch::edits(&old, &new);
    let described = edits.iter().flat_map(|edit| {
        let subject = subject_of(&old, &new, edit);
        let (before, after) =
            (&old[subject.start..edit.old.start], &old[edit.old.end..subject.end]);
        [before, &old[edit.old.clone()], &new[edit.new.clone()], after].map(<[&str]>::concat)
    });
    (!edits.is_empty()).then(|| key(described))
}

/// A quoted value says little without its key, and a negation without what it negates.
fn subject_of(old: &[&str], new: &[&str], edit: &Edit) -> Range<usize> {
    let Range { mut start, mut end } = patch::with_subject(old, new, edit);
    let is_quote = |token: Option<&&str>| matches!(token, Some(&"'" | &"\""));
    if is_quote(old[..start].last())
        && is_quote(old.get(end))
        && let Some(key) = old[..start].iter().rposition(|token| patch::is_word(token))
        && old[key..start].iter().any(|token| matches!(*token, "=" | ":"))
    {
        start = key;
    }
    let changed = [&old[edit.old.clone()], &new[edit.new.clone()]].concat().concat();
    if matches!(changed.trim(), "not" | "!") {
        end += old[end..].iter().position(|token| patch::is_word(token)).map_or(0, |at| at + 1);
    }
    start..end
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn diff(path: &str, line: u32, body: &str) -> String {
        format!(
            "diff --git a/{path} b/{path}\nindex {line}..2 100644\n--- a/{path}\n+++ b/{path}\n@@ -{line},99 +{line},99 @@ def {line}\n{body}"
        )
    }

    fn alike(one: &str, other: &str) -> bool {
        edits_of(&diff("app.py", 1, one)) == edits_of(&diff("src/deep/other.py", 90, other))
    }

    const SAFE: &str = " import yaml\n-x = yaml.load(text)\n+x = yaml.safe_load(text)\n";

    #[test]
    fn place_and_surroundings_do_not_count() {
        for (one, other) in [
            (
                SAFE,
                " def f():\n-    return yaml.load(open(p))  # why\n+    return yaml.safe_load(open(p))  # why\n pass\n",
            ),
            (SAFE, "-\ty = yaml.load(a)\r\n+\ty = yaml.safe_load(a)\r\n"),
            (
                SAFE,
                "-yaml.load(a)\n\\ No newline at end of file\n+yaml.safe_load(a)\n\\ No newline at end of file\n",
            ),
            (
                "-plain==1.0.0\n+plain==1.0.4\n",
                " a==1\n-plain==1.0.0 ; os_name == 'posix'\n+plain==1.0.4 ; os_name == 'posix'\n",
            ),
            ("+import json\n+\n x\n", " import os\n+import json\n"),
            ("-a.f()\n-b.g()\n+a.h()\n+b.i()\n", "-b.g()\n+b.i()\n x\n-a.f()\n+a.h()\n"),
        ] {
            assert!(alike(one, other), "{one}{other}");
        }
    }

    #[test]
    fn any_extra_or_different_edit_does() {
        for (one, other) in [
            (SAFE, &*format!("{SAFE}+os.remove(path)\n")),
            (SAFE, &format!("{SAFE} x\n-check(user)\n")),
            (SAFE, &format!("{SAFE}{SAFE}")),
            (SAFE, "-x = yaml.load(text)\n+x = yaml.full_load(text)\n"),
            (SAFE, "-x = toml.load(text)\n+x = toml.safe_load(text)\n"),
            (SAFE, "-x = yaml.load(text)\n+x = yaml.safe_load(other)\n"),
            (SAFE, "-    x = yaml.load(text)\n+x = yaml.safe_load(text)\n"),
            (SAFE, "-x = yaml.load(text)\r\n+x = yaml.safe_load(text)\n"),
            (SAFE, &format!("{SAFE}--- a/comment\n")),
            ("-f(verify=False)\n+f(verify=True)\n", "-f(debug=False)\n+f(debug=True)\n"),
            ("-f(verify='no')\n+f(verify='yes')\n", "-f(debug='no')\n+f(debug='yes')\n"),
            ("-if debug:\n+if not debug:\n", "-if admin:\n+if not admin:\n"),
            ("-plain==1.0.0\n+plain==1.0.4\n", "-other==1.0.0\n+other==1.0.4\n"),
            ("-plain==1.0.0\n+plain==1.0.4\n", "-plain==1.0.0\n+plain==1.1.4\n"),
        ] {
            assert!(!alike(one, other), "{one}{other}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_added_line_always_shows(body in "([-+ ][a-c1é.=( \t]{0,8}\r?\n){0,6}", extra in "[a-z]{1,5}") {
            let longer = format!("{body} x\n+{extra}\n");
            prop_assert!(!alike(&body, &longer));
        }
    }
}
