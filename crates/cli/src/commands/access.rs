//! `nightmend token` and `audit`

use anyhow::Result;
use nightmend_core::{AuditEntry, ProjectId, Token, time};
use nightmend_server::routes::List;
use nightmend_server::routes::tokens::{CreatedToken, NewToken};

use crate::arguments::TokenCommand;
use crate::client::escaped;
use crate::invocation::Invocation;
use crate::{Exit, output};

pub async fn token(invocation: &Invocation, command: TokenCommand) -> Result<Exit> {
    let client = invocation.client().await?;
    match command {
        TokenCommand::Create { name, role } => {
            let projects =
                Some(invocation.named_projects.clone()).filter(|named| !named.is_empty());
            let created: CreatedToken =
                client.post("/tokens", &NewToken { name, role, projects }).await?;
            output::progress(
                &created.token.actor(),
                &format!("{role} of {}; it is shown only this once", scope(&created.token)),
            );
            output::result(invocation, &created, || format!("{}\n", created.secret))
        }
        TokenCommand::List => {
            let List::<Token> { items } = client.get("/tokens").await?;
            output::listing(
                invocation,
                "tokens",
                &items,
                &["ID", "NAME", "ROLE", "PROJECTS"],
                |token| {
                    vec![
                        token.id.to_string(),
                        token.name.clone(),
                        token.role.to_string(),
                        scope(token),
                    ]
                },
            )
        }
        TokenCommand::Revoke { id } => {
            let token: Token = client.delete(&format!("/tokens/{}", escaped(&id))).await?;
            output::message(invocation, &format!("Revoked {}.", token.actor()))
        }
    }
}

fn scope(token: &Token) -> String {
    let names = |projects: &Vec<ProjectId>| {
        projects.iter().map(ProjectId::as_str).collect::<Vec<_>>().join(", ")
    };
    token.projects.as_ref().map_or("every project".to_owned(), names)
}

pub async fn audit(invocation: &Invocation, limit: usize) -> Result<Exit> {
    let entries: Vec<AuditEntry> = invocation.client().await?.list("audit", None, limit).await?;
    output::listing(invocation, "entries", &entries, &["WHEN", "WHO", "DID", "TO"], |entry| {
        vec![
            time::iso(entry.at / 1000 * 1000),
            entry.actor.clone(),
            entry.action.clone(),
            entry.subject.clone(),
        ]
    })
}
