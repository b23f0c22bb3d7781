//! Telling a report's format from its content, and refusing what cannot be read whole.

use std::collections::BTreeSet;

use nightmend_core::import::Coverage;
use nightmend_core::text::{self, NotText};
use serde_json::Value;

use super::collector::{Collector, MAX_KEPT_MB};
use super::json::{self, Node, Object};
use super::record::clipped;
use super::table::{Header, Table};
use super::tools::FORMATS;
use super::{BadReport, Record, Report, xml};

pub const MAX_REPORT_MB: u64 = 200;
pub(super) const MAX_DEPTH: usize = 128;
/// How many odd records may come before the one that shows the format.
const PIECES_TRIED: usize = 1_000;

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

/// Reads on from the file's name.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0}")]
pub struct ImportError(Cause);

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub(super) enum Cause {
    #[error("is larger than {MAX_REPORT_MB} MB; export it in parts")]
    TooLarge,
    #[error("has findings that take more than {MAX_KEPT_MB} MB; export it in parts")]
    TooManyFindings,
    #[error("is nested more than {MAX_DEPTH} levels deep, as no report is; export it again")]
    TooDeep,
    #[error("{0}, or unpack it if it is an archive")]
    NotText(#[from] NotText),
    #[error("is cut off at line {0}; export it again")]
    CutOff(usize),
    #[error("is not valid {0} at line {1}; export it again, with no other output mixed in")]
    Malformed(&'static str, usize),
    #[error("holds an error message instead of results; run the scan or the export again")]
    OnlyAnError,
    #[error("is in no format that nightmend reads; those are: {}", format_names())]
    Unknown,
}

impl Cause {
    pub fn cut_off(text: &str) -> Self {
        Self::CutOff(text.lines().count())
    }
}

fn format_names() -> String {
    FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(", ")
}

pub(super) struct Format {
    pub name: &'static str,
    pub forms: &'static [Form],
}

/// One way in which a tool writes: how to recognise it, and how to read it.
pub(super) enum Form {
    /// Objects that hold lists of records.
    Json(fn(&Object) -> bool, fn(&Object, &mut Collector)),
    /// Objects that are records, in a list or one to a line.
    JsonRecords(fn(&Object) -> bool, fn(&Value) -> Record),
    /// Recognised by the root's name and the whole text.
    Xml(fn(&str, &str) -> bool, fn(&str, &mut Collector) -> Result<(), Cause>),
    Csv(&'static Header, fn(&Value) -> Record),
}

impl Form {
    fn recognises(&self, object: &Object) -> bool {
        matches!(self, Self::Json(is_own, _) | Self::JsonRecords(is_own, _) if is_own(object))
    }

    fn read_piece(&self, piece: Node, collector: &mut Collector) {
        match (self, piece.object()) {
            (Self::JsonRecords(_, read), _) => collector.node(piece, |raw| [read(raw)]),
            (Self::Json(is_own, read), object) if is_own(&object) => read(&object, collector),
            _ => collector.skip("is not of the same format as the rest"),
        }
    }
}

fn forms<'a>(formats: &'a [&Format]) -> impl Iterator<Item = (&'static str, &'static Form)> + 'a {
    formats.iter().flat_map(|format| format.forms.iter().map(|form| (format.name, form)))
}

pub fn import(bytes: &[u8]) -> Result<Imported, ImportError> {
    match read_any(bytes) {
        Ok(collector) if collector.is_overfull() => Err(ImportError(Cause::TooManyFindings)),
        read => read.map(Collector::into_imported).map_err(ImportError),
    }
}

/// For a scanner that nightmend ran itself, whose format is known.
pub(super) fn read_as(format: &Format, report: &str) -> Result<Report, BadReport> {
    let writes_only_records = matches!(format.forms, [Form::JsonRecords(..)]);
    let fault = match read_json(report, &[format]) {
        Ok(Some(collector)) => return Ok(collector.into_report()),
        Ok(None) if writes_only_records => return Ok(Report::default()),
        Ok(None) => "it is empty".to_owned(),
        Err(Cause::CutOff(line)) => format!("it ends at line {line}"),
        Err(Cause::Malformed(_, line)) => format!("it is not JSON at line {line}"),
        Err(_) => format!("it has no results as {} writes them", format.name),
    };
    Err(BadReport(fault))
}

fn read_any(bytes: &[u8]) -> Result<Collector, Cause> {
    if bytes.len() as u64 > MAX_REPORT_MB << 20 {
        return Err(Cause::TooLarge);
    }
    let text = text::decode(bytes)?;
    let start = text.trim_start();
    let empty = || {
        let mut collector = Collector::new("empty");
        // A scanner that crashes leaves an empty file too, but no empty list.
        collector.is_blank = !start.starts_with('[');
        collector
    };
    let as_json = || Ok(read_json(&text, FORMATS)?.unwrap_or_else(empty));
    let read = match start.bytes().next() {
        None | Some(b'{') => as_json(),
        Some(b'<') => read_xml(&text),
        // A table's title may start with a bracket too.
        Some(b'[') => as_json().or_else(|cause| read_csv(&text).unwrap_or(Err(cause))),
        Some(_) if start.trim_end() == "null" => as_json(),
        Some(_) => read_csv(&text).unwrap_or(Err(Cause::Unknown)),
    };
    match read {
        Err(cause @ (Cause::Malformed("JSON", _) | Cause::Unknown)) => {
            read_json_lines(&text).unwrap_or(Err(cause))
        }
        read => read,
    }
}

/// `None` if there is nothing in it.
fn read_json(text: &str, formats: &[&Format]) -> Result<Option<Collector>, Cause> {
    json::check_depth(text)?;
    let (mut pieces, mut found, mut is_error) = (0, None, false);
    json::each_piece(text, |piece| {
        pieces += 1;
        if found.is_none() && pieces <= PIECES_TRIED {
            let object = piece.object();
            found = forms(formats).find(|(_, form)| form.recognises(&object));
            // What registries' and GitHub's APIs write where the results would have been.
            is_error = pieces == 1 && object.has_any(&["error", "errors", "documentation_url"]);
        }
    })?;
    if pieces == 0 {
        return Ok(None);
    }
    let (name, form) = found.ok_or(if is_error { Cause::OnlyAnError } else { Cause::Unknown })?;
    let mut collector = Collector::new(name);
    json::each_piece(text, |piece| form.read_piece(piece, &mut collector))?;
    Ok(Some(collector))
}

/// Records one to a line, among which a broken line is only an odd record. `None` unless at least
/// half of the first lines are records of one format.
fn read_json_lines(text: &str) -> Option<Result<Collector, Cause>> {
    let lines = || text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let tried: Vec<_> =
        text.lines().take(PIECES_TRIED).filter(|line| !line.trim().is_empty()).collect();
    let objects: Vec<_> =
        tried.iter().copied().filter_map(json::line_object).map(Node::object).collect();
    let (name, form) = forms(FORMATS).find(|(_, form)| {
        let own = || objects.iter().filter(|object| form.recognises(object)).count();
        matches!(form, Form::JsonRecords(..)) && own() >= tried.len().div_ceil(2).max(1)
    })?;
    let last = lines().next_back()?;
    if last.starts_with('{') && json::line_object(last).is_none() {
        return Some(Err(Cause::cut_off(text)));
    }
    let mut collector = Collector::new(name);
    Some(json::check_depth(text).map(|()| {
        for line in lines() {
            match json::line_object(line) {
                Some(piece) => form.read_piece(piece, &mut collector),
                None => collector.skip("is not valid JSON"),
            }
        }
        collector
    }))
}

fn read_xml(text: &str) -> Result<Collector, Cause> {
    let root = xml::root(text)?;
    for (name, form) in forms(FORMATS) {
        if let Form::Xml(is_own, read) = form
            && is_own(&root, text)
        {
            let mut collector = Collector::new(name);
            return read(text, &mut collector).map(|()| collector);
        }
    }
    // OpenVAS's may be cut off before its results. Any other document is not worth reading through.
    let may_be_report = root == "report";
    let start = if may_be_report { text } else { clipped(text, 1 << 20) };
    match xml::each_element(start, |_, _| false, drop) {
        Err(Cause::TooDeep) if root != "html" => Err(Cause::TooDeep),
        Err(cause @ Cause::CutOff(_)) if may_be_report => Err(cause),
        _ => Err(Cause::Unknown),
    }
}

fn read_csv(text: &str) -> Option<Result<Collector, Cause>> {
    forms(FORMATS).find_map(|(name, form)| {
        let Form::Csv(header, read) = form else { return None };
        let (table, mut collector) = (Table::find(text, header)?, Collector::new(name));
        let visit = |row| match row {
            Some(row) => collector.value(&row, |row| [read(row)]),
            None => collector.skip("has more cells than there are columns"),
        };
        Some(table.each_row(visit).map(|()| collector))
    })
}
