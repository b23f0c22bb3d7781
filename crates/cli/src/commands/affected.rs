//! `nightmend affected`

use anyhow::Result;
use nightmend_core::Exposure;
use nightmend_core::text::{count, first_few, one_line};
use nightmend_server::routes::affected::Affected;

use crate::arguments::Format;
use crate::client::escaped;
use crate::invocation::Invocation;
use crate::output::table;
use crate::{Exit, output};

pub async fn affected(invocation: &Invocation, name: &str) -> Result<Exit> {
    let Affected { items, unchecked } =
        invocation.client().await?.get(&format!("affected?name={}", escaped(name))).await?;
    if invocation.format == Format::Json {
        output::json(&serde_json::json!({"affected": items, "unchecked": unchecked}))?;
        return Ok(Exit::Done);
    }
    if items.is_empty() {
        let name = one_line(name, 100);
        let none =
            format!("No stored triage has {name}. `scan` stores nothing; `run` and the fleet do.");
        output::message(invocation, &none)?;
    } else {
        let headers = ["REPOSITORY", "FILE", "PACKAGE", "FIXED IN", "SET ASIDE"];
        output::print(&table::plain(&headers, items.into_iter().map(row)))?;
    }
    if unchecked.total > 0 {
        let some = first_few(unchecked.items.iter().map(|one| &one.target), 5);
        let number = count(unchecked.total, "repository");
        output::message(
            invocation,
            &format!(
                "This may leave something out, since there is no complete scan of {number}: {some}"
            ),
        )?;
    }
    Ok(Exit::Done)
}

fn row(Exposure { target, path, package, version, fixed_in, noise }: Exposure) -> [String; 5] {
    let package = format!("{package} {version}");
    [target, path, package, fixed_in.unwrap_or_default(), noise.unwrap_or_default()]
}
