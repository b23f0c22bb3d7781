//! Ruby: Bundler, with RSpec or Minitest.

mod declared;
mod gemfile;
mod lock;
mod order;
mod reader;
mod runtime;
mod scope;

use nightmend_packages::Version;

pub(crate) struct RubyGems;

fn version(text: &str) -> Option<Version> {
    Version::parse_ranked(text, order::parse)
}

const GEMFILES: [&str; 2] = ["Gemfile", "gems.rb"];
