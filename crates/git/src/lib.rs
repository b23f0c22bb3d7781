//! Mirrors, folder snapshots, trees and patches. Every call blocks.

mod apply;
mod credentials;

mod fetch;
mod folder;
mod history;
mod mirror;
mod objects;
mod patch;
mod publish;
mod target;
mod tree;
mod worktree;

use nightmend_core::Fault;

pub use apply::DECODED_MARK;

pub use fetch::prepare;
pub use folder::Folder;
pub use history::History;
pub use mirror::Mirror;
pub use patch::Patch;
pub use publish::{NewCommit, Pushed};
pub use target::parse_target;
pub use tree::Tree;
pub use worktree::{FolderLock, blob_id, read_in_place, replace_files};

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error(
        "this evidence belongs to no repository; tie its host to one with `policy set hosts.HOST=URL`"
    )]
    NoCode,
    #[error("the repository has no branch `{0}`; change the policy's `default_branch`")]
    NoBranch(String),
    #[error("{0} does not exist; give a folder, a git checkout or a git URL")]
    NoSuchTarget(String),
    #[error("{0} is a file; give the folder that holds it")]
    NotAFolder(String),
    #[error("{0} is not in a git checkout, so it has no history to search; leave out --history")]
    NoHistory(String),
    #[error("{0} has no files to scan; check that it is the right repository and has a commit")]
    Empty(String),
    #[error(
        "the URL holds a password or token, which would be stored; use a git credential helper instead"
    )]
    PasswordInUrl,
    #[error(transparent)]
    BadUrl(#[from] nightmend_core::address::BadUrl),
    #[error("cannot reach {url}: {cause}; check the address and your network")]
    Unreachable { url: String, cause: String },
    #[error("{url} refused access: {cause}; check that `git ls-remote` works for it")]
    Denied { url: String, cause: String },
    #[error("the repository is past the limit of {limit}; raise `limits.{setting}` to scan it")]
    TooLarge { limit: String, setting: &'static str },
    #[error("the patch cannot be used: {0}; make it with `git diff` against the current files")]
    BadPatch(String),
    #[error("the push to {branch} was refused: {cause}; allow it there, or change `branch_prefix`")]
    PushRefused { branch: String, cause: String },
    #[error("the commit cannot be signed: {0}; check `publish.signing_key`")]
    Signing(String),
    #[error("{0} has changed meanwhile, so nothing was written")]
    Changed(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<git2::Error> for GitError {
    fn from(error: git2::Error) -> Self {
        // libgit2 keeps only the text of the system's error.
        Self::Fault(match error.message().contains("No space left") {
            true => Fault::disk_full(),
            false => Fault::new(format!("git: {}", error.message())),
        })
    }
}

pub type Result<T, E = GitError> = std::result::Result<T, E>;

fn io_fault(doing: &str, path: &std::path::Path) -> impl FnOnce(std::io::Error) -> GitError {
    let doing = format!("{doing} {}", path.display());
    move |error| Fault::io(doing, &error).into()
}
