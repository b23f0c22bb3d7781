//! Streaming XML, one wanted element at a time, in the shape that JSON would have given it:
//! attributes are "@name", text beside them is "#text", and repeated children are a list.

use quick_xml::Reader;
use quick_xml::errors::Error;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use serde_json::{Map, Value};

use super::error::{Cause, MAX_DEPTH};

/// Beyond this, a record's repeated elements are passed over, to bound its memory.
const MAX_ELEMENTS: usize = 200_000;

struct Open {
    name: String,
    fields: Map<String, Value>,
    text: String,
}

impl Open {
    fn new(start: &BytesStart, is_kept: bool) -> Self {
        let word = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut fields = Map::new();
        if is_kept {
            for attribute in start.attributes().with_checks(false).map_while(Result::ok).take(32) {
                let name = format!("@{}", word(attribute.key.local_name().as_ref()));
                fields.insert(name, unescaped(&word(&attribute.value)).into());
            }
        }
        Self { name: word(start.local_name().as_ref()), fields, text: String::new() }
    }

    fn closed(mut self) -> (String, Value) {
        let text = Value::from(self.text.trim());
        if self.fields.is_empty() {
            return (self.name, text);
        }
        self.fields.insert("#text".to_owned(), text);
        (self.name, Value::Object(self.fields))
    }

    fn is_short_of(&self, name: &str) -> bool {
        self.fields.len() < 32 && !self.fields.contains_key(name)
    }

    fn adopt(&mut self, name: String, child: Value) {
        match self.fields.entry(name).or_insert(Value::Null) {
            slot @ Value::Null => *slot = child,
            Value::Array(list) => list.push(child),
            slot => *slot = Value::Array(vec![slot.take(), child]),
        }
    }
}

/// Only XML's own entities are known; one that a document declares stays as it is written.
fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// The name of the outermost element.
pub fn root(text: &str) -> Result<String, Cause> {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event() {
            Ok(Event::Start(start) | Event::Empty(start)) => {
                return Ok(Open::new(&start, false).name);
            }
            Ok(Event::Eof) | Err(_) => return Err(Cause::cut_off(text)),
            Ok(_) => {}
        }
    }
}

/// Visits the outermost elements that are wanted, going by their parent's name and their own.
pub fn each_element(
    text: &str,
    is_wanted: impl Fn(&str, &str) -> bool,
    mut visit: impl FnMut(Value),
) -> Result<(), Cause> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let (mut open, mut wanted_at, mut elements) = (Vec::<Open>::new(), None, 0);
    loop {
        let event = reader.read_event().map_err(|e| cause(&e, text, reader.error_position()))?;
        let inside = open.last_mut().filter(|_| wanted_at.is_some());
        match (event, inside) {
            (Event::Start(start), _) => {
                if open.len() == MAX_DEPTH {
                    return Err(Cause::TooDeep);
                }
                let parent = open.last().map_or("", |parent| &parent.name);
                let name = start.local_name();
                if wanted_at.is_none() && is_wanted(parent, &String::from_utf8_lossy(name.as_ref()))
                {
                    (wanted_at, elements) = (Some(open.len()), 0);
                }
                elements += 1;
                open.push(Open::new(&start, wanted_at.is_some()));
            }
            (Event::End(_), _) => {
                let Some((name, value)) = open.pop().map(Open::closed) else { continue };
                if wanted_at == Some(open.len()) {
                    wanted_at = None;
                    visit(value);
                } else if let Some(parent) = open.last_mut().filter(|_| wanted_at.is_some())
                    && (elements <= MAX_ELEMENTS || parent.is_short_of(&name))
                {
                    parent.adopt(name, value);
                }
            }
            (Event::Text(part), Some(inside)) => inside.text += &String::from_utf8_lossy(&part),
            (Event::CData(part), Some(inside)) => inside.text += &String::from_utf8_lossy(&part),
            (Event::GeneralRef(name), Some(inside)) => {
                inside.text += &unescaped(&format!("&{};", String::from_utf8_lossy(&name)));
            }
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    if open.is_empty() { Ok(()) } else { Err(Cause::cut_off(text)) }
}

fn cause(error: &Error, text: &str, position: u64) -> Cause {
    // Each of the reader's syntax errors is markup that is never closed.
    if matches!(error, Error::Syntax(_)) {
        return Cause::cut_off(text);
    }
    let before = text.bytes().take(position as usize);
    Cause::Malformed("XML", before.filter(|byte| *byte == b'\n').count() + 1)
}
