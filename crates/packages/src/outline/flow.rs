//! Nesting by brackets, with comments and trailing commas.

use super::{Item, Outline, malformed, quoted};

/// Reads the brackets at `at` into the last item. Returns the place and line of their end.
pub(super) fn read(
    outline: &mut Outline<'_>,
    mut at: usize,
    mut line: u32,
) -> Result<(usize, u32), String> {
    let Outline { text, items } = outline;
    let text = *text;
    // Each open item, and the bracket that closes it.
    let mut open: Vec<(usize, u8)> = Vec::new();
    // Whether the last item has its key, and waits for its value.
    let mut waiting = true;
    loop {
        at = skip_blanks(text, at, &mut line);
        let byte = *text.as_bytes().get(at).ok_or_else(|| malformed(line))?;
        if open.is_empty() && !matches!(byte, b'{' | b'[') {
            return Err(malformed(line));
        }
        if !waiting && !matches!(byte, b'}' | b']' | b',') {
            items.push(Item { line, end: items.len() + 1, ..Item::default() });
        }
        let last = items.len() - 1;
        let had_key = std::mem::take(&mut waiting);
        match byte {
            b',' => {}
            b'{' => open.push((last, b'}')),
            b'[' => open.push((last, b']')),
            b'}' | b']' => {
                let closed = open.pop().filter(|(_, closer)| *closer == byte);
                items[closed.ok_or_else(|| malformed(line))?.0].end = last + 1;
                if open.is_empty() {
                    return Ok((at + 1, line));
                }
            }
            _ => {
                let (word, rest) = scalar(&text[at..]).ok_or_else(|| malformed(line))?;
                line += word.bytes().filter(|byte| *byte == b'\n').count() as u32;
                at = skip_blanks(text, text.len() - rest.len(), &mut line);
                let wants_key = !had_key && open.last().is_some_and(|(_, closer)| *closer == b'}');
                if wants_key != text[at..].starts_with(':') {
                    return Err(malformed(line));
                }
                if !wants_key {
                    items[last].value = word;
                    continue;
                }
                (items[last].key, waiting) = (word, true);
            }
        }
        at += 1;
    }
}

fn scalar(text: &str) -> Option<(&str, &str)> {
    if text.starts_with(['"', '\'']) {
        return quoted(text);
    }
    let bytes = text.as_bytes();
    let length = (0..bytes.len()).find(|at| match bytes[*at] {
        b',' | b'}' | b']' | b'\n' => true,
        b':' => bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace),
        _ => false,
    })?;
    (length > 0).then(|| (text[..length].trim_ascii_end(), &text[length..]))
}

/// The next place that is neither white space nor a comment.
pub(super) fn skip_blanks(text: &str, mut at: usize, line: &mut u32) -> usize {
    loop {
        let rest = &text[at..];
        let length = match rest.as_bytes() {
            [b' ' | b'\t' | b'\n', ..] => 1,
            [b'#', ..] | [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
            [b'/', b'*', ..] => rest.find("*/").map_or(rest.len(), |end| end + 2),
            _ => return at,
        };
        *line += rest[..length].bytes().filter(|byte| *byte == b'\n').count() as u32;
        at += length;
    }
}
