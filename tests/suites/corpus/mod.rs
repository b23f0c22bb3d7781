//! The readers against public data, from the folder that `NIGHTMEND_CORPUS` names.

mod documents;
mod lockfiles;
mod reports;
mod versions;

use std::path::PathBuf;

use nightmend_testkit::World;

use crate::expect::each;

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(nightmend_testkit::required("NIGHTMEND_CORPUS")).join(path)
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
