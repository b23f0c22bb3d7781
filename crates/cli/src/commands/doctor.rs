//! `nightmend doctor`

use anyhow::Result;
use nightmend_core::Ecosystem;
use nightmend_core::text::count;
use nightmend_jobs::Engine;
use nightmend_sandbox::{Cap, Unavailable};
use nightmend_scan::advisories::{Feed, FeedSource};
use nightmend_testenv::Toolbox;
use serde::Serialize;

use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::{Exit, output};

const NO_NAMESPACES: &str = "bubblewrap 0.8 or later needs unprivileged user namespaces. On Ubuntu 24.04 and later, \
    give bwrap an AppArmor profile that allows `userns`; in Docker, run with seccomp and AppArmor unconfined";

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

fn check(name: impl ToString, outcome: Result<String, impl ToString>) -> Check {
    Check {
        name: name.to_string(),
        ok: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|error| error.to_string()),
    }
}

/// Exits with 1 only if nothing can be fixed here; a missing toolchain costs one ecosystem.
pub async fn doctor(invocation: &Invocation) -> Result<Exit> {
    let engine = invocation.engine()?;
    let mut checks = vec![check(
        "state",
        invocation
            .store()
            .await
            .map(|_| invocation.home.display().to_string())
            .map_err(|e| format!("{e:#}")),
    )];
    match engine.toolbox().await {
        Ok(toolbox) => {
            checks.push(check("sandbox", Ok::<_, String>(toolbox.sandbox.name().to_owned())));
            checks.extend(caps(invocation, toolbox));
            for ecosystem in tested() {
                checks.push(check(
                    format!("{ecosystem} toolchain"),
                    toolchain(toolbox, ecosystem).await,
                ));
            }
            checks.push(check("services", services(toolbox).await));
        }
        Err(Unavailable::Broken(cause)) => {
            checks.push(check("sandbox", Err(format!("{cause}. {NO_NAMESPACES}"))))
        }
        Err(error) => checks.push(check("sandbox", Err(error))),
    }
    let exit = if checks.iter().take(2).all(|check| check.ok) { Exit::Done } else { Exit::Found };
    checks.push(check("cache", Ok::<_, String>(super::cache::describe(&engine))));
    for &ecosystem in Ecosystem::ALL {
        checks.push(check(format!("{ecosystem} advisories"), advisories(&engine, ecosystem).await));
    }
    if engine.has_model() {
        checks.push(check(
            "model",
            engine.model().map(|model| format!("{}; not called", model.name())),
        ));
    }
    let rows = checks.iter().map(|check| {
        let state = if check.ok {
            Cell::styled("ok", output::GOOD)
        } else {
            Cell::styled("missing", output::BAD)
        };
        vec![state, Cell::plain(&check.name), Cell::plain(&check.detail)]
    });
    output::result(invocation, &serde_json::json!({"checks": checks}), || table(&[], rows))?;
    Ok(exit)
}

fn tested() -> impl Iterator<Item = Ecosystem> {
    Ecosystem::ALL.iter().copied().filter(|one| one.names().toolchain.is_some())
}

fn caps(invocation: &Invocation, toolbox: &Toolbox) -> [Check; 6] {
    let hard = toolbox.sandbox.hard_caps();
    Cap::ALL.map(|cap| {
        let how = match cap {
            _ if hard.contains(&cap) => "hard",
            Cap::Cpu => "soft, by CPU affinity; a cgroup that nightmend may write to makes it hard",
            Cap::Memory => {
                "soft, by a watchdog; a cgroup that nightmend may write to makes it hard"
            }
            _ => "soft, by a watchdog",
        };
        check("", Ok::<_, String>(format!("{}: {how}", cap.describe(&invocation.settings.sandbox))))
    })
}

async fn toolchain(toolbox: &Toolbox, ecosystem: Ecosystem) -> Result<String> {
    let description = Vec::from_iter(
        toolbox.toolchains(ecosystem).await?.iter().map(|one| one.description.clone()),
    )
    .join(", ");
    let hosts = Vec::from_iter(toolbox.registry(ecosystem).await?.egress.hosts.iter().cloned());
    if hosts.is_empty() {
        return Ok(format!("{description}; no package manager names a registry"));
    }
    Ok(format!("{description}; installs may reach {}", hosts.join(", ")))
}

async fn services(toolbox: &Toolbox) -> Result<String> {
    let mut names = Vec::new();
    for ecosystem in tested() {
        if let Ok(toolchain) = toolbox.toolchain(ecosystem).await {
            names.extend(toolbox.services(toolchain).await?.names().map(str::to_owned));
            break;
        }
    }
    anyhow::ensure!(!names.is_empty(), "tests that need a database cannot run; install its server");
    Ok(names.join(", "))
}

async fn advisories(engine: &Engine, ecosystem: Ecosystem) -> Result<String, String> {
    let loaded =
        engine.feeds().load(Feed::Advisories(ecosystem)).await.map_err(|fault| fault.message)?;
    match (loaded.index, loaded.gaps.first()) {
        (Some(index), None) => {
            Ok([vec![count(index.summary.advisories, "advisory")], loaded.notes]
                .concat()
                .join("; "))
        }
        (_, gap) => Err(gap
            .and_then(|gap| gap.split_once("since "))
            .map(|(_, cause)| cause.to_owned())
            .unwrap_or_default()),
    }
}
