//! Bringing a remote's default branch into a mirror.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use git2::{
    Direction, ErrorClass, ErrorCode, FetchOptions, Oid, ProxyOptions, RemoteRedirect, Repository,
};
use nightmend_config::{Git, Limits, MB};
use nightmend_core::text::one_line;

use crate::{GitError, Result, credentials};

const HEAD_REF: &str = "refs/nightmend/head";
const REDIRECTS: &str = "http.followRedirects";

/// Starts libgit2, which by default waits for ever. As it starts it parses every trusted
/// certificate, which takes longer than most scans; a process that stays `offline` is spared that.
///
/// # Safety
/// Writes libgit2's globals and the environment: call it before any other thread exists.
#[allow(unsafe_code)]
pub unsafe fn prepare(offline: bool) -> Result<()> {
    const TRUSTED: &str = "SSL_CERT_FILE";
    let trusted = std::env::var_os(TRUSTED);
    // SAFETY: the caller guarantees that there is no other thread.
    unsafe {
        if offline {
            std::env::set_var(TRUSTED, "/dev/null");
        }
        git2::opts::set_server_connect_timeout_in_milliseconds(20_000)?;
        git2::opts::set_server_timeout_in_milliseconds(120_000)?;
        // Advisories may still have to be downloaded.
        match trusted {
            Some(file) if offline => std::env::set_var(TRUSTED, file),
            None if offline => std::env::remove_var(TRUSTED),
            _ => {}
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Newest,
    Whole,
}

/// A remote, and the local repository that it is fetched into.
pub(crate) struct Fetch<'a> {
    pub repository: &'a Repository,
    pub url: &'a str,
    pub git: &'a Git,
    pub limits: &'a Limits,
}

impl Fetch<'_> {
    fn source_ref(&self) -> String {
        let branch = self.git.branch_of(self.url);
        branch.map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"))
    }

    pub fn advertised_head(&self) -> Result<Oid> {
        let Self { repository, url, git, .. } = *self;
        // Listing a remote takes this option only from the repository's configuration.
        let (mut config, redirects) =
            (repository.config()?, if stays_on_host(url, git) { "false" } else { "initial" });
        if config.get_string(REDIRECTS).ok().as_deref() != Some(redirects) {
            config.set_str(REDIRECTS, redirects)?;
        }
        let mut remote = repository.remote_anonymous(url).map_err(|error| explain(url, &error))?;
        let advertised = {
            let connection = remote
                .connect_auth(
                    Direction::Fetch,
                    Some(credentials::callbacks(url, git)?),
                    Some(proxy()),
                )
                .map_err(|error| explain(url, &error))?;
            // An empty remote has no list at all, and no default branch either.
            if connection.default_branch().is_err() {
                return Err(GitError::Empty(url.to_owned()));
            }
            let wanted = self.source_ref();
            connection.list()?.iter().find(|head| head.name() == wanted).map(|head| head.oid())
        };
        if let Some(branch) = git.branch_of(url).filter(|_| advertised.is_none()) {
            return Err(GitError::NoBranch(branch.to_owned()));
        }
        advertised.filter(|oid| !oid.is_zero()).ok_or_else(|| GitError::Empty(url.to_owned()))
    }

    /// Nothing is transferred if the mirror already has it.
    pub fn head(&self, advertised: Oid) -> Result<Oid> {
        if self.repository.refname_to_id(HEAD_REF).ok() != Some(advertised) {
            self.transfer(&[&format!("+{}:{HEAD_REF}", self.source_ref())], Depth::Newest)?;
        }
        Ok(self.repository.refname_to_id(HEAD_REF)?)
    }

    pub fn transfer(&self, refspecs: &[&str], depth: Depth) -> Result<()> {
        let Self { repository, url, git, limits } = *self;
        let deadline = Instant::now() + Duration::from_secs(limits.fetch_seconds);
        let breach = RefCell::new(None);
        let mut callbacks = credentials::callbacks(url, git)?;
        callbacks.transfer_progress(|progress| {
            if progress.received_bytes() as u64 > limits.repository_mb * MB {
                breach.replace(Some((format!("{} MB", limits.repository_mb), "repository_mb")));
            } else if Instant::now() > deadline {
                breach.replace(Some((
                    format!("{} s to fetch", limits.fetch_seconds),
                    "fetch_seconds",
                )));
            }
            breach.borrow().is_none()
        });
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks).proxy_options(proxy());
        if stays_on_host(url, git) {
            options.follow_redirects(RemoteRedirect::None);
        }
        options.download_tags(git2::AutotagOption::None).update_fetchhead(false);
        // libgit2's local transport cannot fetch shallowly.
        if depth == Depth::Newest && !(url.starts_with('/') || url.starts_with("file://")) {
            options.depth(1);
        }
        let fetched = repository.remote_anonymous(url)?.fetch(refspecs, Some(&mut options), None);
        match breach.take() {
            Some((limit, setting)) => Err(GitError::TooLarge { limit, setting }),
            None => fetched.map_err(|error| explain(url, &error)),
        }
    }
}

/// A configured host may not send a worker on to one that is not.
fn stays_on_host(url: &str, git: &Git) -> bool {
    git.host_of(url).is_some()
}

pub(crate) fn proxy() -> ProxyOptions<'static> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    proxy
}

pub(crate) fn explain(url: &str, error: &git2::Error) -> GitError {
    let (url, cause) = (url.to_owned(), one_line(error.message(), 200));
    // For HTTP, libgit2 gives the status only in the text.
    let refused = error.class() == ErrorClass::Http
        && ["401", "403", "404"].iter().any(|s| cause.ends_with(s));
    if refused || matches!(error.code(), ErrorCode::Auth | ErrorCode::Certificate) {
        GitError::Denied { url, cause }
    } else if cause.contains("No space left") {
        git2::Error::from_str(&cause).into()
    } else {
        GitError::Unreachable { url, cause }
    }
}
