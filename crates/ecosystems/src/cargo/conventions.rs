//! How Rust projects say what their tests need.

use nightmend_packages::pattern;
use nightmend_testenv::plan::{Conventions, Repo, RuntimeNames, TestCommand};

use super::Cargo;

impl Conventions for Cargo {
    fn test_command(&self, _: &Repo<'_>, command: &str) -> Option<TestCommand> {
        pattern!(r"^cargo( \S+)* (test|nextest|llvm-cov|tarpaulin)( |$)")
            .is_match(command)
            .then_some(TestCommand::Usual)
    }

    fn reserves(&self, variable: &str) -> bool {
        pattern!(r"^((CARGO|RUSTUP)_\w*|RUST(DOC)?FLAGS)$").is_match(variable)
    }

    fn runtime_names(&self) -> &'static RuntimeNames {
        &RuntimeNames { files: &["rust-toolchain.toml", "rust-toolchain"], ..RuntimeNames::NONE }
    }

    fn runtime_in(&self, text: &str) -> Option<String> {
        Some(pattern!(r#"(?m)(?:\A|^channel = ")(1\.\d+)"#).captures(text)?[1].to_owned())
    }

    fn runtime_range(&self, repo: &Repo<'_>) -> Option<String> {
        let manifest = repo.text(&repo.project.path("Cargo.toml"));
        Some(format!(
            ">={}",
            &pattern!(r#"(?m)^rust-version *= *"([\d.]+)""#).captures(&manifest)?[1]
        ))
    }
}
