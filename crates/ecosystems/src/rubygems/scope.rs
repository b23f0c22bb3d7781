//! What a patch may do to its files.

use nightmend_packages::judge::{BuildScript, Cheat, Guarded, other_lines};
use nightmend_packages::pattern;

use super::RubyGems;
use crate::support::Support;

impl Support for RubyGems {
    fn guarded(&self) -> &'static Guarded {
        &GUARDED
    }
}

const GUARDED: Guarded = Guarded {
    build_scripts: &[BuildScript {
        endings: &["/Gemfile", "/gems.rb", ".gemspec", ".gemfile"],
        settings,
        only_declares: true,
    }],
    configuration: ".rspec Rakefile .bundle/ *.rake .simplecov",
    linter_configuration: ".rubocop.yml",
    tests: "*_spec.rb *_test.rb",
    closed_to_models: &["Gemfile", ".gemspec"],
    cheats: &[(Cheat::SuppressionComment, r"rubocop:\s*(disable|todo)")],
    ..Guarded::NONE
};

fn settings(text: &str, _: &str) -> Option<Vec<String>> {
    let declaration = pattern!(
        r#"^(gem|\w+\.add_(runtime_|development_)?dependency)[ (]+["'][\w.-]+["'](, *\[?["'][\w.<>=~! ]+["']\]?)*(, *require: *false)?\)?$"#
    );
    other_lines(text, declaration)
}
