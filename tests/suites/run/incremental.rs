//! A scan costs what changed, and finds what a full one would.

use std::collections::BTreeMap;
use std::sync::Arc;

use nightmend_config::{Feeds, Limits, ScanPolicy};
use nightmend_core::MemoryFiles;
use nightmend_ecosystems::READERS;
use nightmend_scan::{Inspector, Kinds, Scanner, advisories};
use nightmend_testkit::samples::{SHELL_FLAW, token, web_shell};
use nightmend_testkit::{World, binary, eventually, git_host};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::expect::counted;

#[test]
fn incremental_and_full_scans_agree() {
    let (world, runtime) = (World::new(), tokio::runtime::Runtime::new().unwrap());
    let inspector = Arc::new(
        Inspector::new(Kinds::ALL, &[""; 0], &Limits::default(), &binary(), READERS).unwrap(),
    );
    let feeds = advisories::Feeds::new(
        &Feeds { folder: Some(world.path("advisories")), ..Feeds::default() },
        &world.path("cache"),
        READERS,
    );
    let scanner = || {
        Scanner::new(Box::new(feeds.clone()), Arc::clone(&inspector), None, ScanPolicy::default())
    };
    let paths = [
        "a.py",
        "b.py",
        "tests/a.py",
        "up.php",
        "requirements.txt",
        "base.txt",
        "nightmend.toml",
        "pyproject.toml",
        ".env",
    ];
    let contents = [
        SHELL_FLAW.to_owned(),
        format!("\n{SHELL_FLAW}{SHELL_FLAW}"),
        format!("A = '{}'\n", token("a")),
        web_shell(),
        "plain==1.0.0\n".to_owned(),
        "-r base.txt\nleft==1.0.0\n".to_owned(),
        "[[suppress]]\npath = \"a.py\"\nreason = \"known\"\n".to_owned(),
        "[project]\ndependencies = [\"plain\"]\n".to_owned(),
    ];
    let edit = (select(paths.to_vec()), prop::option::weighted(0.85, select(contents.to_vec())));
    let commits = prop::collection::vec(prop::collection::vec(edit, 1..4), 2..8);
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let check = async |commits: Vec<Vec<(&str, Option<String>)>>| {
        let (mut tree, mut stored) = (BTreeMap::new(), Vec::new());
        for edits in commits {
            let before = tree.clone();
            for (path, content) in edits {
                _ = content
                    .map(|content| tree.insert(path, content))
                    .unwrap_or_else(|| tree.remove(path));
            }
            let (files, resumed, fresh) =
                (Arc::new(MemoryFiles::new(tree.clone())), scanner(), scanner());
            resumed.resume(&stored);
            let survey = resumed.survey(files.clone(), &[]).await.unwrap();
            let full = fresh.survey(files, &[]).await.unwrap();
            prop_assert_eq!(
                resumed.judge(&survey).await.unwrap(),
                fresh.judge(&full).await.unwrap()
            );
            prop_assert_eq!(
                survey.files_read,
                tree.iter().filter(|(path, now)| before.get(*path) != Some(now)).count()
            );
            stored = survey.encode();
        }
        Ok(())
    };
    TestRunner::new(config).run(&commits, |commits| runtime.block_on(check(commits))).unwrap();
}

#[test]
fn a_file_rewritten_with_its_old_size_and_time_is_read_again() {
    let world = World::new();
    world.write("a.py", format!("A = '{}'\n", token("a").replace('-', " ")));
    let age =
        || world.project.join("a.py").metadata().unwrap().modified().unwrap().elapsed().unwrap();
    eventually("it is old enough for its times to be trusted", || age().as_secs() >= 4);
    assert_eq!(counted(&world.report("scan .", 0)), [""; 0]);
    world.shell("cp -p a.py ../was");
    world.write("a.py", format!("A = '{}'\n", token("a")));
    world.shell("touch -r ../was a.py");
    assert_eq!(counted(&world.report("scan .", 0)), ["gitlab-token a.py:1"]);
}

#[test]
fn an_unchanged_head_is_not_fetched_and_a_new_advisory_asks_the_remote_nothing() {
    let mut world = World::new();
    world.write("requirements.txt", "bystander==1.0.0\n");
    world.write("net.py", SHELL_FLAW);
    world.shell("git init -q; git add .; git commit -qm one");
    let host = git_host::https(&mut world);
    let asked = || host.server.as_ref().unwrap().take_log();
    let run = format!("run {}", host.url);
    says!(world.nightmend(&run).expect(0).stderr, "2 new or changed files");
    world.shell("echo note >README; git add .; git commit -qm two");
    says!(world.nightmend(&run).expect(0).stderr, "1 new or changed file ");

    std::fs::remove_dir_all(world.path("home/cache/mirrors")).unwrap();
    asked();
    assert_eq!(counted(&world.report(&run, 0)), ["python-command-injection net.py:5"]);
    assert!(asked().iter().all(|(path, _)| path.contains("info/refs")));

    world.nightmend(&format!("repo add {}", host.url)).expect(0);
    let server = world.start("serve", "home");
    eventually("it has stored the advisories", || {
        server.log().contains("stored new PyPI advisories")
    });
    // With no fix published there is no codefix job, which would fetch.
    world.add_advisory(9, "bystander", json!([{"introduced": "0"}]));
    let token = world.token("reader --role viewer");
    eventually("the finding appears", || {
        world
            .shell(&format!(
                "curl -s -H 'Authorization: Bearer {token}' {}/api/v1/projects/default/findings",
                server.url
            ))
            .contains("bystander")
    });
    assert_eq!(asked(), []);
    says!(world.nightmend("jobs --format json").expect(0).json(), r#""from_stored":true"#);
}
