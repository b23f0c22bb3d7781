//! `nightmend rules`

use anyhow::Result;
use nightmend_core::text::{count, one_line};
use nightmend_scan::{RuleSet, test_rule};
use serde_json::json;

use crate::invocation::Invocation;
use crate::{Exit, output};

pub fn rules(invocation: &Invocation, test: bool) -> Result<Exit> {
    let mut book = RuleSet::built_in()?;
    for folder in &invocation.settings.scan.rules {
        book.add(folder)?;
    }
    if !test {
        let rules = book.code.iter().map(|rule| {
            json!({"id": rule.id, "language": rule.language, "severity": rule.severity(), "cwe": rule.metadata.cwe, "message": rule.message})
        });
        return output::listing(
            invocation,
            "rules",
            &rules.collect::<Vec<_>>(),
            &["ID", "SEVERITY", "CWE", "MESSAGE"],
            |rule| {
                ["id", "severity", "cwe", "message"]
                    .map(|key| one_line(rule[key].as_str().unwrap_or_default(), 200))
                    .into()
            },
        );
    }
    let mistakes = book.code.iter().flat_map(|rule| {
        test_rule(rule).into_iter().map(|mistake| format!("{} {mistake}", rule.id))
    });
    let mistakes: Vec<String> = mistakes.collect();
    if !mistakes.is_empty() {
        return output::message(invocation, &mistakes.join("\n")).map(|_| Exit::Found);
    }
    let samples =
        book.code.iter().map(|rule| rule.metadata.offending.len() + rule.metadata.innocent.len());
    let untested = samples.clone().filter(|samples| *samples == 0).count();
    let caveat = if untested > 0 {
        format!(" No sample tests {}.", count(untested, "rule"))
    } else {
        String::new()
    };
    output::message(
        invocation,
        &format!(
            "{} judged rightly by {}.{caveat}",
            count(samples.sum(), "sample"),
            count(book.code.len() - untested, "rule")
        ),
    )
}
