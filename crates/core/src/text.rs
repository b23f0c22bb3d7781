//! Text as people really save it, and the way back to the same encoding.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    /// Any other single-byte encoding: every byte maps to one character and back.
    Latin1,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("is not text in UTF-8, UTF-16 or a single-byte encoding")]
pub struct NotText;

/// A decoded file. `content` has no byte-order mark and keeps its line endings.
#[derive(Debug, Clone)]
pub struct Text {
    pub content: String,
    encoding: Encoding,
    marked: bool,
}

impl Text {
    pub fn decode(bytes: &[u8]) -> Result<Self, NotText> {
        let (encoding, decoded) = match bytes {
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, false)?,
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, true)?,
            _ => match std::str::from_utf8(bytes) {
                Ok(text) => (Encoding::Utf8, text.to_owned()),
                Err(_) => (Encoding::Latin1, bytes.iter().copied().map(char::from).collect()),
            },
        };
        if decoded.as_bytes().contains(&0) {
            return Err(NotText);
        }
        Ok(match decoded.strip_prefix('\u{FEFF}') {
            Some(rest) => Self { content: rest.to_owned(), encoding, marked: true },
            None => Self { content: decoded, encoding, marked: false },
        })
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
        match self.encoding {
            Encoding::Utf8 => marked.into_bytes(),
            Encoding::Latin1 => marked.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect(),
            Encoding::Utf16 { big_endian } => marked
                .encode_utf16()
                .flat_map(|unit| if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() })
                .collect(),
        }
    }

    /// An edited [`Self::unix`] text in this file's encoding and line endings.
    pub fn encode_unix(&self, edited: &str) -> Vec<u8> {
        self.encode(&edited.replace('\n', self.newline()))
    }
}

fn utf16(bytes: &[u8], big_endian: bool) -> Result<(Encoding, String), NotText> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return Err(NotText) };
    let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    Ok((Encoding::Utf16 { big_endian }, String::from_utf16(&units).map_err(|_| NotText)?))
}

/// Untrusted text made safe for a terminal or a database: no control or direction characters.
pub fn printable(text: &str) -> String {
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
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
            b"a==1 # \xE9\r".to_vec(),
            wide(u16::to_le_bytes, "\u{FEFF}a==1 # é\r\n"),
            wide(u16::to_be_bytes, "\u{FEFF}a==1 # é\n"),
            wide(u16::to_le_bytes, "a==1 # é\n"),
        ] {
            let text = Text::decode(&bytes).unwrap();
            assert_eq!(text.unix(), "a==1 # é\n");
            assert_eq!(text.encode_unix(&text.unix()), bytes);
        }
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
        fn whatever_decodes_encodes_to_the_same_bytes(bytes in prop::collection::vec(any::<u8>(), 0..24)) {
            if let Ok(text) = Text::decode(&bytes) {
                prop_assert_eq!(text.encode(&text.content), bytes);
            }
        }
    }
}
