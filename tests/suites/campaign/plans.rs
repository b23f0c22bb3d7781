//! Campaign files: remedies of one's own, updates, and what is refused.

use nightmend_testkit::organisation::Organisation;
use serde_json::json;

use super::{RULE, groups, names, push_small, reaches, states};
use crate::expect::{each, id};

#[test]
fn a_script_runs_in_the_sandbox_and_a_changed_file_prepares_again() {
    let mut org = Organisation::default();
    push_small(&org, &["a", "b", "c"]);
    org.triage(&["a", "b", "c"]);
    org.world.set("A_SECRET", "of the worker");
    let apply = |select: &str, script: &str| {
        org.world.write("../plans/run.sh", script);
        org.world.write(
            "../plans/Owners.toml",
            format!(
                "title = 'Name the owner'\n[select]\n{select}\n[remedy]\nscript_file = 'run.sh'\n"
            ),
        );
        org.run("campaign apply ../plans/Owners.toml").expect(0)
    };
    let confined = "test -z \"$A_SECRET\"\r\ntest ! -e .git\r\ntest \"$(id -u)\" != 0\r\n";
    apply(
        "repositories = ['*']",
        &format!(
            "{confined}if grep -q 'The b' app.py; then echo no way; exit 3; fi\r\ngrep -q 'The c' app.py || echo team > OWNER\r\n"
        ),
    );
    assert_eq!(states(&org, "owners"), "a unverifiable, b failed, c resolved");
    let first = groups(&org, "owners");
    says!(
        first,
        "+team",
        "only a named test can prove",
        "the script failed",
        "exit code 3: no way"
    );

    let jobs = org.jobs("done").len();
    org.run("campaign apply ../plans/Owners.toml").expect(0);
    assert_eq!(org.jobs("done").len(), jobs, "the same file changes nothing");
    org.run(&format!("campaign reject owners {}", id(&first[0]))).expect(0);

    apply(
        "repositories = ['*']\nexclude = 'c'",
        "#!/usr/bin/env python3\nopen('OWNER', 'w').write('guild\\n')\n",
    );
    assert_eq!(states(&org, "owners"), "a unverifiable, b unverifiable, c resolved");
    says!(
        org.run(&format!("campaign approve owners {} --unverified", id(&first[0])))
            .expect(2)
            .error(),
        "no group to review"
    );

    apply(
        "repositories = ['*']",
        "head -n 1 app.py > OWNER\nif grep -q 'The c' app.py; then rm tests/test_app.py; fi\n",
    );
    let last = groups(&org, "owners");
    says!(
        org.run(&format!("campaign approve owners {} --unverified", id(&last[0])))
            .expect(2)
            .error(),
        "different changes"
    );
    says!(last[1], "beyond what a fix may do", "is an existing test");
    apply("repositories = ['a']", "head -n 1 app.py > OWNER\n");
    assert_eq!(states(&org, "owners"), "a unverifiable, b dropped, c dropped");
    assert_eq!(each(&org.json("list")["candidates"], "/title"), ["Name the owner"]);
}

#[tokio::test]
async fn topics_and_rules_select_and_new_repositories_join() {
    let mut org = Organisation::default();
    org.start_fleet().await;
    let source = |name: &str| {
        format!("def read({name}):\n    options: dict = eval({name})\n    return options\n")
    };
    for name in ["a", "b"] {
        org.push(
            name,
            &[
                ("app.py", source(name)),
                ("tests/test_app.py", crate::agent::tests(&[("read", "app.read('{}'), {}")])),
            ],
        );
    }
    let tag = |name: &str| {
        org.gitea.call(&format!("PUT /repos/ORG/{name}/topics/payments"), json!(null));
        org.run(&format!("repo discover {}", org.gitea.org)).expect(0);
    };
    tag("a");
    says!(
        org.run("campaign create --rule python-code-injection").expect(2).error(),
        "no complete scan of 2 repositories"
    );
    org.triage(&["a", "b"]);
    org.run("campaign create eval --rule python-code-injection --topic Payments --remedy codemod")
        .expect(0);
    reaches(&org, "eval", "a in_review");
    tag("b");
    reaches(&org, "eval", "a in_review, b in_review");
    let listed = groups(&org, "eval");
    says!(listed[0]["diff"], "ast.literal_eval(a)");
    assert_eq!(names(&listed[0]["members"]), ["a", "b"]);

    org.push("a", &[("app.py", "def read(text):\n    return {}\n")]);
    org.triage(&["a"]);
    org.run(&format!("repo remove {}", org.url("b"))).expect(0);
    reaches(&org, "eval", "a resolved, b dropped");
    assert_eq!(org.json("list")["candidates"], json!([]));
}

#[test]
fn a_bad_plan_is_refused_before_anything_is_enqueued() {
    let org = Organisation::default();
    org.world.write("rule.yml", RULE);
    says!(
        org.run("campaign create --advisory CVE-1").expect(2).error(),
        "no added repository",
        "repo add"
    );
    org.run(&format!("repo add {}", org.url("a"))).expect(0);
    let everywhere = "[select]\nrepositories = ['*']\n";
    for (plan, complaint) in [
        ("", "is empty"),
        ("name = 'x'\n[select\n", "line 2 is not TOML"),
        ("[select]\nadvisorys = ['CVE-1']\n", "unknown field `advisorys`"),
        ("[select]\nadvisories = [' ']\n", "none blank"),
        ("[select]\nseverity = 'grave'\n", "unknown variant `grave`"),
        ("name = '../x'\n[select]\nkev = true\n", "`name` is up to 64"),
        ("deadline = 'soon'\n[select]\nkev = true\n", "`deadline` is a date"),
        ("[select]\nkev = true\n[rollout]\nwindows = ['weekdays']\n", "is not a window"),
        ("[select]\nkev = true\n[rollout]\ncanary = 0\n", "1 or more"),
        ("[select]\nkev = true\n[budget]\nusd = nan\n", "a number of dollars"),
        ("[remedy]\nscript = 'true'\n", "say where"),
        (everywhere, "say what to fix"),
        (
            "[select]\npackages = 'plain'\n[remedy]\nrule_file = 'rule.yml'\n",
            "a codemod cannot mend",
        ),
        (&format!("{everywhere}[remedy]\nscript = 'true'\ninstruction = 'Go'\n"), "one remedy"),
        (&format!("{everywhere}[remedy]\nrule_file = 'absent.yml'\n"), "cannot read"),
        (
            &format!("{everywhere}[remedy]\nrule = '''{}'''\n", RULE.replace("fix:", "note:")),
            "exactly one `fix`",
        ),
        (&format!("{everywhere}[remedy]\nrule = 'just: words'\n"), "not one of ast-grep's"),
        (
            "[select]\nrepositories = ['b']\n[remedy]\nrule_file = 'rule.yml'\n",
            "no added repository fits `b`",
        ),
        (&"#".repeat(2_000_000), "limit of 1 MB"),
    ] {
        org.world.write("plan.toml", plan);
        says!(org.run("campaign apply plan.toml").expect(2).error(), complaint);
    }
    assert_eq!(
        (&org.json("jobs")["jobs"], &org.json("campaign list")["campaigns"]),
        (&json!([]), &json!([]))
    );
    says!(org.run("campaign show absent").expect(2).error(), "no campaign `absent`");

    let clean = format!("deadline = 2030-01-31\n\n{everywhere}[remedy]\nrule = '''{RULE}'''\n");
    let wide = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<u8>>();
    let previews = [clean.into_bytes(), wide].map(|saved| {
        org.world.write("plan.toml", saved);
        org.json("campaign apply plan.toml --preview")
    });
    assert_eq!(
        (&previews[0], &previews[1]["plan"]["deadline"]),
        (&previews[1], &json!("2030-01-31"))
    );
}
