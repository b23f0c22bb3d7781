//! SARIF from any tool: 2.1.0, and the ids, levels and places of 1.0.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use nightmend_core::Severity;
use serde_json::{Value, json};

use super::sarif_packages;
use crate::read::collector::Collector;
use crate::read::format::{Form, Format};
use crate::read::json::{Node, Object};
use crate::read::rating::{score, worded};
use crate::read::record::{clipped, tidy};
use crate::read::values::{because, each_text, filled, first, items, text, texts, whole};
use crate::read::{Record, RecordKind, ids};

pub const FORMAT: Format =
    Format { name: "sarif", forms: &[Form::Json(|log| log.get("runs").is_list(), read)] };

const SECRET_SCANNERS: [&str; 6] =
    ["gitleaks", "trufflehog", "secret", "ggshield", "gitguardian", "parker"];
const CONFIGURATION_SCANNERS: [&str; 5] = ["checkov", "tfsec", "kics", "terrascan", "hadolint"];
/// Only this much of a rule is kept, since each of its results gets a copy.
const MAX_TEXT_LEN: usize = 4_000;

#[derive(Default)]
struct Rule {
    id: String,
    summary: String,
    help: String,
    level: Option<Severity>,
    /// From its score or word for security, which says more than a level.
    severity: Option<Severity>,
    cvss: Option<f64>,
    cwes: Vec<String>,
    kind: Option<RecordKind>,
    purl: String,
    messages: Value,
}

#[derive(Default)]
struct Run {
    tool: String,
    /// The driver's, then each extension's.
    rules: Vec<Vec<Rule>>,
    by_id: HashMap<String, (usize, usize)>,
    artifacts: Vec<String>,
}

fn read(log: &Object, collector: &mut Collector) {
    if log.get("runs").is_empty_list() {
        collector.fail("it has no run");
    }
    collector.objects(log.get("runs"), |run, collector| {
        let (context, results) = (Run::new(run), run.get("results"));
        let fired = RefCell::new(BTreeSet::new());
        collector.list(results, |result| {
            let record = context.record(result);
            let rule = context.rule(first([&result["ruleId"], &result["rule"]["id"]]), result);
            fired.borrow_mut().insert(rule.map_or(&record.rule, |rule| &rule.id).clone());
            [record]
        });
        context.note_rules(fired.into_inner(), collector);
        // The standard keeps an empty list for a run that looked and found nothing.
        if results.is_null() {
            collector.fail("its run has no list of results");
        }
        items(&run.value("invocations")).for_each(|call| context.note_errors(call, collector));
    });
}

/// The score and the severity that a rule or a result states.
fn security(properties: &Value) -> (Option<f64>, Option<Severity>) {
    let stated = &properties["security-severity"];
    // The other names are those of OWASP Dependency-Check and bandit.
    let cvss = [stated, &properties["cvssv3_baseScore"], &properties["cvssv2_score"]]
        .into_iter()
        .find_map(score);
    let word = first([stated, &properties["issue_severity"], &properties["severity"]]);
    (cvss, cvss.map(Severity::from_cvss).or(worded(word)))
}

fn weaknesses(properties: &Value) -> impl Iterator<Item = &str> {
    texts(&properties["tags"]).chain(texts(&properties["cwe"]))
}

impl Rule {
    fn new(rule: &Value) -> Self {
        let properties = &rule["properties"];
        let (cvss, severity) = security(properties);
        let targets = items(&rule["relationships"]).map(|related| &related["target"]);
        let taxa = targets.filter(|target| target["toolComponent"]["name"] == "CWE");
        let taxa = taxa.flat_map(|target| ids::numbered_cwes(&target["id"]));
        let cwes = weaknesses(properties).map(str::to_owned).chain(taxa);
        let summary = first([&rule["shortDescription"]["text"], &rule["fullDescription"]["text"]]);
        Self {
            id: tidy(text(&rule["id"]), 300),
            summary: tidy(summary, 300),
            help: clipped(text(&rule["help"]["text"]), MAX_TEXT_LEN).to_owned(),
            level: worded(text(&rule["defaultConfiguration"]["level"])),
            severity,
            cvss,
            cwes: cwes.flat_map(|text| ids::cwes(&text)).take(50).collect(),
            kind: kind_by_tags(&properties["tags"]),
            purl: tidy(texts(&properties["purls"]).next().unwrap_or_default(), 500),
            messages: rule["messageStrings"].clone(),
        }
    }

    fn title(&self, result: &Value) -> String {
        let message = &result["message"];
        let stored = &self.messages[text(&message["id"])]["text"];
        let mut title =
            clipped(first([&message["text"], message, stored]), MAX_TEXT_LEN).to_owned();
        for (index, argument) in items(&message["arguments"]).enumerate().take(10) {
            let filled_in = title.replace(&format!("{{{index}}}"), clipped(text(argument), 200));
            title = clipped(&filled_in, MAX_TEXT_LEN).to_owned();
        }
        let region = &place(result)["region"];
        let mut source = text(&region["snippet"]["text"]).lines().map(str::trim).take(100);
        let quotes_source = source.any(|line| line.len() >= 8 && title.contains(line));
        if title.is_empty() || quotes_source { self.summary.clone() } else { title }
    }
}

pub fn kind_by_tags(tags: &Value) -> Option<RecordKind> {
    texts(tags).find_map(|tag| match tag.to_ascii_lowercase().as_str() {
        "secret" | "secrets" => Some(RecordKind::Secret),
        "misconfiguration" => Some(RecordKind::Configuration),
        "license" => Some(RecordKind::Licence),
        _ => None,
    })
}

/// Gives a flaw in code the kind that its rule or its scanner stands for.
pub fn sorted(record: Record, kind: Option<RecordKind>) -> Record {
    let is_among = |tools: &[&str]| tools.iter().any(|tool| record.tool.contains(tool));
    match kind {
        _ if record.kind != RecordKind::Code => record,
        _ if kind == Some(RecordKind::Secret) || is_among(&SECRET_SCANNERS) => {
            record.into_secret().with_cwes(["CWE-798"])
        }
        Some(kind) => Record { kind, ..record },
        None if is_among(&CONFIGURATION_SCANNERS) => {
            Record { kind: RecordKind::Configuration, ..record }
        }
        None => record,
    }
}

impl Run {
    fn new(run: &Object) -> Self {
        let (tool, mut context) = (run.get("tool").object(), Self::default());
        let driver = tool.get("driver").object();
        context.tool =
            tidy(first([&driver.value("name"), &tool.value("name")]), 100).to_lowercase();
        context.add_rules(driver.get("rules"));
        tool.get("extensions").each(|extension| context.add_rules(extension.get("rules")));
        run.get("artifacts").each(|artifact| {
            context.artifacts.push(text(&artifact.get("location").value()["uri"]).to_owned());
        });
        context
    }

    fn add_rules(&mut self, list: Node) {
        let mut rules = Vec::new();
        list.each(|rule| {
            let rule = Rule::new(&rule.value());
            self.by_id.entry(rule.id.clone()).or_insert((self.rules.len(), rules.len()));
            rules.push(rule);
        });
        self.rules.push(rules);
    }

    /// Many tools list only the rules that fired. One that lists others lists all that it loaded.
    fn note_rules(&self, mut fired: BTreeSet<String>, collector: &mut Collector) {
        let listed = self.by_id.keys().filter(|id| !id.is_empty());
        let is_whole = listed.clone().any(|id| !fired.contains(id));
        fired.extend(listed.cloned());
        let tool = if self.tool.is_empty() { FORMAT.name } else { &self.tool };
        let rules = collector.scanners.entry(tool.to_owned()).or_insert(Some(BTreeSet::new()));
        *rules = rules.take().filter(|_| is_whole).map(|earlier| &earlier | &fired);
    }

    /// A notification's text may quote the source, so only its place is kept.
    fn note_errors(&self, call: &Value, collector: &mut Collector) {
        let lists = ["toolExecutionNotifications", "toolConfigurationNotifications"];
        let notes = lists.into_iter().flat_map(|list| items(&call[list]));
        for error in notes.filter(|note| note["level"] == "error") {
            let file = path(self.uri(&place(error)["artifactLocation"]));
            collector.unread.push((file, "it reports an error".to_owned()));
        }
        if call["executionSuccessful"] == false {
            collector.fail("it says that its run failed");
        }
    }

    fn rule(&self, id: &str, result: &Value) -> Option<&Rule> {
        let by_index = || {
            let extension = whole::<usize>(&result["rule"]["toolComponent"]["index"]);
            let index = whole(&result["ruleIndex"]).or(whole(&result["rule"]["index"]))?;
            Some((extension.map_or(0, |extension| extension.saturating_add(1)), index))
        };
        let by_id = self.by_id.get(id).filter(|_| !id.is_empty()).copied();
        let (component, index) = by_id.or_else(by_index)?;
        self.rules.get(component)?.get(index)
    }

    /// A result need not name its rule. gitleaks 7 only starts the message with it.
    fn implied_id(&self, result: &Value) -> &str {
        let message = text(&result["message"]["text"]);
        if message.is_empty() {
            return "";
        }
        let listed = self.rules.iter().flatten().take(1_000).map(|rule| rule.id.as_str());
        let leading = listed.filter(|id| !id.is_empty() && message.starts_with(id));
        leading.max_by_key(|id| id.len()).unwrap_or(&self.tool)
    }

    fn uri<'a>(&'a self, artifact: &'a Value) -> &'a str {
        let listed = || Some(self.artifacts.get(whole::<usize>(&artifact["index"])?)?.as_str());
        clipped(artifact["uri"].as_str().or_else(listed).unwrap_or_default(), MAX_TEXT_LEN)
    }

    fn record(&self, result: &Value) -> Record {
        let (id, unlisted) = (first([&result["ruleId"], &result["rule"]["id"]]), Rule::default());
        let rule = self.rule(id, result).unwrap_or(&unlisted);
        let id = [id, &rule.id].into_iter().find(|id| !id.is_empty());
        let id = id.unwrap_or_else(|| self.implied_id(result));
        let (cvss, severity) = security(&result["properties"]);
        let is_remark = matches!(text(&result["kind"]), "pass" | "notApplicable" | "informational");
        let level = worded(text(&result["level"])).or(is_remark.then_some(Severity::Info));
        let severity = severity.or(rule.severity).or(level).or(rule.level);
        let record = Record {
            tool: self.tool.clone(),
            cvss: cvss.or(rule.cvss),
            closed: closed(result),
            ..Record::of(
                RecordKind::Code,
                id,
                &rule.title(result),
                severity.unwrap_or(Severity::Medium),
            )
        };
        let record = record.with_aliases(ids::advisories(id));
        let place = place(result);
        let uri = self.uri(place.get("artifactLocation").unwrap_or(place));
        let record = if uri.starts_with("http://") || uri.starts_with("https://") {
            // Web scanners put their evidence in the message.
            Record { kind: RecordKind::Web, title: rule.summary.clone(), ..record }.at_address(uri)
        } else {
            record.at(&path(uri), &place["region"]["startLine"])
        };
        let words = json!({
            "message": result["message"]["text"],
            "help": rule.help,
            "summary": rule.summary,
            "purl": rule.purl,
        });
        let cwes = rule.cwes.iter().map(String::as_str).chain(weaknesses(&result["properties"]));
        let record =
            sorted(sarif_packages::with_package(record, &words).with_cwes(cwes), rule.kind);
        match record.kind {
            RecordKind::Code => Record { advice: filled(&rule.help), ..record },
            // The message of such a check may show the lines that fail it.
            RecordKind::Configuration if !rule.summary.is_empty() => {
                Record { title: rule.summary.clone(), ..record }
            }
            // Whoever suppressed it may have quoted it.
            RecordKind::Secret => {
                let state = record.closed.as_deref().and_then(|why| why.split(':').next());
                Record { closed: state.map(str::to_owned), ..record }
            }
            _ => record,
        }
    }
}

fn place(result: &Value) -> &Value {
    let location = &result["locations"][0];
    let names = ["physicalLocation", "resultFile", "analysisTarget"];
    names.into_iter().find_map(|name| location.get(name)).unwrap_or(&Value::Null)
}

fn path(uri: &str) -> String {
    let path = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
    let Some(rooted) = path.strip_prefix("file:/") else { return path.into_owned() };
    let bare = rooted.trim_start_matches('/');
    let has_drive = bare.get(1..2) == Some(":");
    // Some tools write a relative path as "file://src/main.c".
    let is_relative = rooted.len() - bare.len() == 1;
    if has_drive || is_relative { bare.to_owned() } else { format!("/{bare}") }
}

fn closed(result: &Value) -> Option<String> {
    let holds = |suppression: &&Value| {
        matches!(first([&suppression["status"], &suppression["state"]]), "" | "accepted")
    };
    if let Some(suppression) = items(&result["suppressions"]).find(holds) {
        let reason = each_text(suppression, "justification").next();
        return Some(because("suppressed", reason.unwrap_or_default()));
    }
    match (text(&result["kind"]), text(&result["baselineState"])) {
        ("pass", _) => filled("passed"),
        ("notApplicable", _) => filled("not applicable"),
        (_, "absent") => filled("fixed"),
        _ => None,
    }
}
