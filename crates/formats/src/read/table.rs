//! CSV, as scanners write it and as spreadsheets save it again.

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::error::Cause;

/// How far down the header may be, below titles.
const TITLE_LINES: usize = 20;
const MAX_HEADER_LEN: usize = 10_000;

/// Columns go by their letters and digits in lower case, so "NVT Name" is "nvtname".
pub struct Header {
    pub is_own: fn(&[String]) -> bool,
    /// Shows that a header with nothing after it is whole.
    pub last_column: &'static str,
}

pub struct Table<'a> {
    header: &'a Header,
    whole: &'a str,
    from_header: &'a str,
    delimiter: u8,
    columns: Vec<String>,
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

fn column(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

impl<'a> Table<'a> {
    pub fn find(whole: &'a str, header: &'a Header) -> Option<Self> {
        let mut from_header = whole;
        for _ in 0..TITLE_LINES {
            from_header = from_header.trim_start_matches(['\r', '\n', ' ']);
            let (line, rest) = from_header.split_once(['\r', '\n']).unwrap_or((from_header, ""));
            for delimiter in [b',', b';', b'\t'].into_iter().filter(|_| line.len() < MAX_HEADER_LEN)
            {
                let names = rows(line, delimiter).next().unwrap_or_default();
                let columns: Vec<_> = names.iter().map(column).collect();
                if (header.is_own)(&columns) {
                    return Some(Self { header, whole, from_header, delimiter, columns });
                }
            }
            from_header = rest;
        }
        None
    }

    /// Visits each row as an object with the columns' names, or as `None` if its cells have
    /// slipped out of their columns.
    pub fn each_row(&self, mut visit: impl FnMut(Option<Value>)) -> Result<(), Cause> {
        let mut last_is_short =
            self.columns.last().is_none_or(|last| last != self.header.last_column);
        let is_filled = |row: &StringRecord| row.iter().any(|cell| !cell.trim().is_empty());
        for row in rows(self.from_header, self.delimiter).skip(1).filter(is_filled) {
            last_is_short = row.len() < self.columns.len();
            let fits = row.iter().skip(self.columns.len()).all(|cell| cell.trim().is_empty());
            let cells = self.columns.iter().map(String::as_str).zip(row.iter().map(str::trim));
            visit(fits.then(|| cells.collect()));
        }
        if self.ends_in_quotes() || (last_is_short && !self.whole.ends_with(['\n', '\r'])) {
            return Err(Cause::cut_off(self.whole));
        }
        Ok(())
    }

    /// The `csv` crate closes an open quote without a word.
    fn ends_in_quotes(&self) -> bool {
        let (mut quoted, mut may_open) = (false, true);
        for byte in self.from_header.bytes() {
            if byte == b'"' && (quoted || may_open) {
                (quoted, may_open) = (!quoted, true);
            } else {
                may_open = byte == self.delimiter || matches!(byte, b'\n' | b'\r');
            }
        }
        quoted
    }
}
