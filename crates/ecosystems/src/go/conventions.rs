//! How Go projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};

use super::Go;

impl Conventions for Go {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^go\b.*\btest\b").is_match(command).then_some(TestCommand::Usual)
    }

    fn reserves(&self, variable: &str) -> bool {
        ["GOFLAGS", "GOPROXY", "GOPATH", "GOTOOLCHAIN"].contains(&variable)
    }
}
