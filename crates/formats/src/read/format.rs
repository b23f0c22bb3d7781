//! How a tool's reports are recognised and read.

use serde_json::Value;

use super::Record;
use super::collector::Collector;
use super::error::Cause;
use super::json::{Node, Object};
use super::table::Header;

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
    pub fn recognises(&self, object: &Object) -> bool {
        matches!(self, Self::Json(is_own, _) | Self::JsonRecords(is_own, _) if is_own(object))
    }

    pub fn read_piece(&self, piece: Node, collector: &mut Collector) {
        match (self, piece.object()) {
            (Self::JsonRecords(_, read), _) => collector.node(piece, |raw| [read(raw)]),
            (Self::Json(is_own, read), object) if is_own(&object) => read(&object, collector),
            _ => collector.skip("is not of the same format as the rest"),
        }
    }
}
