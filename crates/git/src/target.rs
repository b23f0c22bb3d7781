//! What a TARGET argument means.

use std::path::Path;

use nightmend_core::target::{Target, TargetKind};

use crate::{GitError, Result};

pub fn parse_target(given: &str) -> Result<Target> {
    let path = Path::new(given);
    if !path.exists() && looks_like_url(given) {
        if url::Url::parse(given).is_ok_and(|url| url.password().is_some()) {
            return Err(GitError::PasswordInUrl);
        }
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

/// `scheme://…`, or git's short SSH form `user@host:path`.
fn looks_like_url(given: &str) -> bool {
    given.contains("://")
        || given
            .split_once(':')
            .is_some_and(|(host, _)| !host.contains('/') && host.contains(['@', '.']))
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
        assert!(matches!(parse_target("https://u:p@git.example/a"), Err(GitError::PasswordInUrl)));
    }
}
