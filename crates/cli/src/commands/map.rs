//! `nightmend map`

use anyhow::Result;
use nightmend_core::text::{count, first_few, one_line};
use nightmend_scan::map::{Route, serving};

use crate::arguments::Format;
use crate::invocation::Invocation;
use crate::output::table;
use crate::{Exit, output};

pub async fn map(invocation: &Invocation, target: String, url: Option<String>) -> Result<Exit> {
    let repository = invocation.repository(&target)?;
    let map = nightmend_jobs::map_repository(&*invocation.engine()?, &repository).await?;
    map.problems.iter().for_each(|problem| output::progress(&problem.path, &problem.message));
    let (headers, row) = (["METHODS", "PATH", "HANDLER"], |route: &Route| {
        vec![route.methods.join(" "), route.path.clone(), route.handler.to_string()]
    });
    if let Some(url) = url {
        let routes = serving(&map.routes, &url);
        if routes.is_empty() && invocation.format == Format::Table {
            return output::message(
                invocation,
                &format!(
                    "None of the {} that could be read is known to answer that URL.",
                    count(map.routes.len(), "route")
                ),
            );
        }
        return output::listing(invocation, "routes", &routes, &headers, |route| row(route));
    } else if invocation.format == Format::Json {
        return output::json(&map).map(|()| Exit::Done);
    }
    let links = count(map.modules.iter().map(|module| module.imports.len()).sum(), "import");
    let heading = format!(
        "{target}: {} with {links} among them, {} and {}",
        count(map.modules.len(), "module"),
        count(map.tests.len(), "test file"),
        count(map.routes.len(), "route")
    );
    let entries = if map.entry_points.is_empty() {
        "none found".to_owned()
    } else {
        first_few(&map.entry_points, 20)
    };
    let routes = match map.routes.is_empty() {
        true => String::new(),
        false => format!("\n{}", table::plain(&headers, map.routes.iter().map(row))),
    };
    output::print(&format!(
        "{}\nEntry points: {}\n{routes}",
        one_line(&heading, 1_000),
        one_line(&entries, 4_000)
    ))
    .map(|()| Exit::Done)
}
