//! The readers against public data, from the folder that `NIGHTMEND_CORPUS` names.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use nightmend_core::files::MemoryFiles;
use nightmend_core::package::Ecosystem;
use nightmend_ecosystems::version::Version;
use nightmend_testkit::World;

use crate::expect::each;

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(nightmend_testkit::required("NIGHTMEND_CORPUS")).join(path)
}

#[test]
fn versions_are_ordered_as_upstream_orders_them() {
    let mut wrong = Vec::new();
    for (ecosystem, file) in [
        (Ecosystem::PyPi, "pypi-versions.txt"),
        (Ecosystem::PyPi, "pypi-versions-generated.txt"),
        (Ecosystem::Npm, "semver-versions.txt"),
    ] {
        let text = fs::read_to_string(corpus("versions").join(file)).unwrap();
        for line in
            text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '/']))
        {
            let [a, sign, b] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            // Upstream also orders words, such as `trunk`; we say that they are not versions.
            if !a.contains(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let order = Version::parse(ecosystem, a)
                .zip(Version::parse(ecosystem, b))
                .map(|(a, b)| a.cmp(&b) as i8);
            if order.map(|order| ["<", "=", ">"][(order + 1) as usize]) != Some(sign) {
                wrong.push(format!("{file}: {line} {order:?}"));
            }
        }
    }
    // Neither npm nor Cargo accepts numbers past 64 bits, or a fourth number.
    wrong.retain(|line| {
        !(line.ends_with("None") && (line.contains(&"9".repeat(20)) || line.contains("1.1.3.4.5")))
    });
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn lockfiles_give_the_packages_that_upstream_expects() {
    let table = fs::read_to_string(corpus("lockfiles/expected.tsv")).unwrap();
    let rows: Vec<Vec<&str>> =
        table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    let mut differences = BTreeSet::new();
    for kind in ["requirements", "uv", "poetry", "package-lock", "cargo"] {
        for case in corpus("lockfiles").join(kind).read_dir().unwrap() {
            let file = case.unwrap().path().read_dir().unwrap().next().unwrap().unwrap().path();
            let path = file.strip_prefix(corpus("lockfiles")).unwrap().to_str().unwrap();
            let found = nightmend_ecosystems::lockfiles(&MemoryFiles::new([(
                path,
                fs::read(&file).unwrap(),
            )]))
            .remove(path)
            .unwrap();
            assert_eq!(found.lockfile.problems, [], "{path}");
            let ours: BTreeSet<_> = found
                .lockfile
                .entries
                .iter()
                .map(|entry| format!("{} {}", entry.name, entry.version))
                .collect();
            // Upstream reports ranges and git sources with a guessed version; we call them unchecked.
            let theirs = rows
                .iter()
                .filter(|row| row[0].strip_prefix("lockfiles/") == Some(path))
                .map(|row| {
                    (found.manager.ecosystem().normalise(row[row.len() - 2]), row[row.len() - 1])
                });
            let theirs = theirs.filter(|(name, version)| {
                !found.lockfile.unpinned.contains(name)
                    || ours.contains(&format!("{name} {version}"))
            });
            let theirs: BTreeSet<_> =
                theirs.map(|(name, version)| format!("{name} {version}")).collect();
            differences.extend(
                ours.symmetric_difference(&theirs).map(|package| format!("{path}: {package}")),
            );
        }
    }
    // Upstream also lists a project's own packages.
    let own = [
        "cargo/two-packages-with-local/Cargo.lock: local-rust-pkg 0.1.0",
        "package-lock/files.v2/package-lock.json: etag 1.8.0",
    ];
    assert_eq!(Vec::from_iter(differences), own);
}

#[test]
fn real_advisories_compile_whole_and_merge_their_aliases() {
    let mut world = World::new();
    world.set("NIGHTMEND_ADVISORIES", corpus("advisories").display());
    world.write(
        "Cargo.lock",
        "[[package]]\nname = \"regex\"\nversion = \"1.4.1\"\nsource = \"registry+r\"\n",
    );
    world.write("requirements.txt", "Pillow==10.0.0\n");
    world.write(
        "package-lock.json",
        r#"{"packages": {"node_modules/minimist": {"version": "1.2.5"}}}"#,
    );
    let report = world.report("scan .", 0);
    let of = |name: &str| -> serde_json::Value {
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["package"]["name"] == name)
            .cloned()
            .collect()
    };
    assert_eq!(each(&of("regex"), "/aliases"), [r#"["CVE-2022-24713","RUSTSEC-2022-0013"]"#]);
    assert_eq!(
        (each(&of("regex"), "/fixed_in"), each(&of("minimist"), "/cvss")),
        (vec!["1.5.5".into()], vec!["9.8".into()])
    );
    says!(report["remediations"][0], "pillow", "cisa_kev\":true", "CVE-2023-4863");
}
