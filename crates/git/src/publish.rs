//! Making a commit of an approved tree, and moving a branch only if it is still ours.

use std::cell::RefCell;
use std::io::Write;
use std::process::{Command, Stdio};

use git2::{Oid, PushOptions, RemoteRedirect, Signature, Time};
use nightmend_config::{Git, SigningFormat};
use nightmend_core::text::one_line;
use nightmend_core::time::Millis;
use nightmend_core::{Fault, TreeId};

use crate::tree::find_tree;
use crate::{GitError, Mirror, Result, credentials, fetch};

pub struct NewCommit {
    pub parent: String,
    pub tree: TreeId,
    pub name: String,
    pub email: String,
    pub at: Millis,
    pub message: String,
    /// A key file for SSH, or a key's id for OpenPGP.
    pub signing_key: Option<(SigningFormat, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pushed {
    Done,
    /// The branch is at somebody else's commit, and was left there.
    NotOurs,
}

impl Mirror {
    pub fn commit(&self, new: &NewCommit) -> Result<String> {
        let repository = self.repository()?;
        let author = Signature::new(&new.name, &new.email, &Time::new(new.at / 1000, 0))?;
        let (tree, parent) =
            (find_tree(&repository, &new.tree)?, repository.find_commit(new.parent.parse()?)?);
        let content =
            repository.commit_create_buffer(&author, &author, &new.message, &tree, &[&parent])?;
        let id = match &new.signing_key {
            Some((format, key)) => repository.commit_signed(
                &String::from_utf8_lossy(&content),
                sign(*format, key, &content)?.trim_end(),
                None,
            )?,
            None => repository.odb()?.write(git2::ObjectType::Commit, &content)?,
        };
        Ok(id.to_string())
    }

    /// Moves a branch to `commit`, or deletes it for `None`, if it is absent or at one of `ours`.
    /// The server refuses if it has moved since it said where it was.
    pub fn push(
        &self,
        url: &str,
        git: &Git,
        branch: &str,
        commit: Option<&str>,
        ours: &[String],
    ) -> Result<Pushed> {
        let (repository, outcome) = (self.repository()?, RefCell::new(None));
        let remarks = RefCell::new(Vec::new());
        let mut callbacks = credentials::callbacks(url, git)?;
        callbacks.push_negotiation(|updates| {
            let is_ours = |at: Oid| at.is_zero() || ours.contains(&at.to_string());
            let settled = if !updates.iter().all(|update| is_ours(update.src())) {
                Pushed::NotOurs
            } else if updates.iter().all(|update| update.src() == update.dst()) {
                Pushed::Done
            } else {
                return Ok(());
            };
            outcome.replace(Some(Ok(settled)));
            Err(git2::Error::from_str("nothing to push"))
        });
        callbacks.sideband_progress(|text| {
            remarks.borrow_mut().extend(text.iter().take(1_000));
            true
        });
        // A refusal by the server is no error to libgit2.
        callbacks.push_update_reference(|_, refusal| {
            outcome.replace(Some(refusal.map_or(Ok(Pushed::Done), |cause| Err(cause.to_owned()))));
            Ok(())
        });
        let mut options = PushOptions::new();
        options
            .remote_callbacks(callbacks)
            .proxy_options(fetch::proxy())
            .follow_redirects(RemoteRedirect::None);
        let refspec = commit.map_or(format!(":refs/heads/{branch}"), |commit| {
            format!("+{commit}:refs/heads/{branch}")
        });
        let pushed = repository.remote_anonymous(url)?.push(&[refspec], Some(&mut options));
        match (outcome.take(), pushed) {
            (Some(Ok(pushed)), _) => Ok(pushed),
            (Some(Err(cause)), _) => {
                let cause =
                    one_line(&format!("{cause} {}", String::from_utf8_lossy(&remarks.take())), 300);
                Err(GitError::PushRefused { branch: branch.to_owned(), cause })
            }
            (None, Err(error)) => Err(fetch::explain(url, &error)),
            (None, Ok(())) => {
                Err(Fault::new("the server did not say whether it took the push").into())
            }
        }
    }
}

/// By the programs that git itself uses, so that agents and hardware keys work as they do there.
fn sign(format: SigningFormat, key: &str, content: &[u8]) -> Result<String> {
    let (program, arguments) = match format {
        SigningFormat::Ssh => ("ssh-keygen", ["-Y", "sign", "-n", "git", "-f", key]),
        SigningFormat::OpenPgp => {
            ("gpg", ["--batch", "--yes", "--armor", "--detach-sign", "--local-user", key])
        }
    };
    let run = || {
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // If it has already ended, its own complaint says more than a broken pipe would.
        let _ = child.stdin.take().map(|mut input| input.write_all(content));
        child.wait_with_output()
    };
    match run() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => {
            Err(GitError::Signing(one_line(&String::from_utf8_lossy(&output.stderr), 200)))
        }
        Err(error) => Err(GitError::Signing(format!("{program}: {error}"))),
    }
}
