//! The roles as separate processes, on real PostgreSQL, RabbitMQ, Redis and Docker.

mod api;
mod docker;
mod links;
mod night;

use nightmend_testkit::{World, binary, eventually, free_port, succeed};

use crate::expect::each;

pub fn listed(world: &World, command: &str, noun: &str, field: &str) -> Vec<String> {
    each(&world.nightmend(&format!("{command} --format json")).expect(0).json()[noun], field)
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_is_refused_by_every_link() {
    let mut world = World::new();
    world.join_fleet().await;
    world.set("SSL_CERT_FILE", "/dev/null");
    says!(world.nightmend("migrate").expect(2).error(), "certificate");
    world.env.remove("NIGHTMEND_DATABASE_URL");
    let scheduler = world.start("scheduler", "home");
    for link in ["redis", "broker_offers"] {
        let refused = |line: &str| line.contains(link) && line.contains("certificate");
        eventually("the link is refused", || scheduler.log().lines().any(refused));
    }
    eventually("it works without them", || scheduler.get("/readyz").0 == 200);
}

#[test]
fn a_worker_bounds_its_cache_and_keeps_to_its_hosts() {
    let mut world = World::python("bystander==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; git clone -q --bare . ../app.git");
    let url = format!("file://{}", world.path("app.git").display());
    world.nightmend(&format!("scan {url}")).expect(0);
    let mirrors = world.path("home/cache/mirrors");
    let cached = || mirrors.read_dir().unwrap().flatten().any(|entry| entry.path().is_dir());
    assert!(cached());
    world.nightmend(&format!("repo add {url}")).expect(0);
    world.nightmend(&format!("repo triage {url}")).expect(0);
    world.set("NIGHTMEND_CACHE_MIRRORS_MB", 0);
    world.set("NIGHTMEND_GIT_HOSTS", "git.example");
    let _worker = world.start("worker", "home");
    eventually("the mirror is evicted", || !cached());
    eventually("the job has failed", || listed(&world, "jobs", "jobs", "/state") == ["failed"]);
    says!(listed(&world, "jobs", "jobs", "/error"), "git.hosts");
}

#[test]
fn bad_fleet_input_is_refused_whole() {
    let mut world = World::new();
    world.write("list.txt", "https://git.example/a.git\n\nnot a url\n");
    says!(
        world.nightmend("repo add --file list.txt").expect(2).error(),
        "nothing was added",
        "line 3"
    );
    says!(world.nightmend("repo add .").expect(2).error(), "not a git URL");
    says!(world.nightmend("repo list").expect(0).stdout, "no repositories");
    says!(world.nightmend("schedule set n nightly").expect(2).error(), "not a cron pattern");
    says!(
        world.nightmend("schedule set n @daily --time-zone Mars/Base").expect(2).error(),
        "not a time zone"
    );
    says!(
        world.nightmend("worker --kinds other").expect(2).error(),
        "codefix, discover, publish, triage"
    );
    let password = nightmend_core::JobId::generate().to_string();
    for setting in ["broker.url", "redis.url", "webhook.url"] {
        let variable = format!("NIGHTMEND_{}", setting.replace('.', "_").to_uppercase());
        world.set(&variable, format!("ftp://user:{password}@host.example"));
        let refused = world.nightmend("scheduler").expect(2);
        assert!(refused.error().contains(setting) && !refused.stderr.contains(&password));
        world.env.remove(&variable);
    }
    world.set(
        "NIGHTMEND_DATABASE_URL",
        format!("postgres://user:{password}@127.0.0.1:{}/db", free_port()),
    );
    let refused = world.nightmend("migrate").expect(2);
    says!(refused.error(), "cannot open the database", "database.url");
    assert!(!refused.stderr.contains(&password));
}

/// A schedule with one slot today.
pub fn schedule_a_night(world: &World, millis_from_now: i64) {
    let soon = nightmend_core::time::iso(nightmend_core::time::now() + millis_from_now);
    let cron = format!("{} {} {} * * *", &soon[17..19], &soon[14..16], &soon[11..13]);
    succeed(world.command(binary()).args([
        "schedule",
        "set",
        "once",
        &cron,
        "--window-minutes",
        "0",
    ]));
}

#[test]
fn a_role_stops_once_a_newer_release_has_migrated_the_database() {
    let world = World::new();
    let role = world.start("api", "home");
    world.shell("python3 -c \"import sqlite3; c = sqlite3.connect('../home/nightmend.db'); c.execute('INSERT INTO schema_versions VALUES (999)'); c.commit()\"");
    eventually("it has stopped", || role.log().contains("upgrade nightmend"));
}
