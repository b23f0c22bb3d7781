//! Text that lies within a file as base64.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// No secret is shorter, with what tells it for one.
const MIN_CHARACTERS: usize = 16;
/// Tools wrap base64 at 60, 64 or 76 columns.
const MIN_WRAPPED_LINE: usize = 60;

pub(super) struct Decoded {
    pub bytes: Vec<u8>,
    /// Where each character of the encoded text is.
    places: Vec<usize>,
}

impl Decoded {
    /// The part of the file that stands for these of its bytes.
    pub fn source_of(&self, bytes: &Range<usize>) -> Range<usize> {
        let last = self.places.len() - 1;
        let place = |character: usize| self.places[character.min(last)];
        let end = (bytes.end * 4).div_ceil(3).max(1);
        place(bytes.start * 4 / 3)..place(end - 1) + 1
    }
}

fn is_text(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

pub(super) fn each_base64(content: &[u8], mut visit: impl FnMut(Decoded)) {
    let run_from =
        |at: usize| at..at + content[at..].iter().take_while(|byte| is_base64(byte)).count();
    let mut at = 0;
    while let Some(window) = content.get(at..at + MIN_CHARACTERS) {
        // Looking from the far end passes over most of a file unread.
        if let Some(other) = window.iter().rposition(|byte| !is_base64(byte)) {
            at += other + 1;
            continue;
        }
        let mut line = run_from(at);
        at = line.end + 1;
        let mut lines = vec![line.clone()];
        while line.len() >= MIN_WRAPPED_LINE && matches!(content.get(line.end), Some(b'\r' | b'\n'))
        {
            let gap =
                content[line.end..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            let next = run_from(line.end + gap);
            // Lines of one width are wrapped text, or else a list of values that decode in step.
            if line.len() % 4 != 0 || next.is_empty() || next.len() > line.len() {
                break;
            }
            (at, line) = (next.end + 1, next.clone());
            lines.push(next);
        }
        // A prefix such as `key_` or `\n` runs into it, so each way of grouping is tried.
        (0..4).filter_map(|skipped| base64(content, &lines, skipped)).for_each(&mut visit);
    }
}

/// `None` unless it is text, as hashes, images and long names are not.
fn base64(content: &[u8], lines: &[Range<usize>], skipped: usize) -> Option<Decoded> {
    let standard = |at: usize| match content[at] {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    let places = lines.iter().cloned().flatten().skip(skipped);
    let groups = (lines.iter().map(Range::len).sum::<usize>() - skipped) / 4;
    let is_text_at = |group: usize| {
        let (mut sample, mut bytes) = (places.clone().skip(group * 4).map(standard), [0; 9]);
        let sample: [u8; 12] = std::array::from_fn(|_| sample.next().unwrap_or(b'A'));
        STANDARD_NO_PAD.decode_slice(sample, &mut bytes).is_ok() && bytes.iter().all(is_text)
    };
    (is_text_at(0) || is_text_at((groups - 3).min(32))).then_some(())?;
    let places = Vec::from_iter(places);
    let mut text = Vec::from_iter(places.iter().copied().map(standard));
    text.resize(text.len().next_multiple_of(4), b'A');
    let mut bytes = STANDARD_NO_PAD.decode(text).ok()?;
    bytes.truncate(places.len() * 3 / 4);
    Some(Decoded { bytes, places })
}
