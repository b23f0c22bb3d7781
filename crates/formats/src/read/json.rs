//! Walking JSON in place, so that only one record at a time becomes a `Value`.

use std::fmt;

use serde::de::{Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::error::{Cause, MAX_DEPTH};

/// A `Value` takes many times the room of its text.
pub const MAX_RECORD_MB: usize = 16;
/// No report's frame has nearly as many; lists of records go through `each_field`.
const MAX_FIELDS: usize = 256;

/// The text of one well-formed value.
#[derive(Clone, Copy)]
pub struct Node<'a>(&'a str);

pub struct Object<'a>(Vec<(String, Node<'a>)>);

impl<'a> Node<'a> {
    pub fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_too_large(self) -> bool {
        self.0.len() > MAX_RECORD_MB << 20
    }

    /// Null if it is too large or holds what no `Value` can.
    pub fn value(self) -> Value {
        if self.is_too_large() {
            return Value::Null;
        }
        serde_json::from_str(self.0).unwrap_or_default()
    }

    /// Visits nothing unless it is a list.
    pub fn each(self, mut visit: impl FnMut(Node<'a>)) {
        if self.is_list() {
            Deserializer::from_str(self.0).deserialize_seq(Walk(&mut |_, item| visit(item))).ok();
        }
    }

    /// Visits nothing unless it is an object.
    pub fn each_field(self, mut visit: impl FnMut(String, Node<'a>)) {
        if self.is_object() {
            Deserializer::from_str(self.0).deserialize_map(Walk(&mut visit)).ok();
        }
    }

    pub fn object(self) -> Object<'a> {
        let mut fields = Vec::new();
        self.each_field(|name, field| {
            if fields.len() < MAX_FIELDS {
                fields.push((name, field));
            }
        });
        Object(fields)
    }

    pub fn get(self, name: &str) -> Node<'a> {
        self.object().get(name)
    }

    /// Whether an item of this list has the field.
    pub fn any_has(self, name: &str) -> bool {
        let mut found = false;
        self.each(|item| found = found || item.object().has(name));
        found
    }

    pub fn is_empty_list(self) -> bool {
        self.0.strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
    }
}

impl<'a> Object<'a> {
    pub fn get(&self, name: &str) -> Node<'a> {
        self.0.iter().find(|(key, _)| key == name).map_or(Node("null"), |(_, field)| *field)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn value(&self, name: &str) -> Value {
        self.get(name).value()
    }

    /// The fields that are wanted, leaving bulky ones unread.
    pub fn pick(&self, names: &[&str]) -> Value {
        names.iter().map(|name| (*name, self.value(name))).collect()
    }
}

struct Walk<'v, 'a>(&'v mut dyn FnMut(String, Node<'a>));

impl<'a> Visitor<'a> for Walk<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element::<&RawValue>()? {
            self.0(String::new(), Node(item.get()));
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, field)) = object.next_entry::<String, &RawValue>()? {
            self.0(name, Node(field.get()));
        }
        Ok(())
    }
}

/// Visits each top-level value or item of a top-level list, so that lists, JSON lines and pages
/// put one after another all read alike.
pub fn each_piece<'a>(text: &'a str, mut visit: impl FnMut(Node<'a>)) -> Result<(), Cause> {
    for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = Node(value.map_err(|error| cause(&error))?.get());
        if value.is_list() {
            value.each(|item| if item.is_list() { item.each(&mut visit) } else { visit(item) });
        } else if !value.is_null() {
            visit(value);
        }
    }
    Ok(())
}

/// The object that is all of one line.
pub fn line_object(line: &str) -> Option<Node<'_>> {
    let raw = line.starts_with('{').then(|| serde_json::from_str::<&RawValue>(line).ok())??;
    Some(Node(raw.get()))
}

fn cause(error: &serde_json::Error) -> Cause {
    if error.is_eof() {
        Cause::CutOff(error.line())
    } else {
        Cause::Malformed("JSON", error.line())
    }
}

pub fn check_depth(text: &str) -> Result<(), Cause> {
    let (mut depth, mut quoted, mut bytes) = (0_usize, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if quoted => drop(bytes.next()),
            b'"' => quoted = !quoted,
            // No string goes on past a line's end, so a broken line does not spoil the next.
            b'\n' => quoted = false,
            b'[' | b'{' if !quoted && depth == MAX_DEPTH => return Err(Cause::TooDeep),
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
