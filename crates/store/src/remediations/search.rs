//! Finding remediations by the beginnings of their words, and by their people.
//!
//! A common word is met soon enough by reading the list in order. A rare one is looked up first.

use std::collections::BTreeSet;

use nightmend_core::digest::short_key;
use nightmend_core::{ProjectId, Remediation, RemediationId};

use crate::db::Db;
use crate::{Result, Store};

/// A word that more remediations have is common.
const MAX_FOR_RARE: usize = 512;
/// Too common to be worth their rows.
const UNINDEXED: [&str; 4] = ["cve", "cwe", "upgrade", "dependency"];
const MAX_KEY_LEN: usize = 40;

/// In lower case, each word with a space before it.
pub(crate) fn spaced(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.flat_map(|word| [" ".to_owned(), word.to_lowercase()]).collect()
}

pub(crate) fn words(one: &Remediation) -> String {
    spaced(&format!(
        "{} {} {} {}",
        one.title,
        one.category,
        one.cve_ids.join(" "),
        one.cwe_ids.join(" ")
    ))
}

pub(crate) fn person(name: &str) -> String {
    format!("\n{}\n", name.trim().to_lowercase())
}

pub(crate) fn people(one: &Remediation) -> String {
    names(one).map(|name| person(name)).collect()
}

fn names(one: &Remediation) -> impl Iterator<Item = &String> {
    one.progress.assignee.iter().chain(&one.owners)
}

/// Only ASCII letters and digits, which every collation puts in the same order.
fn keys<'a>(spaced: &str, names: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
    let starts = spaced
        .split(' ')
        .map(|word| word.chars().take_while(char::is_ascii).take(MAX_KEY_LEN).collect::<String>());
    starts
        .filter(|start| start.len() > 2)
        .chain(names.map(|name| short_key([person(name)])))
        .collect()
}

impl Store {
    /// The few remediations that could fit, unless all that is sought is common.
    pub(crate) async fn shortlist(
        &self,
        project: &ProjectId,
        search: Option<&String>,
        name: Option<&String>,
    ) -> Result<Option<Vec<RemediationId>>> {
        let sql = format!(
            "SELECT remediation_id FROM remediation_words WHERE project_id = $1 AND word >= $2 AND word <= $3 ORDER BY word LIMIT {}",
            MAX_FOR_RARE + 1
        );
        let mut sought =
            Vec::from_iter(keys(&spaced(search.map_or("", String::as_str)), name.into_iter()));
        sought.retain(|key| !UNINDEXED.iter().any(|word| word.starts_with(key)));
        sought.sort_by_key(|key| std::cmp::Reverse(key.len()));
        for key in sought.iter().take(8) {
            let last = format!("{key}{}", "z".repeat(MAX_KEY_LEN));
            let ids = self
                .read_rows(&sql, args![project, key, last], |row| row.id("remediation_id"))
                .await?;
            if ids.len() <= MAX_FOR_RARE {
                return Ok(Some(ids));
            }
        }
        Ok(None)
    }
}

impl Db {
    pub(crate) async fn index_words(
        &mut self,
        project: &ProjectId,
        some: &[&Remediation],
    ) -> Result<()> {
        let rows = some.iter().flat_map(|one| {
            let keys = keys(&words(one), names(one)).into_iter();
            keys.filter(|key| !UNINDEXED.contains(&key.as_str()))
                .map(|key| args![&one.id, key, project])
        });
        let rows = rows.collect();
        self.insert_all("remediation_words (remediation_id, word, project_id)", rows).await
    }
}
