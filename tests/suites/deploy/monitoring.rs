//! A real Prometheus on a working fleet. Grafana is not to be had, so its queries are asked directly.

use std::collections::BTreeSet;
use std::process::Stdio;

use nightmend_core::metrics::{fleet, process};
use nightmend_testkit::github::GitHub;
use nightmend_testkit::organisation::{LOADERS, json_model, poll, service};
use nightmend_testkit::services::Role;
use nightmend_testkit::{Daemon, World, free_port, succeed};
use serde_json::{Value, json};

use super::{source, text_of};
use crate::expect::each;
use crate::fleet::listed;
use crate::fleet::schedule_a_night;

struct Prometheus {
    url: String,
    _process: Daemon,
}

impl Prometheus {
    fn scraping(world: &World, targets: &[&str]) -> Self {
        let targets = Vec::from_iter(targets.iter().map(|url| url.trim_start_matches("http://")));
        let config = json!({
            "global": {"scrape_interval": "1s"}, "rule_files": [source("helm/nightmend/alerts.yaml")],
            "scrape_configs": [{"job_name": "nightmend", "static_configs": [{"targets": targets}]}]});
        world.write("../prometheus/prometheus.yml", config.to_string());
        let (port, mut command) = (free_port(), world.command("prometheus"));
        command.current_dir(world.path("prometheus")).stderr(Stdio::null());
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self {
            _process: Daemon::listening(&mut command, port),
            url: format!("http://127.0.0.1:{port}"),
        }
    }

    fn ask(&self, query: &str) -> Vec<f64> {
        let query = query.replace("$project", ".*").replace("$__rate_interval", "10m");
        let mut curl = std::process::Command::new("curl");
        curl.args([
            "-s",
            "--data-urlencode",
            &format!("query={query}"),
            &format!("{}/api/v1/query", self.url),
        ]);
        let answer: Value = serde_json::from_str(&succeed(&mut curl)).unwrap();
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        each(&answer["data"]["result"], "/value/1")
            .iter()
            .map(|value| value.parse().unwrap())
            .collect()
    }
}

/// Each panel's title with each of its queries.
fn panels() -> Vec<(String, String)> {
    let mut queries = Vec::new();
    for file in source("helm/nightmend/dashboards").read_dir().unwrap() {
        let board: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        for panel in board["panels"].as_array().unwrap() {
            let title = panel["title"].as_str().unwrap();
            queries.extend(
                each(&panel["targets"], "/expr").into_iter().map(|query| (title.to_owned(), query)),
            );
        }
    }
    queries
}

/// A night, a fix that is merged, and a campaign whose fix a model wrote.
fn work(world: &World, github: &GitHub, api: &Role) {
    let ask =
        |arguments: &str| world.nightmend(&format!("{arguments} --server {}", api.url)).expect(0);
    ask("policy set publish=true");
    ask(&format!("repo add {} {}/acme/absent.git", github.app_url, github.url));
    schedule_a_night(world, 5_000);
    poll("the upgrade waits", || !listed(world, "list", "candidates", "/id").is_empty());
    ask(&format!("approve {}", listed(world, "list", "candidates", "/id")[0]));
    poll("it is published", || listed(world, "pulls", "pulls", "/state") == ["open"]);
    let branch = github.state().pulls[0]["head"]["ref"].clone();
    world.shell(&format!("git -C ../github/acme/app.git update-ref refs/heads/main {branch}"));
    for (field, value) in [("merged_at", "2030-01-01T00:00:00Z"), ("state", "closed")] {
        github.state().pulls[0][field] = json!(value);
    }
    poll("the merge is seen", || listed(world, "pulls --all", "pulls", "/state") == ["merged"]);
    let triage = ask(&format!("repo triage {} --format json", github.app_url)).json();
    ask(&format!("jobs --follow {}", crate::expect::id(&triage)));
    ask("campaign create json --cwe 502 --instruction JSON");
    poll("its fix waits", || {
        ask("campaign show json --format json").json()["states"]["in_review"] == 1
    });
}

#[tokio::test]
async fn every_panel_has_data_and_tells_the_truth() {
    let mut world = World::new();
    world.publish_fixes();
    service(0, "1.0.0", LOADERS[0]).iter().for_each(|(path, text)| world.write(path, text));
    let (github, model) = (GitHub::start(&mut world), json_model(&mut world));
    world.join_fleet().await;
    world.set("NIGHTMEND_MODEL_PRICES", json!({model.model_name(): {"input": 3, "output": 15}}));
    for (setting, value) in [
        ("FIX_MAX_REPAIRS", 0),
        ("ANALYST_STEPS", 0),
        ("PUBLISH_POLL_SECONDS", 1),
        ("METRICS_CENSUS_SECONDS", 1),
    ] {
        world.set(&format!("NIGHTMEND_{setting}"), value);
    }
    world.set("NIGHTMEND_TOKEN", world.token("lead --role admin"));
    let (worker, mut schedulers) = (
        world.start("worker", "home"),
        Vec::from(["a", "b"].map(|home| world.start("scheduler", home))),
    );
    let open = format!("127.0.0.1:{}", free_port());
    world.set("NIGHTMEND_METRICS_LISTEN", &open);
    let (api, targets) =
        (world.start("api", "home"), [&*open, &worker.url, &schedulers[0].url, &schedulers[1].url]);
    let prometheus = Prometheus::scraping(&world, &targets);
    let all_up = || {
        world
            .shell(&format!("curl -s {}/api/v1/query?query=up", prometheus.url))
            .matches(r#","1"]"#)
            .count()
            == 4
    };
    poll("every role is scraped", all_up);
    work(&world, &github, &api);

    let spent = world.nightmend("campaign show json --format json").json()["spent"]["micro_usd"]
        .as_f64()
        .unwrap()
        / 1e6;
    let panels = panels();
    let shown = |title: &str| {
        Vec::from_iter(
            panels
                .iter()
                .filter(|(own, _)| own == title)
                .flat_map(|(_, query)| prometheus.ask(query)),
        )
    };
    poll("the census has caught up", || shown("Approvals waiting") == [1.0]);
    for (title, query) in &panels {
        assert!(!query.contains("vector(") && !query.contains(" or "), "{title} has a fallback");
        let values = prometheus.ask(query);
        assert!(
            !values.is_empty() && values.iter().all(|value| value.is_finite()),
            "{title}: {query}: {values:?}"
        );
    }
    assert!(spent > 0.0);
    for (title, expected) in [
        ("Workers", &[1.0][..]),
        ("Schedulers", &[2.0]),
        ("Links down", &[0.0]),
        ("Scanned in full", &[0.5]),
        ("State", &[0.0]),
        ("Dead jobs", &[1.0]),
        ("Critical and high findings", &[0.0]),
        ("From fix to merge", &[2.0, 2.0, 1.0, 1.0, 1.0]),
        ("Campaign burndown", &[1.0]),
        ("For each merged fix", &[spent]),
        ("By campaign", &[spent]),
    ] {
        assert_eq!(shown(title), expected, "{title}");
    }
    assert_eq!(prometheus.ask("sum(nightmend_open_findings{severity='medium'})"), [1.0]);
    for counted in
        ["sandbox_starts_total", "model_tokens_total", "cache_lookups_total{result='hit'}"]
    {
        assert!(
            prometheus.ask(&format!("sum(increase(nightmend_{counted}[10m]))"))[0] > 0.0,
            "{counted}"
        );
    }
    for about in process::ALL.iter().chain(fleet::ALL) {
        let suffix = if about.kind == "Histogram" { "_count" } else { "" };
        assert!(!prometheus.ask(&format!("{}{suffix}", about.name)).is_empty(), "{}", about.name);
    }
    for target in targets {
        let text = world.shell(&format!(
            "curl -sf {target}/metrics | tee ../text; promtool check metrics <../text"
        ));
        assert!(!text.contains("acme"), "a label names a repository");
    }

    // Not even a plain sum doubles, and the other scheduler takes over.
    assert_eq!(prometheus.ask("sum(nightmend_workers)"), [1.0]);
    let counts = |scheduler: &Role| scheduler.metric(&["nightmend_workers"]) == 1.0;
    schedulers.remove(schedulers.iter().position(counts).unwrap()).stop();
    poll("the other one counts", || counts(&schedulers[0]));
}

#[test]
fn the_fleets_figures_need_a_token_for_every_project() {
    let world = World::new();
    let [all, one] =
        ["all --role viewer", "one --role admin --project other"].map(|holder| world.token(holder));
    let serve = world.start("serve", "home");
    let read = |token: &str| {
        world.shell(&format!("curl -sf -H 'Authorization: Bearer {token}' {}/metrics", serve.url))
    };
    poll("the census is shown", || {
        read(&all).contains("nightmend_open_findings{project=\"default\"")
    });
    let partial = read(&one);
    assert!(partial.contains("nightmend_build_info") && !partial.contains("project="), "{partial}");
}

#[test]
fn each_alert_passes_its_tests_and_has_a_runbook() {
    let (rules, tests) =
        (text_of("helm/nightmend/alerts.yaml"), source("tests/suites/deploy/alerts.test.yaml"));
    succeed(std::process::Command::new("promtool").args(["test", "rules"]).arg(&tests));
    let after = |text: &str, start| {
        BTreeSet::from_iter(
            text.lines().filter_map(|line| Some(line.trim().strip_prefix(start)?.to_owned())),
        )
    };
    assert_eq!(
        after(&rules, "- alert: "),
        after(&std::fs::read_to_string(tests).unwrap(), "alertname: ")
    );
    let headings = after(&text_of("docs/monitoring.md").to_lowercase(), "### ");
    assert_eq!(
        after(&rules, "runbook: docs/monitoring.md#"),
        headings.iter().map(|heading| heading.replace(' ', "-")).collect()
    );
}
