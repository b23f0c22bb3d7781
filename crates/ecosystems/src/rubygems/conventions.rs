//! How its projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};

use super::RubyGems;

impl Conventions for RubyGems {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^(bundle|rake)\b.*\b(test|verify|check|rspec)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}
