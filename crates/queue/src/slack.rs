//! Posts the morning reports to Slack's incoming webhooks.

use std::collections::BTreeMap;

use nightmend_config::SlackSettings;
use nightmend_core::text::one_line;
use nightmend_core::{Document, MorningReport};
use nightmend_store::Notice;
use serde_json::{Value, json};
use url::Url;

use crate::Result;
use crate::webhook::{address, client, send};

const MAX_ROWS: usize = 8;

#[derive(Clone)]
pub(crate) struct Slack {
    url: Option<Url>,
    projects: BTreeMap<String, Url>,
    client: reqwest::Client,
}

impl Slack {
    pub fn new(settings: &SlackSettings) -> Result<Option<Self>> {
        if settings.url.is_none() && settings.projects.is_empty() {
            return Ok(None);
        }
        let projects = settings
            .projects
            .iter()
            .map(|(project, url)| Ok((project.clone(), address("slack.projects", url)?)))
            .collect::<Result<_>>()?;
        Ok(Some(Self {
            url: settings.url.as_ref().map(|url| address("slack.url", url)).transpose()?,
            projects,
            client: client("slack.url")?,
        }))
    }

    pub async fn post(&self, notice: &Notice) -> Result<(), String> {
        let Some(url) = self.projects.get(notice.project.as_str()).or(self.url.as_ref()) else {
            return Ok(());
        };
        let report: MorningReport =
            serde_json::from_value(notice.data.clone()).map_err(|error| error.to_string())?;
        send(self.client.post(url.clone()), message(&report.document()).to_string().into_bytes())
            .await
    }
}

/// All as plain text, in which Slack finds no link, mention or markup.
fn message(document: &Document) -> Value {
    let block = |kind: &str, text: &str| json!({"type": kind, "text": {"type": "plain_text", "emoji": false, "text": escaped(text)}});
    let sections = document.sections.iter().filter(|section| section.total > 0).map(|section| {
        let rows = section.rows.iter().take(MAX_ROWS).map(|row| {
            let cells: Vec<&str> =
                row.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
            format!("\n• {}", one_line(&cells.join(" · "), 300))
        });
        let more =
            section.total.checked_sub(MAX_ROWS + 1).map(|more| format!("\nand {} more", more + 1));
        block(
            "section",
            &format!(
                "{}: {}{}",
                section.title,
                section.total,
                rows.chain(more).collect::<String>()
            ),
        )
    });
    let opening = [block("header", &document.title), block("section", &document.facts.join("\n"))];
    json!({"text": escaped(&document.title), "mrkdwn": false, "unfurl_links": false, "blocks": Vec::from_iter(opening.into_iter().chain(sections))})
}

/// Within Slack's limit for a block.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .chars()
        .take(3_000)
        .collect()
}

#[cfg(test)]
mod tests {
    use nightmend_core::Section;

    use super::*;

    #[test]
    fn a_message_has_no_markup_no_empty_section_and_counts_the_rows_it_leaves_out() {
        let section = |total| Section {
            title: "New",
            total,
            headers: &[],
            rows: vec![vec!["<!channel>".into()]; total],
        };
        let sections = vec![section(0), section(MAX_ROWS + 2)];
        let blocks =
            &message(&Document { title: "T".into(), facts: Vec::new(), sections })["blocks"];
        let text = blocks[2]["text"]["text"].as_str().unwrap();
        assert!(
            text.starts_with("New: 10\n• &lt;!channel&gt;") && text.ends_with("and 2 more"),
            "{text}"
        );
        assert!(blocks[3].is_null());
    }
}
