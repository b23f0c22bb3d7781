//! What a conda environment has pip install. Its own packages are not read.

use nightmend_core::{Ecosystem, paths};
use nightmend_packages::{Entry, PartialFormat, Unlocked, pattern, unsupported};

use super::requirement::Requirement;

pub(super) const ENVIRONMENT: PartialFormat = PartialFormat {
    recognises: |path| {
        ["environment.yml", "environment.yaml", "conda-lock.yml"].contains(&paths::file_name(path))
    },
    read: |files, path| {
        let (unread, pins) =
            ((unsupported::FORMAT.read)(files, path)?, pip_pins(&files.text_or_empty(path)));
        Some(Unlocked { ecosystem: (!pins.is_empty()).then_some(Ecosystem::PyPi), pins, ..unread })
    },
};

fn pip_pins(text: &str) -> Vec<Entry> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines =
        (1..).zip(text.lines()).filter(|(_, line)| !pattern!(r"^\s*(#|$)").is_match(line));
    let Some((_, heading)) = lines.find(|(_, line)| line.trim() == "- pip:") else {
        return Vec::new();
    };
    let pins =
        lines.take_while(|(_, line)| indent(line) > indent(heading)).filter_map(|(line, item)| {
            let requirement =
                Requirement::parse(item.split(" #").next()?.trim_matches([' ', '-', '"', '\'']))?;
            let version = requirement.pin()?.0.to_owned();
            Some(Entry {
                name: requirement.name,
                version,
                line,
                direct: Some(true),
                ..Entry::default()
            })
        });
    pins.collect()
}
