//! Each form of patch is held against what `git apply` makes of it.

use std::path::Path;
use std::process::Command;

use nightmend_config::Limits;

use super::*;

const START: &str = r#"
git init -q repo; cd repo; git config user.name a; git config user.email a@example.com
mkdir src; seq 1 40 | sed 's/^20$//' >src/long; printf 'a\nb\nc' >bare; printf 'a\r\nb\r\nc\r\n' >dos
seq 50 70 >'with space'; seq 70 90 >'café'; printf 'caf\351\nb\n' >latin; printf 'a\0b' >binary; : >empty
git add .; git commit -qm start; git tag start
edit() { sed -i 's/^19$/nineteen/; s/^35$/-- 35/' src/long; }
commit() { git add -A; git commit -qm "Change it" -m "diff this against that
--- and more"; }
staged() { git add -A; git diff --cached "$@"; }
trees() { rm -rf ../old ../new; mkdir ../old; git archive start | tar -xC ../old; cp -r ../old ../new; cd ../new; }
"#;

const FORMS: &[&str] = &[
    "edit; git diff",
    "edit; commit; git format-patch -1 --stdout --signature='A. Person'",
    "edit; commit; echo 41 >>src/long; commit; git format-patch -2 --stdout",
    "edit; commit; git show",
    "edit; echo 'Try this:'; echo '```diff'; git diff; echo '```'; echo Thanks",
    "edit; git diff | sed 's/^ $//'",
    "edit; git diff | grep -v '^index'",
    "edit; git diff | grep -v '^index\\|^diff'",
    "edit; git diff | sed 's/^@@ -16,7 +16,7/@@ -9,7 +9,7/; s/^@@ -32,7 +32,7/@@ -90,7 +90,7/'",
    "sed -i 1,5d src/long; commit; edit; echo 41 >>src/long; git diff",
    "edit; git -c diff.mnemonicPrefix=true diff",
    "edit; git diff --no-prefix --src-prefix=old/ --dst-prefix=new/",
    "echo d >>bare; git diff",
    "printf 'x\\nb\\nc' >bare; printf 41 >>src/long; git diff",
    "sed -i s/b/x/ dos; git diff",
    "sed -i s/b/x/ latin; git diff",
    "printf 'a\\0c' >binary; edit; commit; git format-patch -1 --stdout",
    "git mv src/long 'src/other name'; staged -M",
    "edit; git mv src/long 'naïve'; staged -M",
    "cp src/long twin; edit; staged -C -C",
    "sed -i s/60/x/ 'with space'; sed -i s/80/x/ 'café'; git diff",
    "sed -i s/80/x/ 'café'; git -c core.quotePath=false diff",
    "chmod +x 'with space' bare; git diff",
    "rm empty 'with space' bare; : >'new one'; mkdir d; echo a >d/e; ln -s dos link; staged --no-renames",
    "echo a >empty; git diff",
    "cp bare bare.orig; echo d >>bare; diff -u bare.orig bare || rm bare.orig",
    "trees; edit; cd ..; diff -u old/src/long new/src/long || true",
    "trees; edit; cd ..; diff -u old/src/long new/src/long | tr '\\t' ' '",
    "trees; edit; rm bare; mkdir d; echo a >d/e; sed -i s/60/x/ 'with space'; cd ..; diff -ruN old new || true",
    "trees; rm bare; echo a >fresh; cd ..; TZ=America/Lima diff -ruN old new || true",
    "trees; edit; echo a >fresh; cd ..; diff -ru old new || true",
    "edit; echo 'Index: src/long'; echo =====; git diff | tail -n +3; echo d >>bare; git diff bare",
];

fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The patch that a script prints, applied here; and the tree that `then` leaves in git's index.
fn both(script: &str, then: &str) -> (Result<TreeId>, TreeId) {
    let folder = tempfile::tempdir().unwrap();
    let back = "git reset -q --hard start; git clean -qfd; git rev-parse start^{tree}";
    let all = format!("{START}\n({script}) >../patch; {back}; {then}; git add -A; git write-tree");
    let trees = shell(folder.path(), &all);
    let (base, expected) = trees.split_once('\n').unwrap();
    let mirror = Mirror::open(&folder.path().join("repo/.git"), &Limits::default()).unwrap();
    let patch = std::fs::read(folder.path().join("patch")).unwrap();
    (mirror.apply(&base.into(), &patch), expected.into())
}

#[test]
fn what_git_applies_gives_the_same_tree() {
    for form in FORMS {
        let (ours, gits) = both(form, "git apply ../patch");
        assert_eq!(ours.map_err(|error| error.to_string()), Ok(gits), "{form}");
    }
}

#[test]
fn a_patch_may_be_saved_in_ways_that_git_needs_to_be_told_of() {
    for saved in [
        "git diff -U0",
        "git diff --no-prefix",
        "git diff | sed 's/$/\\r/'",
        "git diff | head -c -1",
        "printf '\\357\\273\\277'; git diff",
        "git diff | sed 's/$/\\r/' | iconv -t UTF-16",
    ] {
        let change = "edit; sed -i '3d; 7a x' src/long";
        let (ours, expected) = both(&format!("{change}; {saved}"), change);
        assert_eq!(ours.map_err(|error| error.to_string()), Ok(expected), "{saved}");
    }
    let (ours, expected) = both("sed -i s/b/x/ dos; git diff | tr -d '\\r'", "sed -i s/b/x/ dos");
    assert_eq!(ours.unwrap(), expected);
    let series = "edit; commit; git mv src/long moved; commit; git format-patch -2 --stdout";
    let (ours, expected) = both(series, "git am -q ../patch");
    assert_eq!(ours.unwrap(), expected);
}

#[test]
fn what_git_refuses_is_refused_with_its_cause() {
    let new = |path| format!("printf -- '--- /dev/null\\n+++ b/{path}\\n@@ -0,0 +1 @@\\n+a\\n'");
    for (form, cause) in [
        ("edit; git diff | sed 's/^ 34/ x/'", "hunk 2 of src/long does not apply"),
        ("edit; git diff | sed '/^ 18/d'", "does not have the lines that it counts"),
        ("edit; git diff | sed s/long/gone/", "src/gone does not exist"),
        ("printf 'a\\0c' >binary; git diff", "lacks its content"),
        ("echo words", "changes no file"),
        ("edit; git diff | iconv -t UTF-16LE", "no byte order mark"),
        (&new("bare"), "already exists"),
        (&new("../out"), "not a path in the repository"),
        (&new(".git/config"), "path"),
    ] {
        let (ours, _) = both(form, "if git apply ../patch; then exit 1; fi");
        assert!(matches!(&ours, Err(GitError::BadPatch(why)) if why.contains(cause)), "{ours:?}");
    }
}
