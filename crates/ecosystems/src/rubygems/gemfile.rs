//! The gems and groups of a `Gemfile`, as far as they show without running it.

use std::collections::BTreeMap;

use nightmend_packages::is_development_group;

/// Each gem, and whether it is only ever named in development groups.
pub(crate) fn gems(text: &str) -> BTreeMap<&str, bool> {
    let mut gems = BTreeMap::new();
    // For each open block, whether its groups are all for development; `None` outside any group.
    let mut blocks: Vec<Option<bool>> = Vec::new();
    for line in text.lines().map(|line| line.split('#').next().unwrap_or(line).trim()) {
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(line.len());
        let (keyword, rest) = line.split_at(end);
        let around = blocks.last().copied().flatten();
        let within = |groups| Some(around.unwrap_or(true) && all_development(groups));
        match keyword {
            "gem" => {
                let Some(name) = rest.split(['"', '\'']).nth(1) else { continue };
                let dev = group_option(rest).map_or(around, within).unwrap_or(false);
                *gems.entry(name).or_insert(dev) &= dev;
            }
            "end" => _ = blocks.pop(),
            "group" if opens_block(line) => {
                blocks.push(within(rest.split("optional").next().unwrap_or(rest)))
            }
            _ if line.ends_with(" end") => {}
            "if" | "unless" | "case" | "begin" | "def" | "while" => blocks.push(around),
            _ if opens_block(line) => blocks.push(around),
            _ => {}
        }
    }
    gems
}

fn opens_block(line: &str) -> bool {
    line.ends_with(" do") || line.contains(" do |")
}

/// The value of `group: :a`, `groups: %i[a b]` or `:group => [:a]`.
fn group_option(arguments: &str) -> Option<&str> {
    let keys = ["group:", "groups:", ":group ", ":groups ", ":group=", ":groups="];
    let value = keys.iter().find_map(|key| arguments.split_once(key))?.1;
    let value = value.trim_start_matches([' ', '=', '>']);
    let is_list = value.starts_with(['[', '%']);
    value
        .trim_start_matches("%i")
        .trim_start_matches("%w")
        .split(if is_list { ']' } else { ',' })
        .next()
}

fn all_development(groups: &str) -> bool {
    let words = groups.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut names = words.filter(|word| !["", "do"].contains(word)).peekable();
    names.peek().is_some() && names.all(is_development_group)
}
