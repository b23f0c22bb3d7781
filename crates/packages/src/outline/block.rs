//! Nesting by indentation, of whatever width.

use super::{Item, Notation, Outline, flow, malformed, quoted};

struct Reader<'o, 'a> {
    outline: &'o mut Outline<'a>,
    /// Each item that may still get children, with its depth. The document is first.
    open: Vec<(usize, usize)>,
    /// Where the present line starts, and the next.
    start: usize,
    next: usize,
    line: u32,
}

pub(super) fn read(outline: &mut Outline<'_>, notation: Notation) -> Result<(), String> {
    let text = outline.text;
    let mut reader = Reader { outline, open: Vec::new(), start: 0, next: 0, line: 0 };
    reader.begin(0, "");
    while reader.next < text.len() {
        (reader.start, reader.line) = (reader.next, reader.line + 1);
        reader.next = line_end(text, reader.start);
        let whole = text[reader.start..reader.next].trim_ascii_end();
        let content = whole.trim_ascii_start();
        let indent = whole.len() - content.len();
        match notation {
            _ if content.is_empty() || content.starts_with('#') => {}
            Notation::Pairs => reader.pair_line(indent, content)?,
            _ if whole == "---" || whole == "..." => reader.begin(0, ""),
            _ => reader.yaml_line(indent, content)?,
        }
    }
    reader.start = text.len();
    reader.close(0);
    // A marker at either end of the file leaves an empty document there.
    let items = &mut reader.outline.items;
    while items.len() > 1 && items.last().is_some_and(|last| last.line == 0) {
        items.pop();
    }
    Ok(())
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length + 1)
}

/// A list's members may stand level with its key, so they count as half a step deeper.
fn depth(indent: usize, is_member: bool) -> usize {
    1 + 2 * indent + usize::from(is_member)
}

impl<'a> Reader<'_, 'a> {
    fn close(&mut self, depth: usize) {
        let end = self.outline.items.len();
        while let Some((_, index)) = self.open.pop_if(|(own, _)| *own >= depth) {
            let item = &mut self.outline.items[index];
            (item.end, item.span.end) = (end, self.start);
        }
    }

    /// Depth 0 begins a document, which has no line.
    fn begin(&mut self, depth: usize, key: &'a str) {
        self.close(depth);
        self.open.push((depth, self.outline.items.len()));
        let line = if depth == 0 { 0 } else { self.line };
        self.outline.items.push(Item {
            key,
            line,
            span: self.start..self.start,
            ..Item::default()
        });
    }

    fn innermost(&mut self) -> &mut Item<'a> {
        &mut self.outline.items[self.open.last().map_or(0, |(_, index)| *index)]
    }

    fn pair_line(&mut self, indent: usize, content: &'a str) -> Result<(), String> {
        let pair = match content.strip_suffix(':') {
            Some(key) => Some((key, "")),
            None if content.starts_with('"') => quoted(content),
            None => content.split_once([' ', '\t']),
        };
        let (key, rest) = pair.ok_or_else(|| malformed(self.line))?;
        self.begin(depth(indent, false), key.trim_end_matches(':').trim_matches('"'));
        let mut value = rest.trim_start_matches(':').trim_ascii_start();
        if value.starts_with('"') {
            value = quoted(value).ok_or_else(|| malformed(self.line))?.0;
        }
        self.innermost().value = value;
        Ok(())
    }

    fn yaml_line(&mut self, mut indent: usize, mut content: &'a str) -> Result<(), String> {
        let after = |mark: char| {
            let rest = content.strip_prefix(mark)?;
            (rest.is_empty() || rest.starts_with(' ')).then(|| rest.trim_ascii_start())
        };
        // What follows `-`, or the `:` after a long key, is read as a deeper line of its own.
        if let Some(rest) = after('-').or_else(|| after(':')) {
            if content.starts_with('-') {
                self.close(depth(indent, true));
                if self.innermost().value.is_empty() {
                    self.begin(depth(indent, true), "");
                }
            }
            (indent, content) = (indent + content.len() - rest.len(), rest);
            if content.is_empty() {
                return Ok(());
            }
        } else if let Some(key) = after('?') {
            self.begin(depth(indent, false), key.trim_matches(['"', '\'']));
            return Ok(());
        }
        self.close(depth(indent, false));
        let parent = self.open.last().map_or(0, |(_, index)| *index);
        let childless = parent + 1 == self.outline.items.len();
        match self.innermost().value {
            "|" | "|-" | "|+" | ">" | ">-" | ">+" => self.innermost().value = content,
            "" => match split_key(content) {
                Some((key, value)) => {
                    self.begin(depth(indent, false), key);
                    self.set_value(value)?;
                }
                None if childless && (self.open.len() > 1 || content.starts_with('{')) => {
                    self.set_value(content)?;
                }
                None => return Err(malformed(self.line)),
            },
            _ => {}
        }
        Ok(())
    }

    /// Brackets and quotes may run on over further lines.
    fn set_value(&mut self, value: &'a str) -> Result<(), String> {
        let text = self.outline.text;
        let at = self.start + text[self.start..self.next].trim_ascii_end().len() - value.len();
        let end = match value.as_bytes().first() {
            None | Some(b'#') => return Ok(()),
            Some(b'{' | b'[') => flow::read(self.outline, at, self.line)?.0,
            Some(b'"' | b'\'') => {
                let (inside, rest) = quoted(&text[at..]).ok_or_else(|| malformed(self.line))?;
                self.innermost().value = inside;
                text.len() - rest.len()
            }
            Some(_) => {
                let comment = value.find('#').and_then(|_| value.find(" #"));
                self.innermost().value = value[..comment.unwrap_or(value.len())].trim_ascii_end();
                return Ok(());
            }
        };
        while self.next < end {
            (self.next, self.line) = (line_end(text, self.next), self.line + 1);
        }
        Ok(())
    }
}

fn split_key(content: &str) -> Option<(&str, &str)> {
    let (key, value) = match content.as_bytes().first()? {
        b'{' | b'[' => return None,
        b'"' | b'\'' => {
            let (key, rest) = quoted(content)?;
            (key, rest.trim_ascii_start().strip_prefix(':')?)
        }
        _ => {
            let ends_key =
                |at: &usize| content.as_bytes().get(at + 1).is_none_or(u8::is_ascii_whitespace);
            let colon = content.match_indices(':').map(|(at, _)| at).find(ends_key)?;
            (content[..colon].trim_ascii_end(), &content[colon + 1..])
        }
    };
    Some((key, value.trim_ascii_start()))
}
