//! How its projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, TestCommand};

use super::Maven;

impl Conventions for Maven {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^(mvn|\S*mvnw|\S*gradlew?)\b.*\b(test|verify|check)\b")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }
}
