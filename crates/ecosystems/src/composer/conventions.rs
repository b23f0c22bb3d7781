//! How its projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};

use super::Packagist;

impl Conventions for Packagist {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^composer\b.*\b(test|verify|check)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}
