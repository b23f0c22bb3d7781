//! Writes today's Poetry's changes into a lockfile of any age, in that file's own layout.

use nightmend_packages::pattern;
use nightmend_packages::toml_text::Blocks;

use crate::python::normalise;

const FILES_TABLE: &str = "[metadata.files]\n";

/// `original` with what Poetry changed between `before` and `after`.
pub(super) fn merge(original: &str, before: &str, after: &str) -> String {
    let [own, before, after] = [original, before, after].map(|text| Blocks::parse(text, normalise));
    let files_apart = own.tail.contains(FILES_TABLE);
    let mut merged = own.clone();
    let restyled = merged.merge(&before, &after, |name, block| {
        let block = if files_apart { file_list().replace_all(block, "") } else { block.into() };
        match category(&own, &after, name) {
            Some(category) => {
                block.replace("\noptional = ", &format!("\ncategory = \"{category}\"\noptional = "))
            }
            None => block.into_owned(),
        }
    });
    let content_hash = pattern!(r#"content-hash = "\w*""#);
    if let (Some(old), Some(new)) =
        (content_hash.find(&before.tail), content_hash.find(&after.tail))
        && old.as_str() != new.as_str()
    {
        merged.tail = content_hash.replace(&merged.tail, new.as_str()).into_owned();
    }
    if let Some((head, table)) = merged.tail.split_once(FILES_TABLE) {
        let lists: Vec<_> = pattern!(r#"(?ms)^("?)([^\s"=]+)"? = \[(?:\]|.*?^\])\n?"#)
            .captures_iter(table)
            .collect();
        let lists = merged.packages.iter().map(|(name, _)| {
            let old = lists.iter().find(|list| normalise(&list[2]) == *name);
            match (old, after.block(name)) {
                (Some(old), _) if !restyled.contains(name) => old[0].to_owned(),
                (_, block) => {
                    let lists = file_list().captures_iter(block.unwrap_or_default());
                    format!(
                        "{name} = [\n{}]\n",
                        lists.map(|list| list[1].to_owned()).collect::<String>()
                    )
                }
            }
        });
        merged.tail = format!("{head}{FILES_TABLE}{}", lists.collect::<String>());
    }
    merged.render()
}

fn file_list() -> &'static regex::Regex {
    pattern!(r"(?ms)^files = \[\n(.*?)^\]\n")
}

/// For files from before Poetry 1.5. A new package is `dev` only if all that need it are.
fn category(own: &Blocks, after: &Blocks, name: &str) -> Option<&'static str> {
    own.packages.first().filter(|(_, block)| block.contains("\ncategory = "))?;
    let is_dev = |name: &str| own.block(name).map(|block| block.contains("\ncategory = \"dev\""));
    let needs_it = |block: &str| {
        block.lines().any(|line| {
            line.split_once(" = ").is_some_and(|(key, _)| normalise(key.trim_matches('"')) == name)
        })
    };
    let mut dependents = after.packages.iter().filter(|(_, block)| needs_it(block)).peekable();
    let dev = is_dev(name).unwrap_or_else(|| {
        dependents.peek().is_some() && dependents.all(|(name, _)| is_dev(name) == Some(true))
    });
    Some(if dev { "dev" } else { "main" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modern(hash: &str, packages: &[(&str, &str, &str)]) -> String {
        let blocks = packages.iter().map(|(name, version, rest)| {
            format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\noptional = false\nfiles = [\n    {{file = \"{name}-{version}\"}},\n]\n\n{rest}")
        });
        format!(
            "# generated\n\n{}[metadata]\nlock-version = \"2.0\"\ncontent-hash = \"{hash}\"\n",
            blocks.collect::<String>()
        )
    }

    fn old(hash: &str, packages: &[(&str, &str, &str)]) -> String {
        let blocks = packages.iter().map(|(name, version, rest)| {
            format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\ncategory = \"dev\"\noptional = false\n\n{rest}")
        });
        let files = packages.iter().map(|(name, version, _)| {
            format!("{name} = [\n    {{file = \"{name}-{version}\"}},\n]\n")
        });
        let (blocks, files) = (blocks.collect::<String>(), files.collect::<String>());
        format!(
            "{blocks}[metadata]\nlock-version = \"1.1\"\ncontent-hash = \"{hash}\"\n\n[metadata.files]\n{files}"
        )
    }

    #[test]
    fn a_version_one_file_stays_one() {
        let before = [("a", "1", ""), ("c", "1", "")];
        let after =
            [("a", "2", "[package.dependencies]\nb = \"*\"\n\n"), ("b", "1", ""), ("c", "1", "")];
        assert_eq!(
            merge(&old("h1", &before), &modern("h1", &before), &modern("h2", &after)),
            old("h2", &after)
        );
    }
}
