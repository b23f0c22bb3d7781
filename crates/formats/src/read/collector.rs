//! Counting a report's records, keeping the good ones and naming the odd.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_core::Coverage;
use serde_json::Value;

use super::error::MAX_KEPT_MB;
use super::json::{MAX_RECORD_MB, Node, Object};
use super::{Record, RecordKind, Report};

/// A file of nothing but odd records must not take many times its size to describe.
const MAX_ODD: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Imported {
    /// Such as "sarif", or "empty" for a report too empty to tell.
    pub format: &'static str,
    /// The raw records, odd ones included.
    pub count: usize,
    pub records: Vec<Record>,
    /// One line for each record that was skipped or is doubtful.
    pub odd: Vec<String>,
    /// The files that the tool could not read, each with its words on why. No path means any.
    pub unread: Vec<(String, String)>,
    /// The first record that could not be used, and so may be any finding.
    pub lost: Option<String>,
    pub skipped_packages: BTreeSet<String>,
    pub coverage: Coverage,
}

#[derive(Default)]
pub struct Collector {
    format: &'static str,
    count: usize,
    records: Vec<Record>,
    kept_bytes: usize,
    odd: Vec<String>,
    odd_unlisted: usize,
    /// The files that the tool could not read, each with its words on why.
    pub unread: Vec<(String, String)>,
    /// The tools that the report names, with the rules that each had loaded if it says so.
    pub scanners: BTreeMap<String, Option<BTreeSet<String>>>,
    /// The packages that it met and did not check.
    pub skipped_packages: BTreeSet<String>,
    /// Nothing shows that a single file or host was looked at.
    pub is_blank: bool,
    /// The first record that could not be used, and so may be any finding.
    lost: Option<String>,
}

impl Collector {
    pub fn new(format: &'static str) -> Self {
        Self { format, ..Self::default() }
    }

    /// Counts each item of a list, which may be missing.
    pub fn list<R>(&mut self, list: Node, read: impl Fn(&Value) -> R)
    where
        R: IntoIterator<Item = Record>,
    {
        self.groups(list, |collector, item| collector.node(item, &read));
    }

    /// Goes through a list whose items are records or hold them. Only `visit` counts.
    pub fn groups<'a>(&mut self, list: Node<'a>, mut visit: impl FnMut(&mut Self, Node<'a>)) {
        if !list.is_list() && !list.is_null() {
            self.lose(format!("what follows record {} should be a list", self.count));
        }
        list.each(|item| visit(self, item));
    }

    /// The same, for a list whose items hold lists of records.
    pub fn objects(&mut self, list: Node, read: impl Fn(&Object, &mut Self)) {
        self.groups(list, |collector, item| read(&item.object(), collector));
    }

    /// Counts one raw record.
    pub fn node<R: IntoIterator<Item = Record>>(&mut self, node: Node, read: impl Fn(&Value) -> R) {
        if self.is_overfull() {
            return;
        }
        if node.is_too_large() {
            return self.skip(&format!("is larger than {MAX_RECORD_MB} MB"));
        }
        self.value(&node.value(), read);
    }

    /// Counts one raw record.
    pub fn value<R: IntoIterator<Item = Record>>(
        &mut self,
        raw: &Value,
        read: impl Fn(&Value) -> R,
    ) {
        if self.is_overfull() {
            return;
        }
        if !raw.is_object() {
            return self.skip("has no fields that can be read");
        }
        self.count += 1;
        let mut fault = None;
        for mut record in read(raw).into_iter().map(Record::tidied) {
            if record.rule.is_empty() {
                fault = Some("has no rule id");
                self.lost.get_or_insert(format!("record {} has no rule id", self.count));
                continue;
            }
            if record.kind == RecordKind::Dependency && record.component.is_none() {
                fault = fault.or(Some("names no package"));
            }
            if record.tool.is_empty() {
                self.format.clone_into(&mut record.tool);
            }
            self.kept_bytes += record.size();
            self.records.push(record);
        }
        if let Some(fault) = fault {
            self.doubt(format!("record {} {fault}", self.count));
        }
    }

    /// Counts one raw record that cannot be used.
    pub fn skip(&mut self, fault: &str) {
        self.count += 1;
        self.lose(format!("record {} {fault}", self.count));
    }

    fn lose(&mut self, line: String) {
        self.lost.get_or_insert(line.clone());
        self.doubt(line);
    }

    /// The tool says that its run as a whole went wrong.
    pub fn fail(&mut self, why: &str) {
        self.unread.push((String::new(), why.to_owned()));
    }

    pub fn doubt(&mut self, line: String) {
        if self.odd.len() < MAX_ODD {
            self.odd.push(line);
        } else {
            self.odd_unlisted += 1;
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.kept_bytes > MAX_KEPT_MB << 20
    }

    pub fn into_imported(mut self) -> Imported {
        if self.odd_unlisted > 0 {
            self.odd.push(format!("{} more records are odd", self.odd_unlisted));
        }
        if self.scanners.is_empty() {
            self.scanners.insert(self.format.to_owned(), None);
        }
        let coverage = match self.format {
            _ if self.is_blank && self.records.is_empty() => Coverage::Nothing,
            // A forge lists the alerts of all its tools.
            "empty" | "code-scanning" => Coverage::Unnamed,
            _ => Coverage::Scanners(self.scanners),
        };
        let Self { format, count, records, odd, unread, lost, skipped_packages, .. } = self;
        Imported { format, count, records, odd, unread, lost, skipped_packages, coverage }
    }

    /// An odd record makes a scan incomplete, so that a finding is not taken for fixed.
    pub fn into_report(mut self) -> Report {
        if self.is_overfull() {
            self.fail("it has too many results to keep");
        }
        if self.unread.iter().all(|(path, _)| !path.is_empty()) {
            self.unread.extend(self.odd.into_iter().take(1).map(|line| (String::new(), line)));
        }
        let rules = self.scanners.into_values().reduce(|all, more| Some(&all? | &more?)).flatten();
        Report { records: self.records, unread: self.unread, rules }
    }
}
