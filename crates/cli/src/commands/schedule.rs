//! `nightmend schedule`

use anyhow::Result;
use axum::http::Method;
use nightmend_core::Schedule;
use nightmend_core::text::count;
use nightmend_server::routes::List;
use nightmend_server::routes::schedules::Timing;

use crate::arguments::ScheduleCommand;
use crate::client::escaped;
use crate::invocation::Invocation;
use crate::{Exit, output};

pub async fn schedule(invocation: &Invocation, command: ScheduleCommand) -> Result<Exit> {
    let (client, path) =
        (invocation.client().await?, |name: &str| format!("schedules/{}", escaped(name)));
    match command {
        ScheduleCommand::Set { name, cron, time_zone, window_minutes } => {
            let timing =
                Timing { cron, time_zone: Some(time_zone), window_minutes: Some(window_minutes) };
            let () = client.send(Method::PUT, &path(&name), &timing).await?;
            output::message(invocation, &format!("Set {name}. It fires while a scheduler runs."))
        }
        ScheduleCommand::List => {
            let List::<Schedule> { items } = client.get("schedules").await?;
            output::listing(
                invocation,
                "schedules",
                &items,
                &["NAME", "CRON", "TIME ZONE", "WINDOW"],
                |s| {
                    vec![
                        s.name.clone(),
                        s.cron.clone(),
                        s.time_zone.clone(),
                        count(s.window_minutes as usize, "minute"),
                    ]
                },
            )
        }
        ScheduleCommand::Remove { name } => {
            let () = client.delete(&path(&name)).await?;
            output::message(invocation, &format!("Removed {name}."))
        }
    }
}
