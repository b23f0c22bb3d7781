//! What is generated from the code: completions, the man page, and the manual's reference pages.

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use nightmend_config::{Key, Settings};
use nightmend_core::metrics::{Description, fleet, process};
use serde_json::Value;

use crate::arguments::{Cli, ReferencePage};
use crate::{Exit, output};

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "nightmend", &mut script);
    output::print(&String::from_utf8(script)?).map(|()| Exit::Done)
}

pub fn reference(page: ReferencePage) -> Result<Exit> {
    let markdown = |title: &str, word: &str, body: String| {
        format!("# {title}\n\nMade by `nightmend reference {word}`. {body}")
    };
    output::print(&match page {
        ReferencePage::Commands => markdown("Command reference", "commands", commands()),
        ReferencePage::Settings => markdown("Settings reference", "settings", settings()),
        ReferencePage::Metrics => markdown("Metrics", "metrics", metrics()),
        ReferencePage::Man => man()?,
    })
    .map(|()| Exit::Done)
}

fn table<const N: usize>(headers: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let rows = String::from_iter(rows.map(line));
    match rows.is_empty() {
        true => rows,
        false => format!("\n{}|{}\n{rows}", line(headers.map(str::to_owned)), "---|".repeat(N)),
    }
}

/// The program, and then each command that has none below it, without the options that all share.
fn leaves() -> (Command, Vec<Command>) {
    fn descend(command: &Command, leaves: &mut Vec<Command>) {
        leaves.extend((!command.has_subcommands()).then(|| command.clone()));
        command.get_subcommands().for_each(|inner| descend(inner, leaves));
    }
    let (mut program, mut leaves) = (Cli::command().disable_help_subcommand(true), Vec::new());
    program.build();
    descend(&program, &mut leaves);
    let hide =
        |one: Arg| if one.is_global_set() || one.get_id() == "help" { one.hide(true) } else { one };
    (program, leaves.into_iter().map(|leaf| leaf.mut_args(hide)).collect())
}

fn usage(command: &mut Command) -> String {
    let usage = command.render_usage().to_string();
    nightmend_core::text::one_line(usage.trim_start_matches("Usage: "), 300)
}

fn commands() -> String {
    let row = |one: &Arg| {
        let choices = Vec::from_iter(
            one.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())),
        );
        let default = one.get_default_values().first().filter(|value| !value.is_empty());
        let takes_value = one.get_action().takes_values();
        let notes = [
            one.get_help().map(ToString::to_string),
            (takes_value && !choices.is_empty()).then(|| format!("One of {}", choices.join(", "))),
            default
                .filter(|_| takes_value)
                .map(|value| format!("By default `{}`", value.display())),
            one.get_env().map(|name| format!("Or set `{}`", name.display())),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten());
        (!notes.is_empty() && !one.is_hide_set()).then(|| [format!("`{one}`"), notes.join(". ")])
    };
    let arguments =
        |command: &Command| table(["Argument", "Meaning"], command.get_arguments().filter_map(row));
    let (program, leaves) = leaves();
    let mut page = format!(
        "[Commands](commands.md) has the JSON and the exit codes.\n\n## Every command\n{}",
        arguments(&program)
    );
    for mut leaf in leaves {
        let (usage, about) = (usage(&mut leaf), leaf.get_about().cloned().unwrap_or_default());
        let name = leaf.get_bin_name().unwrap_or_default().trim_start_matches("nightmend ");
        page += &format!("\n## {name}\n\n`{usage}`\n\n{about}.\n{}", arguments(&leaf));
    }
    page
}

fn man() -> Result<String> {
    let ((program, leaves), mut page) = (leaves(), Vec::new());
    let whole = clap_mangen::Man::new(program);
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for mut leaf in leaves {
        page.extend(format!(".SS \"{}\"\n", usage(&mut leaf).replace('-', "\\-")).bytes());
        let (part, mut text) = (clap_mangen::Man::new(leaf), Vec::new());
        part.render_description_section(&mut text)?;
        part.render_options_section(&mut text)?;
        let lines = text.split_inclusive(|byte| *byte == b'\n');
        page.extend(lines.filter(|line| !line.starts_with(b".SH")).flatten());
    }
    whole.render_extra_section(&mut page)?;
    Ok(String::from_utf8(page)?)
}

fn settings() -> String {
    let row = |Key { name, default, help }| {
        let default = match default {
            Value::String(text) => format!("`{text}`"),
            Value::Number(_) | Value::Bool(_) => format!("`{default}`"),
            _ => String::new(),
        };
        [format!("`{name}`"), default, help.to_owned()]
    };
    let keys = table(["Key", "Default", "Meaning"], Settings::describe().into_iter().map(row));
    format!("[Settings](settings.md) says where they go.\n{keys}")
}

fn metrics() -> String {
    let row = |one: &&Description| {
        let kind =
            if one.kind == "FleetGauge" { "gauge".to_owned() } else { one.kind.to_lowercase() };
        [format!("`{}`", one.name), kind, one.labels.join(", "), one.help.trim().to_owned()]
    };
    let [own, shared] = [process::ALL, fleet::ALL]
        .map(|all| table(["Name", "Type", "Labels", "Meaning"], all.iter().map(row)));
    format!(
        "[Monitoring](monitoring.md) has the dashboards and alerts.\n\n\
         ## Of each process\n\nSum these over the fleet.\n{own}\n\
         ## Of the whole fleet\n\nOne scheduler at a time counts these in the database, and the others show none of them.\n{shared}"
    )
}
