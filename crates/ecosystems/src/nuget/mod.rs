//! .NET: NuGet and `dotnet`.

mod declared;
mod lock;
mod order;
mod reader;
mod runtime;
mod scope;

use nightmend_packages::{Version, ends_with};

pub(crate) struct NuGet;

fn version(text: &str) -> Option<Version> {
    Version::parse_ranked(text, order::parse)
}

fn is_solution(path: &str) -> bool {
    ends_with(path, ".sln") || ends_with(path, ".slnx")
}
