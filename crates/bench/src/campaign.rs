//! Two campaigns over generated repositories on a real Gitea. What went out is counted on the forge.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nightmend_testkit::organisation::{
    LOADERS, Organisation, brittle, json_model, runs_of, service,
};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(3 * 3600);

/// Until the campaign has no repository in these states, or `enough` says so. Returns its progress.
fn wait(
    org: &Organisation,
    name: &str,
    states: &[&str],
    enough: impl Fn(&Value) -> bool,
) -> Result<Value> {
    let started = Instant::now();
    loop {
        let progress = org.json("campaign list")["campaigns"][0].take();
        ensure!(
            progress["plan"]["name"] == name
                && progress["state"] == "open"
                && started.elapsed() < PATIENCE,
            "it has stopped: {progress}"
        );
        if enough(&progress) || states.iter().all(|state| progress["states"][state].is_null()) {
            return Ok(progress);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// Returns the groups that can be approved.
fn prepare(org: &Organisation, name: &str, flags: &str) -> Result<(Vec<String>, Value)> {
    org.run(&format!("campaign create {name} {flags} --soak-minutes 0")).expect(0);
    let progress = wait(org, name, &["queued", "preparing", "waiting"], |_| false)?;
    eprintln!("{name}: {}", progress["states"]);
    let groups = org.json(&format!("campaign review {name}"))["groups"].take();
    let approvable =
        groups.as_array().into_iter().flatten().filter(|group| group["kind"] != "failed");
    Ok((approvable.filter_map(|group| Some(group["id"].as_str()?.to_owned())).collect(), progress))
}

pub async fn run(repositories: usize) -> Result<Value> {
    let mut org = Organisation::default();
    let model = json_model(&mut org.world);
    org.start_fleet().await;
    let (names, is_brittle) = (
        Vec::from_iter((0..repositories).map(|number| format!("service-{number:03}"))),
        |number| number % 10 == 7,
    );
    for (number, name) in names.iter().enumerate() {
        let sources = service(
            number,
            if number % 11 == 5 && !is_brittle(number) { "1.0.1" } else { "1.0.0" },
            LOADERS[number / 3 % 3],
        );
        org.push(name, &if is_brittle(number) { brittle(sources) } else { sources });
    }
    names.chunks(50).for_each(|some| org.triage(some));
    org.run("policy set publish=true max_per_hour=100000").expect(0);
    eprintln!("{repositories} repositories are triaged");

    let started = Instant::now();
    let (groups, _) = prepare(&org, "upgrade", "--advisory CVE-2099-0001")?;
    let prepared = started.elapsed();
    org.run(&format!("campaign approve upgrade {}", groups.join(" "))).expect(0);
    let unsent = ["approved", "publishing"];
    let is_mid_wave = |progress: &Value| {
        progress["funnel"]["opened"].as_u64() > Some(repositories as u64 / 5)
            && progress["states"]["publishing"].as_u64() > Some(4)
    };
    wait(&org, "upgrade", &unsent, is_mid_wave)?;
    org.restart();
    let interrupted = org.jobs("running").iter().filter(|job| job["kind"] == "publish").count();
    eprintln!(
        "the worker and the scheduler were killed; {interrupted} publish jobs are marked as running"
    );
    let progress = wait(&org, "upgrade", &unsent, |_| false)?;
    let seconds = started.elapsed().as_secs();
    let pulls = Vec::from_iter(names.iter().map(|name| org.pulls(name).len()));
    let rescued = org
        .jobs("done")
        .iter()
        .filter(|job| job["kind"] == "publish" && job["attempts"].as_u64() > Some(1))
        .count();

    let started = Instant::now();
    let (second_groups, second) =
        prepare(&org, "json", "--cwe 502 --instruction Read~JSON~instead")?;
    Ok(json!({
        "repositories": repositories,
        "reviews": groups.len(),
        "pull_requests": pulls.iter().sum::<usize>(),
        "duplicates": pulls.iter().map(|number| number.saturating_sub(1)).sum::<usize>(),
        "broken_published": (0..repositories).filter(|number| is_brittle(*number) && pulls[*number] > 0).count(),
        "waves": progress["wave"]["number"],
        "jobs_taken_over": rescued,
        "seconds_to_prepare": prepared.as_secs(),
        "seconds": seconds,
        "model_runs": runs_of(&model),
        "replays": second["replays"],
        "second_verified": second["funnel"]["verified"],
        "second_reviews": second_groups.len(),
        "second_seconds": started.elapsed().as_secs(),
    }))
}
