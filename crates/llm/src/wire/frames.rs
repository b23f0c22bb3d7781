//! AWS's binary event stream: two lengths, a checksum, headers, a payload and another checksum.

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const MAX_FRAME_LEN: usize = 16 << 20;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("the reply's event stream is corrupt")]
pub struct Corrupt;

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    /// Only those that are strings.
    headers: Vec<(String, String)>,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value)
    }
}

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
}

impl Decoder {
    /// The frames that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Frame>, Corrupt> {
        self.pending.extend_from_slice(bytes);
        let (mut frames, mut rest) = (Vec::new(), self.pending.as_slice());
        while let Some(prelude) = rest.get(..PRELUDE) {
            let mut lengths = checked(prelude)?;
            let (total, headers) = (number(&mut lengths, 4)?, number(&mut lengths, 4)?);
            if !(PRELUDE + CHECKSUM..=MAX_FRAME_LEN).contains(&total) {
                return Err(Corrupt);
            }
            let Some(frame) = rest.split_off(..total) else { break };
            let mut inner = checked(frame)?.get(PRELUDE..).ok_or(Corrupt)?;
            let headers = string_headers(take(&mut inner, headers)?)?;
            frames.push(Frame { headers, payload: inner.to_vec() });
        }
        self.pending.drain(..self.pending.len() - rest.len());
        Ok(frames)
    }
}

/// Without the checksum that ends them.
fn checked(bytes: &[u8]) -> Result<&[u8], Corrupt> {
    let (covered, sum) = bytes.split_last_chunk::<CHECKSUM>().ok_or(Corrupt)?;
    (crc32fast::hash(covered) == u32::from_be_bytes(*sum)).then_some(covered).ok_or(Corrupt)
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8], Corrupt> {
    bytes.split_off(..length).ok_or(Corrupt)
}

fn number(bytes: &mut &[u8], width: usize) -> Result<usize, Corrupt> {
    Ok(take(bytes, width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

fn string_headers(mut bytes: &[u8]) -> Result<Vec<(String, String)>, Corrupt> {
    const STRING: usize = 7;
    let (mut headers, bytes) = (Vec::new(), &mut bytes);
    let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
    while !bytes.is_empty() {
        let length = number(bytes, 1)?;
        let (name, kind) = (take(bytes, length)?, number(bytes, 1)?);
        // Booleans; integers of each width; bytes and strings; times; UUIDs.
        let length = match kind {
            0 | 1 => 0,
            2..=5 => 1 << (kind - 2),
            6 | STRING => number(bytes, 2)?,
            8 => 8,
            9 => 16,
            _ => return Err(Corrupt),
        };
        let value = take(bytes, length)?;
        if kind == STRING {
            headers.push((lossy(name), lossy(value)));
        }
    }
    Ok(headers)
}
