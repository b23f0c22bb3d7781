//! The agent in a campaign: paid once for each kind of fix. Its model is scripted.

use nightmend_testkit::model::Provider;
use nightmend_testkit::organisation::{LOADERS, Organisation, json_model, runs_of, service};
use serde_json::json;

use super::{groups, members, names, reaches, states};
use crate::agent::{attach, edit, gates, read, submit};
use crate::expect::each;

#[tokio::test]
async fn a_verified_fix_is_replayed_within_its_project() {
    let mut org = Organisation::default();
    let model = json_model(&mut org.world);
    org.world.set("NIGHTMEND_GIT_PROJECTS", "default,other");
    org.start_fleet().await;
    for (number, (name, loader)) in
        [("a", 0), ("b", 0), ("c", 0), ("marshal", 2), ("elsewhere", 0)].into_iter().enumerate()
    {
        org.push(name, &service(number, "1.0.4", LOADERS[loader]));
    }
    // The edit fits here, and breaks it.
    let mut needy = service(0, "1.0.4", LOADERS[0]);
    needy[2].1 +=
        "\n    def test_pickles(self):\n        self.assertEqual(app.restore(b'I1\\n.'), 1)\n";
    org.push("needy", &needy);
    org.triage(&["a", "b", "c", "marshal", "needy"]);
    let create = "campaign create json --cwe 502 --instruction Read~JSON~instead";
    assert_eq!(
        org.json(&format!("{create} --budget 12 --preview"))["ceiling"]["micro_usd"],
        12_000_000
    );
    assert_eq!(
        org.json(&format!("{create} --repo a --preview"))["ceiling"]["micro_usd"],
        10_000_000
    );

    org.run(create).expect(0);
    reaches(&org, "json", "a in_review, b in_review, c in_review, marshal in_review, needy failed");
    let (listed, progress) = (groups(&org, "json"), org.json("campaign show json"));
    assert_eq!(
        Vec::from_iter(listed.iter().map(|group| names(&group["members"]).join(" "))),
        ["a b c", "marshal", "needy"]
    );
    assert_eq!(
        (&progress["model_runs"], &progress["replays"]),
        (&json!(runs_of(&model)), &json!(2))
    );
    assert_eq!(runs_of(&model), 3, "one for each kind of fix, and one where the replay failed");
    assert!(progress["spent"]["unpriced_tokens"].as_u64() > Some(0));
    says!(model.requests()[0], "Read JSON instead");
    let replayed = members(&org, "json").into_iter().find(|one| one["method"] == "replay").unwrap();
    let candidate = org.json(&format!("show {}", replayed["candidate"].as_str().unwrap()));
    says!(candidate, "was replayed here", "+import json", "2 tests");
    assert_eq!(
        each(&candidate["gates"], "/outcome"),
        ["passed", "passed", "passed", "skipped", "passed", "skipped"]
    );

    org.world.token("other --role admin --project other");
    org.world.set("NIGHTMEND_PROJECT", "other");
    org.triage(&["elsewhere"]);
    org.run(create).expect(0);
    reaches(&org, "json", "elsewhere in_review");
    assert_eq!((runs_of(&model), &members(&org, "json")[0]["method"]), (4, &json!("model")));
}

#[test]
fn code_is_adapted_to_an_upgrade_once_and_within_the_budget() {
    let mut org = Organisation::default();
    for (name, module) in [("a", "app"), ("b", "other")] {
        let test =
            format!("def test_it():\n    import {module}\n\n    assert {module}.{name}() == 1\n");
        let source = format!("import brittle\n\n\ndef {name}():\n    return brittle.answer()\n");
        org.push(
            name,
            &[
                ("requirements.txt".to_owned(), "brittle==1.1.0\n".to_owned()),
                (format!("{module}.py"), source),
                ("tests/test_it.py".to_owned(), test),
            ],
        );
    }
    org.triage(&["a", "b"]);
    let plan = "[select]\npackages = ['brittle']\n[remedy]\nkind = 'agent'\n";
    org.world.write("adapt.toml", format!("{plan}[budget]\ntokens = 10\n"));
    says!(org.run("campaign apply adapt.toml").expect(2).error(), "no model is set");
    let turns = vec![
        read("app.py"),
        edit("app.py", "brittle.answer()", "brittle.answer() - 1"),
        gates(),
        submit(&["app.py", "requirements.txt"]),
    ];
    let model = attach(&mut org.world, Provider::Compatible, turns);
    org.run("campaign apply adapt.toml").expect(0);
    assert_eq!(
        (states(&org, "adapt"), model.requests().len()),
        ("a failed, b failed".to_owned(), 0)
    );
    says!(groups(&org, "adapt"), "over budget");

    org.world.write("adapt.toml", plan);
    org.run("campaign apply adapt.toml").expect(0);
    org.run("campaign retry adapt").expect(0);
    assert_eq!(
        (states(&org, "adapt"), runs_of(&model)),
        ("a in_review, b in_review".to_owned(), 1)
    );
    let groups = groups(&org, "adapt");
    says!(groups[0]["diff"], "+brittle==2.0.0", "+    return brittle.answer() - 1");
    assert_eq!(groups.len(), 1);
}
