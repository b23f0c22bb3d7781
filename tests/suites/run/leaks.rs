//! Where a secret of the repository, or of a patch, must not be left.

use nightmend_testkit::World;
use nightmend_testkit::samples::token;
use serde_json::Value;

use crate::expect::{id, verdict_is};

fn committed(files: &[(&str, Vec<u8>)]) -> World {
    let world = World::new();
    files.iter().for_each(|(path, content)| world.write(path, content));
    world.shell("git init -q; git add .; git commit -qm start");
    world
}

fn verify(world: &World, path: &str, content: impl AsRef<[u8]>) -> Value {
    world.write(path, content);
    world.shell("git add .; git diff --cached --binary >../fix.diff; git reset -q --hard");
    world.report("verify . --patch ../fix.diff", 1)["candidates"][0].take()
}

/// Without the NULs of UTF-16.
fn database(world: &World) -> String {
    world.shell("cat ../home/nightmend.db* | tr -cd '[:print:]'")
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_secret_in_a_file_that_is_not_utf8_is_masked_and_comes_back_exactly() {
    let secret = token("encoded");
    let latin1 = |text: &str| Vec::from_iter(text.chars().map(|c| c as u8));
    let marked = |text: &str| utf16(&format!("\u{FEFF}{text}"));
    for encode in [&latin1 as &dyn Fn(&str) -> Vec<u8>, &marked] {
        let [old, new] =
            [&*secret, "$TOKEN"].map(|value| encode(&format!("# café\ntoken: {value}\n")));
        let world = committed(&[("deploy.yml", old.clone())]);
        world.shell("mkdir -p ../home; chmod 755 ../home");
        let candidate = verify(&world, "deploy.yml", &new);
        verdict_is(&candidate, "unverifiable");
        says!(candidate["diff"], "# caf", "-token: REDACTED_");
        world.nightmend(&format!("approve {} --unverified", id(&candidate))).expect(0);
        assert_eq!(std::fs::read(world.project.join("deploy.yml")).unwrap(), new);
        assert!(!database(&world).contains(&secret));
        let shared = "cd ../home; find nightmend.db* cache rollback -maxdepth 0 -perm /077";
        assert_eq!(world.shell(shared), "");
        world.nightmend(&format!("rollback {}", id(&candidate))).expect(0);
        assert_eq!(std::fs::read(world.project.join("deploy.yml")).unwrap(), old);
        assert_eq!(world.shell("ls -A ../home/rollback"), "");
    }
}

#[test]
fn a_file_that_cannot_be_decoded_is_never_clean_and_never_stored() {
    let secret = token("undecoded");
    let line = format!("token: {secret}\n");
    for (content, cause) in [
        (utf16(&line), "no byte order mark"),
        (utf16(&format!("# don’t edit\n{line}")), "no byte order mark"),
        ([b"a: 1\n", &utf16(&line)[..]].concat(), "no byte order mark"),
    ] {
        let world = committed(&[("deploy.yml", content), ("data", b"\x7FELF\x02\xFF".into())]);
        let report = world.report("scan .", 3);
        assert_eq!(report["status"], "incomplete");
        assert_eq!(report["problems"].as_array().unwrap().len(), 1);
        says!(report["problems"][0], "deploy.yml", cause, "save it as UTF-8");
        verdict_is(&verify(&world, "deploy.yml", "token: $TOKEN\n"), "failed");
        assert!(!database(&world).replace("\\u0000", "").contains(&secret));
    }
}

#[test]
fn a_secret_that_a_patch_brings_or_passes_is_never_stored() {
    let (old, new) = (token("appended"), token("brought"));
    // Git takes a file for text if its start has no NUL.
    let mixed = |tail: &str| ["# note\n".repeat(2_000).into_bytes(), utf16(tail)].concat();
    let world = committed(&[
        ("mixed.yml", mixed(&format!("token: {old}\n"))),
        ("app.yml", format!("token: {}\n", token("other")).into()),
    ]);
    let passing = verify(&world, "mixed.yml", mixed("token: none\n"));
    assert!(!passing["diff"].as_str().unwrap().replace('\0', "").contains(&old));
    world.write("app.yml", "token: $TOKEN\n");
    let bringing = verify(&world, "tests/test_new.py", format!("TOKEN = '{new}'\n"));
    verdict_is(&bringing, "failed");
    says!(bringing["diff"], "+TOKEN = 'REDACTED_");
    let stored = database(&world).replace("\\u0000", "");
    assert!(!stored.contains(&old) && !stored.contains(&new));
}
