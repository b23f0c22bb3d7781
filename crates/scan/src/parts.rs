//! Reading a file of any size in parts that overlap.

use std::io::Read;

use nightmend_core::FileError;
use nightmend_core::digest::key;

const PART: u64 = 8 << 20;
/// Whatever is no longer than this lies whole in some part.
const OVERLAP: usize = 1 << 20;

pub(crate) struct Parts<'a> {
    source: Option<Box<dyn Read + 'a>>,
    part: Vec<u8>,
    lines_before: u32,
    /// Of all that has been read.
    pub hash: String,
    pub has_failed: bool,
}

impl<'a> Parts<'a> {
    pub fn of(opened: Result<Box<dyn Read + 'a>, FileError>) -> Self {
        let (has_failed, source) = (opened.is_err(), opened.ok());
        Self { source, part: Vec::new(), lines_before: 0, hash: String::new(), has_failed }
    }

    /// The next part, and how many lines end before it.
    pub fn advance(&mut self) -> Option<(&[u8], u32)> {
        let done = self.part.drain(..self.part.len().saturating_sub(OVERLAP));
        let lines = memchr::memchr_iter(b'\n', done.as_slice()).count();
        drop(done);
        self.lines_before = self.lines_before.saturating_add(lines as u32);
        let read = self.source.as_mut()?.take(PART).read_to_end(&mut self.part);
        self.has_failed |= read.is_err();
        read.ok().filter(|length| *length > 0)?;
        self.hash = key([self.hash.as_bytes(), &self.part]);
        Some((&self.part, self.lines_before))
    }
}
