//! One project, as each format locks it.

use nightmend_core::MemoryFiles;
use nightmend_packages::Lockfile;

const MANIFEST: &str = r#"{"workspaces": ["libs/*"], "dependencies": {"other": "npm:@s/a@^1.0.0", "lib": "*"},
                           "devDependencies": {"tool": "^2.0.0"}}"#;
const MEMBER: &str =
    r#"{"name": "lib", "devDependencies": {"fork": "git+https://git.example/fork.git"}}"#;

const YARN_CLASSIC: &str = r#"# yarn lockfile v1

b@^1.0.0, "b@>=1 <2":
  version "1.1.0"
  resolved "https://registry.example/b/-/b-1.1.0.tgz#bb"

"fork@git+https://git.example/fork.git":
  version "3.0.0"
  resolved "git+https://git.example/fork.git#ff"

"other@npm:@s/a@^1.0.0":
  version "1.0.0"
  resolved "https://registry.example/@s/a/-/a-1.0.0.tgz#aa"
  dependencies:
    b "^1.0.0"

tool@^2.0.0:
  version "2.0.0"
  resolved "https://registry.example/tool/-/tool-2.0.0.tgz#cc"
  dependencies:
    b ">=1 <2"
"#;

const BERRY: &str = r#"__metadata:
  version: 8

"app@workspace:.":
  version: 0.0.0-use.local
  resolution: "app@workspace:."
  dependencies:
    lib: "npm:*"
    other: "npm:@s/a@^1.0.0"
    tool: "npm:^2.0.0"
  linkType: soft

"b@npm:^1.0.0":
  version: 1.1.0
  resolution: "b@npm:1.1.0"
  linkType: hard

"b@patch:b@npm%3A^1.0.0#optional!builtin<compat/b>":
  version: 1.1.0
  resolution: "b@patch:b@npm%3A1.1.0#optional!builtin<compat/b>::version=1.1.0&hash=1"
  linkType: hard

"fork@git+https://git.example/fork.git":
  version: 3.0.0
  resolution: "fork@https://git.example/fork.git#commit=ff"
  linkType: hard

"lib@npm:*, lib@workspace:libs/lib":
  version: 0.0.0-use.local
  resolution: "lib@workspace:libs/lib"
  dependencies:
    fork: "git+https://git.example/fork.git"
  linkType: soft

"other@npm:@s/a@^1.0.0":
  version: 1.0.0
  resolution: "@s/a@npm:1.0.0"
  dependencies:
    b: "patch:b@npm%3A^1.0.0#optional!builtin<compat/b>"
  linkType: hard

"tool@npm:^2.0.0":
  version: 2.0.0
  resolution: "tool@npm:2.0.0"
  dependencies:
    b: "npm:^1.0.0"
  linkType: hard
"#;

const PNPM_FIVE: &str = "lockfileVersion: 5.4
importers:
  .:
    dependencies:
      lib: link:libs/lib
      other: /@s/a/1.0.0_@s+p@1.0.0
    devDependencies:
      tool: 2.0.0_b@1.1.0
  libs/lib:
    devDependencies:
      fork: git.example/fork/ff
packages:
  /@s/a/1.0.0_@s+p@1.0.0:
    resolution: {integrity: aa}
    dependencies:
      b: 1.1.0
  /b/1.1.0:
    resolution: {integrity: bb}
  /tool/2.0.0_b@1.1.0:
    resolution: {integrity: cc}
    dependencies:
      b: 1.1.0
  git.example/fork/ff:
    resolution: {commit: ff, repo: https://git.example/fork.git, type: git}
    name: fork
    version: 3.0.0
";

const PNPM_NINE: &str = "---
lockfileVersion: '9.0'
importers:
  .: {}
---
lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      lib: {specifier: '*', version: 'link:libs/lib'}
      other: {specifier: 'npm:@s/a@^1.0.0', version: '@s/a@1.0.0(b@1.1.0)'}
    devDependencies:
      tool: {specifier: ^2.0.0, version: 2.0.0}
  libs/lib:
    devDependencies:
      fork:
        version: git+https://git.example/fork.git#ff
packages:
  '@s/a@1.0.0':
    resolution: {integrity: aa}
  b@1.1.0:
    resolution: {integrity: bb}
  fork@git+https://git.example/fork.git#ff:
    resolution: {commit: ff, repo: https://git.example/fork.git, type: git}
    version: 3.0.0
  tool@2.0.0:
    resolution: {integrity: cc}
snapshots:
  '@s/a@1.0.0(b@1.1.0)':
    dependencies:
      b: 1.1.0(patch_hash=1)
  b@1.1.0(patch_hash=1): {}
  fork@git+https://git.example/fork.git#ff: {}
  tool@2.0.0:
    dependencies:
      b: 1.1.0(patch_hash=1)
";

const PACKAGE_LOCK: &str = r#"{"packages": {
  "": {"dependencies": {"other": "npm:@s/a@^1.0.0"}, "devDependencies": {"tool": "^2.0.0"}},
  "libs/lib": {"devDependencies": {"fork": "git+https://git.example/fork.git"}},
  "node_modules/b": {
    "version": "1.1.0"
  },
  "node_modules/fork": {"version": "3.0.0", "resolved": "git+https://git.example/fork.git#ff", "dev": true},
  "node_modules/other": {"name": "@s/a", "version": "1.0.0", "dependencies": {"b": "^1.0.0"}},
  "node_modules/tool": {"version": "2.0.0", "dev": true, "dependencies": {"b": "^1.0.0"}}
}}
"#;

const BUN: &str = r#"{
  "lockfileVersion": 1, // with a comment
  "workspaces": {
    "": {"dependencies": {"lib": "*", "other": "npm:@s/a@^1.0.0"}, "devDependencies": {"tool": "^2.0.0",},},
    "libs/lib": {"name": "lib", "devDependencies": {"fork": "git+https://git.example/fork.git"}},
  },
  "packages": {
    "b": ["b@1.1.0", "", {}, "bb"],
    "fork": ["fork@git+https://git.example/fork.git#ff", {}, "ff"],
    "lib": ["lib@workspace:libs/lib"],
    "other": ["@s/a@1.0.0", "", {"dependencies": {"b": "^1.0.0"}}, "aa"],
    "tool": ["tool@2.0.0", "", {"dependencies": {"b": "^1.0.0"}, "os": ["linux"]}, "cc"],
  }
}
"#;

/// The file's name, its text, and how the entry of `b` starts.
const FORMATS: &[(&str, &str, &str)] = &[
    ("yarn.lock", YARN_CLASSIC, "b@^1.0.0,"),
    ("yarn.lock", BERRY, "\"b@npm:"),
    ("pnpm-lock.yaml", PNPM_FIVE, "/b/1.1.0:"),
    ("pnpm-lock.yaml", PNPM_NINE, "b@1.1.0:"),
    ("bun.lock", BUN, "\"b\": ["),
    ("package-lock.json", PACKAGE_LOCK, "\"node_modules/b\""),
];

fn read(name: &str, text: &str) -> Lockfile {
    let files = MemoryFiles::new([
        (name, text),
        ("package.json", MANIFEST),
        ("libs/lib/package.json", MEMBER),
    ]);
    crate::READERS.lockfiles(&files).remove(name).unwrap().lockfile
}

fn summary(lockfile: &Lockfile) -> Vec<String> {
    let entries = lockfile.entries.iter().filter(|entry| entry.name != "fork");
    let mut lines: Vec<_> =
        entries.map(|e| format!("{} {} {:?} {:?}", e.name, e.version, e.direct, e.dev)).collect();
    lines.sort();
    lines
}

const EXPECTED: [&str; 3] = [
    "@s/a 1.0.0 Some(true) Some(false)",
    "b 1.1.0 Some(false) Some(false)",
    "tool 2.0.0 Some(true) Some(true)",
];

#[test]
fn every_format_tells_the_same_story_however_it_is_saved() {
    for (name, clean, start) in FORMATS {
        let resaved = format!("\u{FEFF}\n{}", clean.replace("  ", "\t").replace('\n', " \r\n\r\n"));
        for text in [*clean, &resaved] {
            let lockfile = read(name, text);
            assert_eq!(lockfile.problems, [], "{text}");
            assert_eq!(summary(&lockfile), EXPECTED, "{text}");
            assert_eq!(lockfile.unpinned, ["fork"], "{text}");
            assert_eq!(
                Vec::from_iter(lockfile.edges),
                ["@s/a", "tool"].map(|from| (from.into(), "b".into()))
            );
            let line = lockfile.entries.iter().find(|entry| entry.name == "b").unwrap().line;
            assert!(
                text.lines().nth(line as usize - 1).unwrap().trim().starts_with(start),
                "{text}"
            );
        }
    }
}

#[test]
fn no_cut_loses_a_package_in_silence() {
    for (name, text, _) in FORMATS {
        for length in 0..text.len() {
            let lockfile = read(name, &text[..length]);
            assert!(
                !lockfile.problems.is_empty() || summary(&lockfile) == EXPECTED,
                "{}",
                &text[..length]
            );
        }
    }
}
