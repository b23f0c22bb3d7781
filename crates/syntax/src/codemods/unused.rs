//! Removing the imports whose last use a fix took away.

use tree_sitter::Node;

use super::change::{Change, Edits};
use super::file::{File, syntax_errors};
use super::importing::import_item;
use crate::shapes::{parts, words};

pub(super) fn without_imports_left_unused(original: &File, mut fixed: String) -> String {
    if fixed == original.source || !(original.is_python() || original.language.is_script()) {
        return fixed;
    }
    let suspects = names_left_unused(original, &fixed).unwrap_or_default();
    // One at a time, as neighbours in a list share a comma.
    for name in suspects {
        let errors = |source: &str| syntax_errors(original.language, source);
        if let Some(tidied) = without_import(original, &fixed, name)
            && errors(&tidied) <= errors(&fixed)
        {
            fixed = tidied;
        }
    }
    fixed
}

fn names_left_unused<'t>(original: &File<'t>, fixed: &str) -> Option<Vec<&'t str>> {
    let tree = original.language.parse(fixed, None)?;
    let file = File::new(original.language, fixed, tree.root_node());
    let names = original.imports.aliases.iter().map(|(name, _)| *name);
    Some(names.filter(|name| !is_used(&file, name) && is_used(original, name)).collect())
}

fn is_used<'t>(file: &File<'t>, name: &'t str) -> bool {
    // As in `__all__`.
    let is_listed = |word: Node| file.is_python() && word.kind() == "string_content";
    file.mentions(name).iter().any(|mention| file.import_of(*mention).is_none())
        || words(file.root, file.source, name).any(is_listed)
}

fn without_import(original: &File, source: &str, name: &str) -> Option<String> {
    let tree = original.language.parse(source, None)?;
    let file = File::new(original.language, source, tree.root_node());
    let [bound] = file.mentions(name)[..] else { return None };
    let (statement, item) = (file.import_of(bound)?, import_item(bound)?);
    let list = item.parent()?;
    let modules = usize::from(list.kind() == "import_from_statement");
    let mut change = Change::default();
    if parts(list).len() > modules + 1 {
        change.remove_item(item, source).ok()?;
    } else {
        // A block must not be left empty, and a script's statement may bind other names too.
        let is_alone = file.is_python() || !file.text(statement).contains(',');
        let is_top = statement.parent() == Some(file.root);
        let mut lines = file.own_lines(statement).filter(|_| is_top && is_alone)?;
        let follows_gap = lines.start == 0 || source[..lines.start].ends_with("\n\n");
        lines.end += usize::from(follows_gap && source[lines.end..].starts_with('\n'));
        change.splice(lines, "");
    }
    Edits::default().with(&change.edits).ok()?.apply(source).ok()
}
