//! Text as people really save it, and the way back to the same encoding.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// Reads on from the file's name.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum NotText {
    #[error("is marked as UTF-16, and is cut off or damaged; save it as UTF-8")]
    Malformed,
    #[error(
        "is not text: it has NUL bytes, as UTF-16 with no byte order mark does; save it as UTF-8"
    )]
    Nul,
}

/// The encoding that a byte order mark names, or else UTF-8, and the length of the mark.
fn encoding_of(bytes: &[u8]) -> (&'static Encoding, usize) {
    Encoding::for_bom(bytes).unwrap_or((UTF_8, 0))
}

/// What follows any byte order mark, with UTF-16 turned into UTF-8. No encoding is guessed, so the
/// bytes of any other stay as they are.
pub fn as_utf8(bytes: &[u8]) -> Result<Cow<'_, [u8]>, NotText> {
    let (encoding, mark) = encoding_of(bytes);
    let mut text = Cow::from(&bytes[mark..]);
    if encoding != UTF_8 {
        let decoded = encoding.decode_without_bom_handling_and_without_replacement(&text);
        text = decoded.ok_or(NotText::Malformed)?.into_owned().into_bytes().into();
    }
    if text.contains(&0) { Err(NotText::Nul) } else { Ok(text) }
}

/// For reading alone: a byte that is not UTF-8 becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    Ok(match as_utf8(bytes)? {
        Cow::Borrowed(text) => String::from_utf8_lossy(text),
        Cow::Owned(text) => String::from_utf8_lossy(&text).into_owned().into(),
    })
}

/// Each byte that is not UTF-8 is held as this private character plus its value, so that an edit keeps it.
const STRAY_BYTES: u32 = 0x10_FE00;

fn stray_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STRAY_BYTES)?).ok()
}

/// A decoded file. `content` has no byte order mark and keeps its line endings.
#[derive(Debug, Clone)]
pub struct Text {
    pub content: String,
    encoding: &'static Encoding,
    marked: bool,
    has_stray_bytes: bool,
}

impl Text {
    pub fn decode(bytes: &[u8]) -> Result<Self, NotText> {
        let ((encoding, mark), text) = (encoding_of(bytes), as_utf8(bytes)?);
        let mut content = String::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            content.push_str(chunk.valid());
            let strays = chunk.invalid().iter().map(|byte| STRAY_BYTES + u32::from(*byte));
            content.extend(strays.filter_map(char::from_u32));
        }
        let has_stray_bytes = content.len() != text.len();
        Ok(Self { content, encoding, marked: mark > 0, has_stray_bytes })
    }

    /// The file's prevailing line ending.
    pub fn newline(&self) -> &'static str {
        let (feeds, pairs) =
            (self.content.matches('\n').count(), self.content.matches("\r\n").count());
        if pairs * 2 > feeds {
            "\r\n"
        } else if feeds == 0 && self.content.contains('\r') {
            "\r"
        } else {
            "\n"
        }
    }

    /// The content with plain line feeds, as parsers and package managers want it.
    pub fn unix(&self) -> String {
        if !self.content.contains('\r') {
            return self.content.clone();
        }
        self.content.replace("\r\n", "\n").replace('\r', "\n")
    }

    /// `content` in this file's encoding, line endings untouched.
    pub fn encode(&self, content: &str) -> Vec<u8> {
        let marked = if self.marked { format!("\u{FEFF}{content}") } else { content.to_owned() };
        if self.has_stray_bytes {
            let bytes = |c: char| {
                stray_byte(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte])
            };
            return marked.chars().flat_map(bytes).collect();
        } else if self.encoding == UTF_8 {
            return marked.into_bytes();
        }
        // The library reads UTF-16 but does not write it.
        let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        marked.encode_utf16().flat_map(order).collect()
    }

    /// An edited [`Self::unix`] text in this file's encoding and line endings.
    pub fn encode_unix(&self, edited: &str) -> Vec<u8> {
        self.encode(&edited.replace('\n', self.newline()))
    }
}

/// Untrusted text made safe for a terminal or a database: no control or direction characters.
pub fn printable(text: &str) -> String {
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || stray_byte(c).is_some()
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().filter(|c| *c != '\r').map(|c| if hidden(c) { '\u{FFFD}' } else { c }).collect()
}

/// At most `limit` characters on one line.
pub fn one_line(text: &str, limit: usize) -> String {
    let joined = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match joined.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &joined[..end]),
        None => joined,
    }
}

/// The first and last `each` bytes of a long log.
pub fn head_and_tail(text: &str, each: usize) -> String {
    if text.len() <= each * 2 {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(each), text.ceil_char_boundary(text.len() - each));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// "1 test", "2 tests", "3 advisories".
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ies"),
        (_, None) => format!("{n} {noun}s"),
    }
}

/// "a, b, c and 4 more".
pub fn first_few<S: AsRef<str>>(items: impl IntoIterator<Item = S>, few: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(few).map(|s| s.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The innermost cause, which for a network error is the only one that says anything.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn saved_forms_read_alike() {
        let wide = |order: fn(u16) -> [u8; 2], text: &str| {
            text.encode_utf16().flat_map(order).collect::<Vec<u8>>()
        };
        for bytes in [
            "a==1 # é\n".as_bytes().to_vec(),
            "\u{FEFF}a==1 # é\r\n".as_bytes().to_vec(),
            "a==1 # é\r".as_bytes().to_vec(),
            wide(u16::to_le_bytes, "\u{FEFF}a==1 # é\r\n"),
            wide(u16::to_be_bytes, "\u{FEFF}a==1 # é\n"),
        ] {
            let text = Text::decode(&bytes).unwrap();
            assert_eq!(text.unix(), "a==1 # é\n");
            assert_eq!(text.encode_unix(&text.unix()), bytes);
        }
    }

    #[test]
    fn no_encoding_is_guessed() {
        assert_eq!(decode(b"a==1 # \xE9\n").unwrap(), "a==1 # \u{FFFD}\n");
        let text = Text::decode(b"a==1 # caf\xE9\r\nb==1 # \xFF\r\n").unwrap();
        assert_eq!(
            text.encode_unix(&text.unix().replace("a==1", "a==2")),
            b"a==2 # caf\xE9\r\nb==1 # \xFF\r\n"
        );
        assert_eq!(decode(b"\xFF\xFEa\0b"), Err(NotText::Malformed));
        assert_eq!(decode(b"a\0=\0"), Err(NotText::Nul));
    }

    #[test]
    fn terminal_escapes_are_defused() {
        assert_eq!(one_line("a\u{1b}[2J\n b", 80), "a\u{FFFD}[2J b");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_decodes_encodes_to_the_same_bytes(bytes in prop::collection::vec(any::<u8>(), 0..12), mark in 0..4usize) {
            let bytes = [[&b""[..], b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"][mark], &bytes].concat();
            if let Ok(text) = Text::decode(&bytes) {
                prop_assert_eq!(text.encode(&text.content), bytes);
            }
        }
    }
}
