//! Takes pnpm's changes without what it renews in passing: notices, settings, a mirror's address.

use std::collections::HashMap;

use nightmend_packages::{Field, Notation, Outline, pattern};
use nightmend_testenv::{EnvError, Result};

use super::lock::format;
use crate::npm::relock::unreadable;

/// The fields of a package that an upgrade of another can change.
const RELATIONS: [&str; 5] =
    ["dependencies", "optionalDependencies", "transitivePeerDependencies", "dev", "optional"];

pub(super) fn restyle(own_text: &str, made_text: &str) -> Result<String> {
    let parse = |text| Outline::parse(text, Notation::Yaml).map_err(unreadable);
    let (own, made) = (parse(own_text)?, parse(made_text)?);
    let (own, made) = (own.root(), made.root());
    let [old, new] =
        [own, made].map(|document| document.text("lockfileVersion").unwrap_or_default());
    // Within version 5, each minor version names peers in a way of its own.
    if format(own) != format(made) || (format(own) == Some(5) && old != new) {
        return Err(EnvError::Blocked(format!(
            "pnpm would change the lockfile's format from {old} to {new}; renew it with pnpm 7 or later"
        )));
    }
    let mut text =
        own_text[..own.children().next().map_or(0, |first| first.span().start)].to_owned();
    for section in made.children() {
        match (section.key(), own.get(section.key())) {
            ("lockfileVersion" | "settings", kept) => text += kept.map_or("", Field::source),
            ("packages", Some(kept)) => text += &packages(kept, section),
            _ => text += section.source(),
        }
    }
    Ok(text)
}

fn packages(own: Field, made: Field) -> String {
    let known: HashMap<&str, Field> = own.children().map(|entry| (entry.key(), entry)).collect();
    let indent = |entry: Field| entry.source().len() - entry.source().trim_start().len();
    let relations = |entry: Field<'_, '_>| {
        RELATIONS.map(|key| entry.get(key).map(|field| field.source().trim().to_owned()))
    };
    let heading = made.children().next().map_or(made.span().end, |first| first.span().start)
        - made.span().start;
    let mut text = made.source()[..heading].to_owned();
    for entry in made.children() {
        let (new, old) = (entry.source(), known.get(entry.key()).copied());
        match old.filter(|old| indent(*old) == indent(entry) && relations(*old) == relations(entry))
        {
            Some(old) => text.extend([old.source().trim_end(), &new[new.trim_end().len()..]]),
            None if entry.get("version").is_some() => text += new,
            None => text += &without_strange_host(new, own.source()),
        }
    }
    text
}

/// Without an address, pnpm asks whichever registry it is set to use.
fn without_strange_host(entry: &str, own: &str) -> String {
    let address = pattern!(r#", tarball: ['"]?(https?://[^/]+/)[^,}]*"#);
    let kept = |found: &regex::Captures| {
        if own.contains(&found[1]) { found[0].to_owned() } else { String::new() }
    };
    address.replace(entry, kept).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_notices_settings_and_mirrors_are_left_behind() {
        let lock = |settings: &str, notice: &str, b: &str| {
            format!(
                "lockfileVersion: '6.0'\n\n{settings}packages:\n\n  /a@1.0.0:\n    resolution: {{integrity: a}}\n{notice}\n  /b@{b}}}\n"
            )
        };
        let own = lock("", "", "1.0.0:\n    resolution: {integrity: b");
        let made = lock(
            "settings:\n  autoInstallPeers: true\n\n",
            "    deprecated: old\n",
            "1.0.1:\n    resolution: {integrity: c, tarball: https://mirror.example/b.tgz",
        );
        assert_eq!(
            restyle(&own, &made).unwrap(),
            lock("", "", "1.0.1:\n    resolution: {integrity: c")
        );
        assert!(restyle(&own.replace("'6.0'", "5.3"), &made.replace("'6.0'", "5.4")).is_err());
    }
}
