//! Gradle's `verification-metadata.xml`, which lists all that a build may download.

use nightmend_core::package::Ecosystem;
use roxmltree::Node;

use crate::lockfile::Entry;
use crate::read_only::ReadOnly;
use crate::reading::is_named;
use crate::xml;

pub(crate) const VERIFICATION: ReadOnly = ReadOnly {
    ecosystem: Ecosystem::Maven,
    recognises: |path| is_named(path, "verification-metadata.xml"),
    read: |input| xml::listed(input, "verification-metadata", "component", entry),
    by_hand: "use `gradle --write-verification-metadata sha256`",
};

fn entry(component: Node) -> Option<Entry> {
    Some(Entry {
        name: format!("{}:{}", component.attribute("group")?, component.attribute("name")?),
        version: component.attribute("version")?.to_owned(),
        ..Entry::default()
    })
}
