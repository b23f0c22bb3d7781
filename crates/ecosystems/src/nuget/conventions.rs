//! How its projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};

use super::NuGet;

impl Conventions for NuGet {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^dotnet\b.*\btest\b").is_match(command).then_some(TestCommand::Usual)
    }
}
