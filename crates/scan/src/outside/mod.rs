//! Other people's scanners, run in the sandbox with no network.

mod catalogue;
mod findings;
mod running;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use nightmend_config::ScanSettings;
use nightmend_core::digest::key;
use nightmend_core::hold::Hold;
use nightmend_core::{Fault, Files, Finding, FindingKind, Problem};
use nightmend_formats::read::Report;
use regex::Regex;
use serde::{Deserialize, Serialize};

use catalogue::{ANY_SARIF, COPY, Data, KNOWN, Tool};

use crate::Kinds;
pub use catalogue::Origin;
pub(crate) use findings::{is_same_flaw, merge};
pub use running::{ScannerOutput, ScannerRun, ScannerSandbox};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// Names the scanner and all that it read. `None` if it gave no result.
    input: Option<String>,
    findings: Vec<Finding>,
    problems: Vec<Problem>,
    /// The rules that it had loaded, if that is known.
    rules: Option<BTreeSet<String>>,
    pub hold: Option<Hold>,
}

pub struct Outside {
    settings: ScanSettings,
    /// Holds OSV's archives.
    advisories: PathBuf,
    sandbox: Box<dyn ScannerSandbox>,
}

impl Outside {
    pub fn new(
        settings: &ScanSettings,
        advisories: PathBuf,
        sandbox: Box<dyn ScannerSandbox>,
    ) -> Self {
        Self { settings: settings.clone(), advisories, sandbox }
    }

    /// Whether the settings ask for any, or what is wrong with them.
    pub fn is_wanted(settings: &ScanSettings) -> Result<bool, String> {
        let is_known =
            |name: &&String| KNOWN.iter().any(|tool| tool.name.eq_ignore_ascii_case(name));
        if let Some(unknown) =
            settings.outside.iter().chain(settings.versions.keys()).find(|name| !is_known(name))
        {
            let names = KNOWN.map(|tool| tool.name).join(", ");
            return Err(format!(
                "`{unknown}` is not an outside scanner; name one of {names}, or add it under `scan.commands`"
            ));
        }
        let tools = chosen(settings);
        if tools.iter().any(|tool| tool.data == Data::SemgrepRules)
            && settings.semgrep_rules.is_none()
        {
            return Err("semgrep gets no network, so set `scan.semgrep_rules` to a file or folder of its rules".to_owned());
        }
        match tools.iter().find(|tool| tool.script.trim().is_empty()) {
            Some(tool) => Err(format!(
                "`scan.commands.{}` has no `command`; give one that writes SARIF to $REPORT",
                tool.name
            )),
            None => Ok(!tools.is_empty()),
        }
    }

    /// Runs each scanner whose input is not as it was for `earlier`. Only the prescan runs on what is quarantined.
    pub(crate) async fn add_to(
        &self,
        outcomes: &mut BTreeMap<String, Outcome>,
        files: &Arc<dyn Files>,
        earlier: &BTreeMap<String, Outcome>,
        kinds: Kinds,
        is_quarantined: impl Fn(&BTreeMap<String, Outcome>) -> bool,
    ) -> Result<(), Fault> {
        for tool in chosen(&self.settings).iter().filter(|tool| is_among(tool.kind, kinds)) {
            let content = content_key(tool, &**files);
            let input = content
                .as_ref()
                .map(|content| key([content, tool.script, tool.version, &self.data_stamp(tool)]));
            let outcome = match earlier.get(tool.name) {
                Some(same) if input.is_some() && same.input == input => same.clone(),
                _ if !tool.is_prescan && is_quarantined(outcomes) => {
                    let problem = Problem::unread(
                        "",
                        format!("{} was not run, since the repository is quarantined", tool.name),
                    );
                    Outcome { problems: vec![problem], ..Outcome::default() }
                }
                _ => match self.run(tool, Arc::clone(files)).await? {
                    Ok(mut report) => {
                        report.rules = self.given_rules(tool).or(report.rules);
                        let input = input.or(Some(String::new()));
                        Outcome {
                            input,
                            ..findings::of(tool, report, self.sandbox.root(), &**files)
                        }
                    }
                    Err(cause) => no_result(tool, &crate::mask(&cause), content.as_deref()),
                },
            };
            outcomes.insert(tool.name.to_owned(), outcome);
        }
        Ok(())
    }

    /// Its report, or why it gave none.
    async fn run(
        &self,
        tool: &Tool<'_>,
        files: Arc<dyn Files>,
    ) -> Result<Result<Report, String>, Fault> {
        if !files.listing().keys().any(|path| path.ends_with(tool.reads)) {
            return Ok(Ok(Report::default()));
        }
        let Tool { name, origin, version, script, is_prescan, .. } = *tool;
        let copy = Box::new(move |folder: &Path| running::copy(&*files, folder, is_prescan));
        let (data, paths) = (self.data(tool), self.extra_paths(tool));
        let run = ScannerRun { name, origin, version, script, data, paths, folder: COPY, copy };
        Ok(self.sandbox.run(run).await?.and_then(|ScannerOutput { report, code, last_words }| {
            let has_ended = code.is_some_and(|code| tool.endings.contains(&code));
            let report = report.filter(|_| has_ended).ok_or(&last_words)?;
            let report = nightmend_core::text::decode(&report)
                .map_err(|error| format!("its report {error}"))?;
            (tool.read)(&report).map_err(|error| format!("{error}; {last_words}"))
        }))
    }

    /// With the setting that names it.
    fn data(&self, tool: &Tool) -> Option<(PathBuf, &'static str)> {
        match tool.data {
            Data::None => None,
            Data::SemgrepRules => {
                Some((self.settings.semgrep_rules.clone()?, "scan.semgrep_rules"))
            }
            Data::Advisories => Some((self.advisories.clone(), "feeds.folder")),
            Data::Signatures => {
                Some((self.settings.clamav_database.clone(), "scan.clamav_database"))
            }
        }
    }

    fn extra_paths(&self, tool: &Tool) -> &[PathBuf] {
        self.settings.commands.get(tool.name).map_or(&[], |command| &command.paths)
    }

    /// Its rules, signatures and own files, with their folders.
    fn data_paths(&self, tool: &Tool) -> BTreeSet<PathBuf> {
        let tops = self.data(tool).map(|(path, _)| path).into_iter();
        let tops = tops.chain(self.extra_paths(tool).to_vec());
        let (mut pending, mut all) = (Vec::from_iter(tops.map(|path| (path, 0))), BTreeSet::new());
        while let Some((path, depth)) = pending.pop() {
            let inside = path.read_dir().into_iter().flatten().flatten().filter(|_| depth < 8);
            pending.extend(inside.map(|entry| (entry.path(), depth + 1)));
            all.insert(path);
        }
        all
    }

    /// Changes when any of those does.
    fn data_stamp(&self, tool: &Tool) -> String {
        let facts = self.data_paths(tool).into_iter().map(|path| {
            let state =
                path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
            (path, state)
        });
        format!("{:?} {}", BTreeMap::from_iter(facts), tool.is_security)
    }

    /// The ids in semgrep's files of rules, since its report does not list them.
    fn given_rules(&self, tool: &Tool) -> Option<BTreeSet<String>> {
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\bid["']?\s*:\s*["']?([^\s"',}]+)"#).expect("a valid pattern")
        });
        let ids = |path: PathBuf| {
            let text = std::fs::read_to_string(path).unwrap_or_default();
            Vec::from_iter(ID.captures_iter(&text).map(|found| found[1].to_owned()))
        };
        (tool.data == Data::SemgrepRules)
            .then(|| self.data_paths(tool).into_iter().flat_map(ids).collect())
    }
}

/// The prescan first.
fn chosen(settings: &ScanSettings) -> Vec<Tool<'_>> {
    let known = KNOWN
        .into_iter()
        .filter(|tool| settings.outside.iter().any(|name| name.eq_ignore_ascii_case(tool.name)));
    let pinned = known.map(|tool| Tool {
        version: settings.versions.get(tool.name).map_or(tool.version, String::as_str),
        ..tool
    });
    let own = settings.commands.iter().map(|(name, own)| Tool {
        name,
        script: &own.command,
        is_security: own.security,
        ..ANY_SARIF
    });
    pinned.chain(own).collect()
}

fn is_among(kind: FindingKind, kinds: Kinds) -> bool {
    match kind {
        FindingKind::Dependency => kinds.dependencies,
        FindingKind::Secret => kinds.secrets,
        FindingKind::Malware => kinds.malware,
        FindingKind::Code | FindingKind::External => kinds.code,
    }
}

/// `None` if some file has no stamp.
fn content_key(tool: &Tool, files: &dyn Files) -> Option<String> {
    let read =
        files.listing().iter().filter(|(path, kind)| kind.is_file() && path.ends_with(tool.reads));
    let stamps = read.map(|(path, _)| Some([path.as_bytes(), &files.stamp(path)?].concat()));
    stamps.collect::<Option<Vec<_>>>().map(key)
}

fn no_result(tool: &Tool, cause: &str, content: Option<&str>) -> Outcome {
    let reason = format!("{} gave no result", tool.name);
    let hold = Hold {
        key: key([tool.name, content.unwrap_or_default()]),
        reason: reason.clone(),
        quarantines: true,
    };
    Outcome {
        problems: vec![Problem::unread("", format!("{reason}: {cause}"))],
        hold: tool.is_prescan.then_some(hold),
        ..Outcome::default()
    }
}
