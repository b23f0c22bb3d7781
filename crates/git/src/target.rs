//! What a TARGET argument means.

use std::path::Path;

use nightmend_core::address::{self, looks_like_url};
use nightmend_core::{Target, TargetKind};

use crate::{GitError, Result};

pub fn parse_target(given: &str) -> Result<Target> {
    let path = Path::new(given);
    if !path.exists() && looks_like_url(given) {
        if holds_secret(given) {
            return Err(GitError::PasswordInUrl);
        }
        address::check(given)?;
        return Ok(Target { kind: TargetKind::Url, location: given.trim_end_matches('/').into() });
    }
    let absolute = path.canonicalize().map_err(|_| GitError::NoSuchTarget(given.to_owned()))?;
    if !absolute.is_dir() {
        return Err(GitError::NotAFolder(given.to_owned()));
    }
    let location = absolute.to_string_lossy().into_owned();
    // A bare repository has commits but no files on disk, so it is fetched like a remote.
    let bare = absolute.join("objects").is_dir()
        && git2::Repository::open(&absolute).is_ok_and(|repository| repository.is_bare());
    Ok(Target { kind: if bare { TargetKind::Url } else { TargetKind::Folder }, location })
}

/// A password, or a token in the place of an HTTP user's name. An address too odd to parse may
/// hide either.
fn holds_secret(given: &str) -> bool {
    const MIN_TOKEN_LEN: usize = 24;
    match url::Url::parse(given) {
        Ok(url) => {
            url.password().is_some()
                || (url.scheme().starts_with("http") && url.username().len() >= MIN_TOKEN_LEN)
        }
        Err(_) => given.contains("://") && given.contains('@'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_told_from_missing_paths() {
        for url in ["https://git.example/a/b.git", "git@git.example:a/b.git", "ssh://git@h/a"] {
            assert_eq!(parse_target(url).unwrap().kind, TargetKind::Url);
        }
        assert!(matches!(parse_target("no/such:folder"), Err(GitError::NoSuchTarget(_))));
        for user in ["u:p", "u:p/q", &"t".repeat(40)] {
            assert!(matches!(
                parse_target(&format!("https://{user}@git.example/a")),
                Err(GitError::PasswordInUrl)
            ));
        }
    }
}
