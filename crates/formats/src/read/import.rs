//! Telling a report's format from its content, and refusing what cannot be read whole.

use nightmend_core::text;

use super::collector::{Collector, Imported};
use super::error::{Cause, MAX_REPORT_MB};
use super::format::{Form, Format};
use super::json::{self, Node};
use super::record::clipped;
use super::table::Table;
use super::tools::FORMATS;
use super::{BadReport, Report, xml};

/// How many odd records may come before the one that shows the format.
const PIECES_TRIED: usize = 1_000;

fn unknown() -> Cause {
    Cause::Unknown(FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(", "))
}

fn forms<'a>(formats: &'a [&Format]) -> impl Iterator<Item = (&'static str, &'static Form)> + 'a {
    formats.iter().flat_map(|format| format.forms.iter().map(|form| (format.name, form)))
}

pub fn import(bytes: &[u8]) -> Result<Imported, Cause> {
    let collector = read_any(bytes)?;
    if collector.is_overfull() {
        Err(Cause::TooManyFindings)
    } else {
        Ok(collector.into_imported())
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
        Some(_) => read_csv(&text).unwrap_or(Err(unknown())),
    };
    match read {
        Err(cause @ (Cause::Malformed("JSON", _) | Cause::Unknown(_))) => {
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
    let (name, form) = found.ok_or(if is_error { Cause::OnlyAnError } else { unknown() })?;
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
        _ => Err(unknown()),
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
