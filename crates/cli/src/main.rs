//! The `nightmend` command: parses, wires and prints.

mod arguments;
mod client;
mod commands;
mod embedded;
mod exit;
mod input;
mod invocation;
mod output;
mod telemetry;

use std::process::ExitCode;

use clap::Parser;
use nightmend_core::metrics::process::BUILD;
use nightmend_core::text::one_line;

use arguments::{CacheCommand, CampaignCommand, Cli, Command, Output};
use commands::roles::{Roles, play};
use exit::Exit;
use invocation::Invocation;

fn main() -> ExitCode {
    nightmend_sandbox::helper::run_if_asked();
    nightmend_scan::parser::serve_if_asked();
    let exit = start(Cli::parse()).unwrap_or_else(|error| {
        output::error(&one_line(&format!("{error:#}"), 1000));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

#[allow(unsafe_code)]
fn start(cli: Cli) -> anyhow::Result<Exit> {
    let is_folder =
        |target: &String| !target.contains(':') && std::path::Path::new(target).is_dir();
    let offline = matches!(&cli.command, Command::Scan(scan) if scan.targets.iter().all(is_folder));
    // SAFETY: no other thread has started yet.
    unsafe { nightmend_git::prepare(offline)? };
    // A signal is how a role is meant to end, and its log is all that it prints.
    let role = match cli.command {
        Command::Serve { .. } => Some("serve"),
        Command::Api(_) => Some("api"),
        Command::Scheduler(_) => Some("scheduler"),
        Command::Worker { .. } => Some("worker"),
        _ => None,
    };
    let is_role = role.is_some();
    // Unoptimised, the agent's way through the gates outgrows the default 2 MB.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(8 << 20)
        .build()?;
    let outcome = runtime.block_on(async {
        anyhow::ensure!(
            cli.global.project.len() < 2 || matches!(cli.command, Command::Token(_)),
            "only `token create` takes several projects; give --project one"
        );
        check_format(cli.global.format, &cli.command)?;
        let invocation = Invocation::new(&cli.global, &cli.command)?;
        let _telemetry = telemetry::Telemetry::start(invocation.settings.log.format, role)?;
        role.inspect(|role| BUILD.set([role, env!("CARGO_PKG_VERSION")], 1.0));
        let work = dispatch(&invocation, cli.command);
        tokio::pin!(work);
        tokio::select! {
            outcome = &mut work => outcome,
            () = invocation.interrupted.cancelled(), if !is_role => {
                // Give a worker the moment that it needs to hand its jobs back.
                let _ = tokio::time::timeout(invocation.grace(), work).await;
                anyhow::bail!(invocation::INTERRUPTED)
            }
            // A database that has gone silent must not keep a role from ending.
            () = invocation.overdue(), if is_role => anyhow::bail!("gave up on an orderly stop; leases will run out instead"),
        }
    });
    // A fetch cannot be cancelled, and must not keep an interrupted command alive.
    runtime.shutdown_background();
    outcome
}

fn check_format(format: Output, command: &Command) -> anyhow::Result<()> {
    let (scans, reports) = (
        matches!(command, Command::Scan(_) | Command::Run(_)),
        matches!(command, Command::Report { .. } | Command::Campaign(CampaignCommand::Show { .. })),
    );
    let writers = match format {
        Output::Markdown if !scans && !reports => {
            "`scan`, `run`, `report` and `campaign show` write"
        }
        Output::Sarif | Output::Cyclonedx | Output::Openvex if !scans => "`scan` and `run` write",
        Output::Html | Output::Csv if !reports => "`report` and `campaign show` write",
        _ => return Ok(()),
    };
    anyhow::bail!("only {writers} that format; every command takes --format table or json")
}

async fn dispatch(invocation: &Invocation, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Scan(arguments) => commands::scan::scan(invocation, arguments).await,
        Command::Run(arguments) => commands::run::run(invocation, arguments).await,
        Command::Verify(arguments) => commands::verify::verify(invocation, arguments).await,
        Command::Fix(arguments) => commands::fix::fix(invocation, arguments).await,
        Command::Eval(arguments) => commands::eval::eval(invocation, arguments).await,
        Command::Import(arguments) => commands::evidence::import(invocation, arguments).await,
        Command::Affected { name } => commands::affected::affected(invocation, &name).await,
        Command::Remediations(arguments) => {
            commands::remediations::list(invocation, arguments).await
        }
        Command::Remediation(command) => commands::remediations::act(invocation, command).await,
        Command::Report { target, hours } => {
            commands::remediations::report(invocation, target, hours).await
        }
        Command::Graph(command) => commands::graph::graph(invocation, command).await,
        Command::Map { target, url } => commands::map::map(invocation, target, url).await,
        Command::List { all } => commands::review::list(invocation, all).await,
        Command::Show { id, logs, full } => {
            commands::review::show(invocation, &id, logs, full).await
        }
        Command::Export { id, folder } => commands::review::export(invocation, &id, &folder).await,
        Command::Approve { decision, unverified, patch_sha256 } => {
            commands::decide::approve(invocation, &decision, unverified, patch_sha256).await
        }
        Command::Reject(decision) => commands::decide::reject(invocation, &decision).await,
        Command::Rollback(decision) => commands::decide::rollback(invocation, &decision).await,
        Command::Campaign(command) => commands::campaign::campaign(invocation, command).await,
        Command::Pulls { all } => commands::publishing::pulls(invocation, all).await,
        Command::Policy(command) => commands::publishing::policy(invocation, command).await,
        Command::Rules { test } => commands::rules::rules(invocation, test),
        Command::Doctor { target: None } => commands::doctor::doctor(invocation).await,
        Command::Doctor { target: Some(target) } => {
            commands::test_plan::show(invocation, target).await
        }
        Command::Repo(command) => commands::repo::repo(invocation, command).await,
        Command::Schedule(command) => commands::schedule::schedule(invocation, command).await,
        Command::Jobs(arguments) => commands::jobs::jobs(invocation, arguments).await,
        Command::Requests => commands::jobs::requests(invocation).await,
        Command::Answer { id, choice, note } => {
            commands::jobs::answer(invocation, &id, choice, note).await
        }
        Command::Cache(CacheCommand::Clear) => commands::cache::clear(invocation).await,
        Command::Workers => commands::jobs::workers(invocation).await,
        Command::Token(command) => commands::access::token(invocation, command).await,
        Command::Audit { limit } => commands::access::audit(invocation, limit).await,
        Command::Ready(listen) => commands::roles::ready(listen).await,
        Command::Completions { shell } => commands::reference::completions(shell),
        Command::Reference { page } => commands::reference::reference(page),
        Command::Migrate => commands::roles::migrate(invocation).await,
        Command::Serve { listen, work } => {
            play(invocation, Roles { api: true, scheduler: true, worker: Some(work) }, listen).await
        }
        Command::Api(listen) => {
            play(invocation, Roles { api: true, ..Roles::default() }, listen).await
        }
        Command::Scheduler(listen) => {
            play(invocation, Roles { scheduler: true, ..Roles::default() }, listen).await
        }
        Command::Worker { listen, work } => {
            play(invocation, Roles { worker: Some(work), ..Roles::default() }, listen).await
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn accepts(line: &str) -> bool {
        Cli::try_parse_from(["nightmend"].into_iter().chain(line.split(' ')))
            .is_ok_and(|cli| check_format(cli.global.format, &cli.command).is_ok())
    }

    #[test]
    fn the_commands_are_well_formed() {
        Cli::command().debug_assert();
    }

    #[test]
    fn each_format_goes_with_the_commands_that_write_it() {
        for line in [
            "scan . --format SARIF",
            "run . --format md",
            "report --format csv",
            "list --format json",
        ] {
            assert!(accepts(line), "{line}");
        }
        for line in ["scan . --format csv", "report --format sbom", "list --format md", "scan"] {
            assert!(!accepts(line), "{line}");
        }
    }

    #[test]
    fn a_suggested_command_can_be_pasted_into_a_shell() {
        assert_eq!(invocation::quoted("https://host/a.git"), "https://host/a.git");
        assert_eq!(invocation::quoted("it's $HOME"), r"'it'\''s $HOME'");
    }
}
