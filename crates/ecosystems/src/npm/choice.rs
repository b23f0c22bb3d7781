//! Which package manager a project gets.

use nightmend_core::paths;
use nightmend_testenv::TestEnv;

use super::client::Client;
use super::{pnpm, yarn};

/// `None` where npm does the work.
pub(super) fn client(env: &TestEnv<'_>) -> Option<Client> {
    match paths::file_name(env.project.lockfiles.first()?).to_ascii_lowercase().as_str() {
        yarn::LOCKFILE => Some(yarn::client(env)),
        pnpm::LOCKFILE => Some(pnpm::client(env)),
        _ => None,
    }
}

/// The one that runs the project's scripts.
pub(super) fn program(env: &TestEnv<'_>) -> &'static str {
    client(env).map_or("npm", Client::program)
}
