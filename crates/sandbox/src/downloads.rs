//! The archives that any repository's install has fetched through this machine's proxy.
//! Only the worker writes them, and one is kept or served only if a lockfile names its digest.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{Response, StatusCode};
use nightmend_config::MB;
use nightmend_core::digest::key;
use nightmend_core::metrics::process::{CACHE_SIZE, count_lookup};
use openssl::hash::{Hasher, MessageDigest};
use reqwest::Body;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

use crate::usage::free_bytes;

/// The client hears nothing until all of one is here, and would not wait for more.
const MAX_BYTES: u64 = 100 * MB;
/// With less free than this, the disk is left to the jobs.
const MIN_FREE_BYTES: u64 = 20 * MAX_BYTES;
const ARCHIVES: [&str; 4] = [".tgz", ".whl", ".tar.gz", ".zip"];

#[derive(Debug, Clone)]
pub struct Downloads {
    pub folder: PathBuf,
    pub most_bytes: u64,
}

impl Downloads {
    /// Returns the bytes that are left. It blocks.
    pub fn trim(&self) -> u64 {
        let left = nightmend_cache::trim_files(&self.folder, self.most_bytes);
        CACHE_SIZE.set(["downloads"], left as f64);
        left
    }

    /// As an install with these checksums may use them; `None` if it cannot.
    pub fn for_lockfile<'c>(&self, checksums: impl Iterator<Item = &'c str>) -> Option<Locked> {
        let digests =
            BTreeSet::from_iter(checksums.flat_map(str::split_whitespace).filter_map(digest));
        (self.most_bytes > 0 && !digests.is_empty())
            .then(|| Locked { folder: self.folder.clone(), digests })
    }
}

/// As in `sha512-BASE64`, `sha256:HEX`, or a bare SHA-1.
fn digest(checksum: &str) -> Option<Vec<u8>> {
    match checksum.split_once(['-', ':']) {
        Some((kind, _)) if !kind.starts_with("sha") => None,
        Some((_, value)) if checksum.contains(':') => hex::decode(value).ok(),
        Some((_, value)) => base64::engine::general_purpose::STANDARD.decode(value).ok(),
        None => hex::decode(checksum).ok().filter(|bytes| bytes.len() == 20),
    }
}

/// The downloads, for one lockfile.
#[derive(Debug)]
pub struct Locked {
    folder: PathBuf,
    digests: BTreeSet<Vec<u8>>,
}

impl Locked {
    /// An address with a query may be signed, or name something that changes.
    pub(crate) fn may_hold(url: &Url) -> bool {
        url.query().is_none() && ARCHIVES.iter().any(|end| url.path().ends_with(end))
    }

    fn place(&self, url: &Url) -> PathBuf {
        let name = key([url.as_str()]);
        self.folder.join(&name[..2]).join(name)
    }

    /// It leaves the file at its start.
    fn names(&self, mut file: &File) -> io::Result<bool> {
        for kind in [MessageDigest::sha512(), MessageDigest::sha256(), MessageDigest::sha1()] {
            if self.digests.iter().any(|digest| digest.len() == kind.size()) {
                let mut hasher = Hasher::new(kind)?;
                file.rewind()?;
                io::copy(&mut file, &mut hasher)?;
                file.rewind()?;
                if self.digests.contains(&*hasher.finish()?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// It is checked each time, so a damaged one is only fetched again.
    pub(crate) async fn get(self: &Arc<Self>, url: &Url) -> Option<Response<Body>> {
        let (own, place) = (Arc::clone(self), self.place(url));
        let open = move || {
            let file = File::open(place).ok().filter(|file| own.names(file).unwrap_or(false))?;
            let _ = file.set_modified(SystemTime::now());
            answer(file).ok()
        };
        let found = tokio::task::spawn_blocking(open).await.ok().flatten();
        count_lookup("download", found.is_some());
        found
    }

    /// Passes on the registry's answer, and keeps it if it is what the lockfile names.
    /// `None` if it breaks off.
    pub(crate) async fn keep(
        self: &Arc<Self>,
        url: &Url,
        response: Response<Body>,
    ) -> Option<Response<Body>> {
        let length = response
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let is_plain = response.status() == StatusCode::OK
            && !response.headers().contains_key(CONTENT_ENCODING);
        let place = self.place(url);
        let begin = || {
            let folder = place.parent()?;
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
            (free_bytes(folder) > MIN_FREE_BYTES)
                .then(|| tempfile::NamedTempFile::new_in(folder).ok())?
        };
        let fits = is_plain && length.is_some_and(|length: u64| length <= MAX_BYTES);
        let Some(partial) = fits.then(begin).flatten() else { return Some(response) };
        let (mut body, mut writer) =
            (response.into_body(), tokio::fs::File::from_std(partial.reopen().ok()?));
        while let Some(frame) = body.frame().await {
            writer.write_all(&frame.ok()?.into_data().unwrap_or_default()).await.ok()?;
        }
        writer.flush().await.ok()?;
        let own = Arc::clone(self);
        let finish = move || {
            let file = partial.reopen()?;
            if own.names(partial.as_file())? {
                partial.persist(place)?;
            }
            answer(file)
        };
        tokio::task::spawn_blocking(finish).await.ok()?.ok()
    }
}

fn answer(file: File) -> io::Result<Response<Body>> {
    let head = Response::builder()
        .header(CONTENT_LENGTH, file.metadata()?.len())
        .header(CONTENT_TYPE, "application/octet-stream");
    let chunks =
        futures_util::stream::try_unfold(tokio::fs::File::from_std(file), |mut file| async {
            let mut chunk = Vec::with_capacity(1 << 18);
            let is_more = file.read_buf(&mut chunk).await? > 0;
            io::Result::Ok(is_more.then(|| (Frame::data(Bytes::from(chunk)), file)))
        });
    head.body(Body::wrap(StreamBody::new(chunks))).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_what_a_lockfile_names_is_kept_or_served_and_only_while_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let downloads = Downloads { folder: folder.path().to_owned(), most_bytes: MB };
        let locking = |content: &str| {
            let checksum = format!("sha256:{}", nightmend_core::digest::sha256(content));
            Arc::new(downloads.for_lockfile([checksum.as_str()].into_iter()).unwrap())
        };
        let (own, other, url) =
            (locking("good"), locking("else"), "http://registry.example/a.whl".parse().unwrap());
        let text = async |response: Response<Body>| {
            response.into_body().collect().await.unwrap().to_bytes()
        };
        let sent = |content: &'static str| {
            Response::builder().header(CONTENT_LENGTH, 4).body(content.into()).unwrap()
        };

        assert_eq!(text(own.keep(&url, sent("evil")).await.unwrap()).await, "evil");
        assert_eq!(downloads.trim(), 0);
        own.keep(&url, sent("good")).await.unwrap();
        assert_eq!(text(own.get(&url).await.unwrap()).await, "good");
        assert!(other.get(&url).await.is_none());
        fs::write(own.place(&url), "goof").unwrap();
        assert!(own.get(&url).await.is_none());
        assert_eq!(Downloads { most_bytes: 0, ..downloads }.trim(), 0);
    }

    #[test]
    fn checksums_are_read_in_each_lockfiles_spelling() {
        let (sha1, berry) = ("ab".repeat(20), format!("10c0/{}", "ab".repeat(64)));
        let lengths = ["sha512-q6s=", "sha256:abab", &sha1, &berry, "h1:q6s="]
            .map(|one| digest(one).map(|bytes| bytes.len()));
        assert_eq!(lengths, [Some(2), Some(2), Some(20), None, None]);
    }
}
