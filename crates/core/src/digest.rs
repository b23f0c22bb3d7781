//! Content hashes and derived keys.

use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A hash of several parts in which no two different lists collide by concatenation.
pub fn key<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The first 80 bits of [`key`], for ids that people read.
pub fn short_key<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    key(parts)[..20].to_owned()
}

pub fn stamp(bytes: impl AsRef<[u8]>) -> [u8; 16] {
    let hash = Sha256::digest(bytes);
    std::array::from_fn(|index| hash[index])
}
