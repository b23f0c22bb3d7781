//! `nightmend doctor TARGET`

use anyhow::Result;
use nightmend_core::text::{first_few, one_line};
use nightmend_jobs::test_plan::{Outline, outlines};

use crate::invocation::Invocation;
use crate::output::table::{Cell, table};
use crate::{Exit, output};

/// Exits with 1 if something is missing.
pub async fn show(invocation: &Invocation, target: String) -> Result<Exit> {
    let repository = invocation.repository(&target)?;
    let policy = invocation.client().await?.get("policy").await?;
    let outlines = outlines(&*invocation.engine()?, &repository, &policy).await?;
    output::result(
        invocation,
        &serde_json::json!({"projects": outlines}),
        || match outlines[..] {
            [] => "It has no project that nightmend could test.\n".to_owned(),
            _ => output::sections(outlines.iter().map(render)),
        },
    )?;
    Ok(if outlines.iter().all(|one| one.missing.is_empty()) { Exit::Done } else { Exit::Found })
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
        table(&[], rows.chain(missing))
    )
}
