//! `nightmend doctor TARGET`

use anyhow::Result;
use nightmend_core::files::Files;
use nightmend_core::repo_config::{Central, RepoConfig};
use nightmend_core::text::{first_few, one_line};
use nightmend_ecosystems::plan::{Plan, Way};
use nightmend_ecosystems::{Project, Toolbox, Trouble, all_projects};
use serde::Serialize;

use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::{Exit, output};

#[derive(Serialize)]
struct Outline {
    project: String,
    ecosystem: String,
    read_from: Vec<String>,
    /// Empty, too large or not YAML.
    unread: Vec<String>,
    /// In the order in which they are tried.
    toolchains: Vec<String>,
    setup: Vec<String>,
    packages: Vec<String>,
    system_packages: Vec<String>,
    ways: Vec<WayOutline>,
    entry_point: Option<String>,
    missing: Vec<String>,
}

#[derive(Serialize)]
struct WayOutline {
    command: Option<String>,
    prepare: Vec<String>,
    services: Vec<String>,
    /// Only their names, since a committed value may be a real secret.
    variables: Vec<String>,
}

/// Runs none of the repository's code. Exits with 1 if something is missing.
pub async fn show(invocation: &Invocation, target: String) -> Result<Exit> {
    let repository = invocation.repositories(std::slice::from_ref(&target))?.remove(0);
    let engine = invocation.engine()?;
    let files = nightmend_jobs::current_files(&engine, &repository).await?;
    let policy = invocation.client().await?.get("policy").await?;
    let central = Central::of(&invocation.settings, &policy, &repository.target.location);
    let (mut projects, mut outlines) = (Vec::<Project>::new(), Vec::new());
    for project in all_projects(&*files) {
        // Loose scripts beside a project with a lockfile are no project of their own.
        let stands_for_it = |known: &Project| {
            known.ecosystem() == project.ecosystem()
                && (known.folder == project.folder || project.name().is_empty())
        };
        if !projects.iter().any(stands_for_it) {
            outlines.push(outline(engine.toolbox().await?, &*files, &project, &central).await?);
            projects.push(project);
        }
    }
    match invocation.format {
        Format::Json => output::json(&serde_json::json!({"projects": outlines}))?,
        Format::Table if outlines.is_empty() => {
            output::print("It has no project that nightmend could test.\n")?
        }
        Format::Table => output::print(&Vec::from_iter(outlines.iter().map(render)).join("\n"))?,
    }
    Ok(if outlines.iter().all(|one| one.missing.is_empty()) { Exit::Done } else { Exit::Found })
}

async fn outline(
    toolbox: &Toolbox,
    files: &dyn Files,
    project: &Project,
    central: &Central,
) -> Result<Outline> {
    let (plan, ecosystem) = (
        Plan::read(files, project, RepoConfig::read(files, &project.folder)?, central),
        project.ecosystem(),
    );
    let (mut toolchains, mut missing) = (Vec::new(), Vec::new());
    match toolbox.choices(ecosystem, &plan).await {
        Ok(choices) => {
            let stock = toolbox.stock(&choices[0]).await?;
            let absent = plan.services().into_iter().filter(|name| !stock.has(name));
            missing.extend(absent.map(|name| format!("the service {name}; install its server, or name its folder in `services.folders`")));
            missing.extend(toolbox.lacks_version(ecosystem, &plan).await?);
            toolchains.extend(choices.iter().map(|one| one.description.clone()));
        }
        Err(Trouble::Blocked(cause)) => missing.push(cause),
        Err(fault) => return Err(fault.into()),
    }
    let masked = |all: &[String]| Vec::from_iter(all.iter().map(|line| nightmend_scan::mask(line)));
    let way = |way: &Way| WayOutline {
        command: way.command.as_deref().map(nightmend_scan::mask),
        prepare: masked(&way.prepare),
        services: way.services.iter().map(|one| one.name.clone()).collect(),
        variables: way.env.keys().cloned().collect(),
    };
    Ok(Outline {
        project: Some(project.name()).filter(|name| !name.is_empty()).unwrap_or(".").to_owned(),
        ecosystem: ecosystem.to_string(),
        read_from: plan.sources.iter().cloned().collect(),
        unread: plan.unread.iter().cloned().collect(),
        setup: masked(&plan.config.test.setup),
        ways: plan.ways.iter().map(way).collect(),
        system_packages: plan.system_packages.into_iter().collect(),
        packages: plan.packages,
        entry_point: plan.entry.map(|entry| nightmend_scan::mask(&entry.0)),
        toolchains,
        missing,
    })
}

fn render(outline: &Outline) -> String {
    let mut rows = vec![
        ("read from", outline.read_from.join(", ")),
        ("not readable", outline.unread.join(", ")),
        (
            "toolchain",
            Vec::from_iter(outline.toolchains.iter().take(3).map(String::as_str)).join(", else "),
        ),
        ("also installs", outline.packages.join(", ")),
        ("set-up", outline.setup.join("; ")),
        ("may need", first_few(&outline.system_packages, 12)),
    ];
    for (number, way) in outline.ways.iter().enumerate() {
        let command = way.command.as_deref().unwrap_or("the usual command").replace('\n', "; ");
        rows.extend([
            (if number == 0 { "tests" } else { "or else" }, command),
            ("  services", way.services.join(", ")),
            ("  variables", first_few(&way.variables, 6)),
            ("  first", way.prepare.join("; ")),
        ]);
    }
    rows.push(("must start", outline.entry_point.clone().unwrap_or_default()));
    let rows = rows
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| vec![Cell::styled(label, output::DIM), Cell::plain(text)]);
    let missing = outline
        .missing
        .iter()
        .map(|what| vec![Cell::styled("missing", output::BAD), Cell::plain(what)]);
    format!(
        "{} ({})\n{}",
        one_line(&outline.project, 200),
        outline.ecosystem,
        table(&[], rows.chain(missing).collect())
    )
}
