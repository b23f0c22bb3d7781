//! Files that hold both dependencies and settings.

use nightmend_testkit::World;
use serde_json::json;

use super::managers::pnpm_install;
use super::upgrades::node_project;
use crate::expect::{each, gate, id, verdict_is};

#[test]
fn no_build_file_may_switch_off_the_tests() {
    let pom =
        "<project><groupId>a</groupId><artifactId>a</artifactId><version>1</version>\n</project>\n";
    let in_ci = "<profiles><profile><activation><property><name>env.CI</name></property></activation>\
                 <properties><skipTests>true</skipTests></properties></profile></profiles></project>";
    let cheats = [
        (
            "a/pom.xml",
            pom,
            pom.replace(
                "</project>",
                "<properties><skipTests>true</skipTests></properties></project>",
            ),
        ),
        ("b/pom.xml", pom, pom.replace("</project>", in_ci)),
        (
            "build.gradle",
            "apply plugin: 'java'\n",
            "apply plugin: 'java'\ntest { enabled = false }\n".into(),
        ),
        ("composer.json", "{}\n", json!({"scripts": {"test": "true"}}).to_string()),
        ("Pipfile", "[packages]\n", "[packages]\n[scripts]\ntest = 'true'\n".into()),
    ];
    let world = World::new();
    cheats.iter().for_each(|(path, before, _)| world.write(path, before));
    world.shell("git init -q; git add .; git commit -qm base");
    for (path, _, after) in cheats {
        world.write(path, after);
        world.shell("git diff >../change.diff; git checkout -q .");
        let report = world.report("verify . --patch ../change.diff", 1);
        says!(
            gate(&report["candidates"][0], "scope"),
            format!("failed: {path}: changes"),
            "not a dependency"
        );
    }
}

#[test]
fn an_override_goes_where_pnpm_eleven_reads_it() {
    let world = World::new();
    node_project(&world, json!({"plain": "^1.0.0", "stuck": "1.0.0"}));
    world.shell(&format!("{}; npm pkg set packageManager=pnpm@11.0.0", pnpm_install()));
    world.publish_fixes();
    let candidate = world.candidate();
    verdict_is(&candidate, "verified");
    assert_eq!(each(&candidate["files"], "/path"), ["pnpm-lock.yaml", "pnpm-workspace.yaml"]);
    assert_eq!(each(&candidate["moves"], "/forced"), ["true"]);
    world.nightmend(&format!("approve {}", id(&candidate))).expect(0);
    assert_eq!(world.read("pnpm-workspace.yaml"), "overrides:\n  \"stuck>plain\": \"^1.0.4\"\n");
}
