//! Makes the edit of one repository's verified fix in another. It only guesses: the gates judge.

mod template;

use std::collections::BTreeMap;

use nightmend_core::campaign::Recipe;
use nightmend_core::patch::{self, Block, FilePatch};
use nightmend_core::{Edits, Files, paths};
use nightmend_verify::{is_own_source, is_test_path};

use self::template::Template;

/// The lines of each file's findings.
pub type Flaws<'a> = BTreeMap<&'a str, Vec<u32>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    /// The very lines, at any indentation.
    Exact,
    /// The same edit, whatever the names and the rest of the line.
    Loose,
}

/// The different changes that the recipe could mean here, the most literal first.
pub fn replays(recipe: &Recipe, files: &dyn Files, flaws: &Flaws<'_>) -> Vec<Edits> {
    let mut sources = patch::files(&recipe.diff);
    sources.retain(|source| !recipe.upgraded.contains(&source.path));
    let mut all: Vec<Edits> = Vec::new();
    for whole in [Fit::Exact, Fit::Loose]
        .into_iter()
        .filter_map(|fit| replay(recipe, &sources, files, flaws, fit))
    {
        // Its tests may import what only the first repository has.
        let untested = whole.clone().into_iter().filter(|(path, _)| !is_test_path(path)).collect();
        for edits in [whole, untested] {
            all.extend(Some(edits).filter(|edits| !edits.is_empty() && !all.contains(edits)));
        }
    }
    all
}

fn replay(
    recipe: &Recipe,
    sources: &[FilePatch<'_>],
    files: &dyn Files,
    flaws: &Flaws<'_>,
    fit: Fit,
) -> Option<Edits> {
    let (mut texts, mut edits) = (BTreeMap::<&str, String>::new(), Edits::new());
    for source in sources {
        if source.is_deleted || !source.rest.is_empty() {
            return None;
        } else if source.is_new {
            let lines =
                source.blocks.iter().flat_map(|block| &block.new).map(|line| format!("{line}\n"));
            edits.extend(
                (!files.has(&source.path))
                    .then(|| (source.path.clone(), String::from_iter(lines).into_bytes())),
            );
            continue;
        }
        let fixed = Vec::from_iter(
            recipe.flaws.iter().filter(|(path, _)| *path == source.path).map(|(_, line)| *line),
        );
        let kind = |path: &str| paths::file_name(path).rsplit('.').next().map(str::to_owned);
        for path in files
            .listing()
            .keys()
            .filter(|path| kind(path) == kind(&source.path) && is_own_source(path))
        {
            let lines = flaws.get(path.as_str()).filter(|_| !fixed.is_empty());
            if lines.is_none() && !fixed.is_empty() {
                continue;
            }
            let text =
                texts.get(path.as_str()).cloned().unwrap_or_else(|| files.text_or_empty(path));
            let is_namesake = paths::file_name(path) == paths::file_name(&source.path);
            let target = Target { flaws: lines.map(Vec::as_slice), is_namesake, fit };
            texts.extend(
                target.edited(&text, &source.blocks, &fixed).map(|text| (path.as_str(), text)),
            );
        }
    }
    let is_new_only = sources.iter().all(|source| source.is_new);
    for (path, text) in &texts {
        edits.insert((*path).to_owned(), files.text(path).ok()?.encode_unix(text));
    }
    (is_new_only || !texts.is_empty()).then_some(edits)
}

struct Target<'a> {
    /// Only these lines are mended, if any are given.
    flaws: Option<&'a [u32]>,
    is_namesake: bool,
    fit: Fit,
}

impl Target<'_> {
    /// `fixed` are the lines of the findings in the file that `blocks` come from.
    fn edited(&self, text: &str, blocks: &[Block<'_>], fixed: &[u32]) -> Option<String> {
        let blocks = Vec::from_iter(blocks.iter().flat_map(Block::by_line));
        let is_main = |block: &&Block| {
            // A finding is placed at the start of a statement that may go on for some lines.
            let near = block.line.saturating_sub(3)..block.line + block.old.len() as u32;
            let is_flagged = fixed.is_empty() || fixed.iter().any(|line| near.contains(line));
            is_flagged && !block.old.is_empty() && !is_imports(&block.old)
        };
        let (main, companions): (Vec<&Block>, Vec<&Block>) = blocks.iter().partition(is_main);
        let templates = Vec::from_iter(main.iter().map(|block| Template::of(block, self.fit)));
        let mut edited = template::apply(&templates, text, self.flaws);
        if main.is_empty() && (self.flaws.is_some() || self.is_namesake) {
            edited = Some(text.to_owned());
        }
        companions.into_iter().try_fold(edited?, accompany).filter(|edited| edited != text)
    }
}

fn is_import(line: &str) -> bool {
    ["import ", "from ", "use ", "using ", "require ", "require_once ", "#include "]
        .iter()
        .any(|start| line.starts_with(start))
        || (line.contains("= require(") && patch::indentation(line).is_empty())
}

fn is_imports(lines: &[&str]) -> bool {
    lines.iter().any(|line| is_import(line))
        && lines.iter().all(|line| is_import(line) || line.trim().is_empty())
}

/// A change that came with the fix, such as an import or a helper.
fn accompany(text: String, block: &Block<'_>) -> Option<String> {
    let mut lines = Vec::from_iter(text.split('\n'));
    let [old, new] = [&block.old, &block.new]
        .map(|own| Vec::from_iter(own.iter().map(|line| line.trim_end_matches('\r'))));
    if is_imports(&[&old[..], &new].concat()) {
        let first = lines.iter().position(|line| is_import(line) && !line.contains("__future__"));
        let at = lines.iter().position(|line| is_import(line) && old.contains(line)).or(first);
        let at = at.unwrap_or(
            lines
                .iter()
                .take_while(|line| line.starts_with("#!") || line.contains("__future__"))
                .count(),
        );
        lines.splice(
            at..at,
            Vec::from_iter(
                new.iter().copied().filter(|line| is_import(line) && !lines.contains(line)),
            ),
        );
        let is_used = |import: &str| {
            let name = patch::tokens(import).into_iter().rfind(|token| patch::is_word(token));
            text.lines()
                .filter(|line| !is_import(line))
                .any(|line| name.is_some_and(|name| patch::tokens(line).contains(&name)))
        };
        lines.retain(|line| {
            !is_import(line) || !old.contains(line) || new.contains(line) || is_used(line)
        });
    } else if !old.is_empty() {
        return Some(
            template::apply(&[Template::of(block, Fit::Exact)], &text, None).unwrap_or(text),
        );
    } else if !text.contains(new.join("\n").trim()) {
        let only = |wanted: Option<&str>| {
            let wanted = wanted.map(str::trim_end).filter(|wanted| !wanted.is_empty())?;
            let mut places = (0..lines.len()).filter(|at| lines[*at].trim_end() == wanted);
            places.next().filter(|_| places.next().is_none())
        };
        let is_outermost = new
            .iter()
            .find(|line| !line.trim().is_empty())
            .is_some_and(|line| patch::indentation(line).is_empty());
        let after_imports = lines.iter().rposition(|line| is_import(line)).filter(|_| is_outermost);
        let at = only(block.above)
            .map(|at| at + 1)
            .or(only(block.below))
            .or(after_imports.map(|at| at + 1))?;
        lines.splice(at..at, new);
    }
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use nightmend_core::MemoryFiles;

    use super::*;

    /// `hunk` starts at line 1, and fixed a finding on line `flaw`. The file here has one on each line with a `#`.
    fn replayed(hunk: &str, flaw: u32, here: &str) -> Option<String> {
        let recipe = Recipe {
            model: String::new(),
            diff: format!(
                "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,9 +1,9 @@\n{hunk}"
            ),
            flaws: vec![("a.py".to_owned(), flaw)],
            upgraded: Vec::new(),
            tests: Vec::new(),
        };
        let lines = (1..)
            .zip(here.lines())
            .filter(|(_, line)| line.contains('#'))
            .map(|(number, _)| number);
        let files = MemoryFiles::new([("src/b.py", here), ("src/clean.py", here)]);
        let mut edits = replays(&recipe, &files, &[("src/b.py", lines.collect())].into()).pop()?;
        assert_eq!(edits.len(), 1);
        String::from_utf8(edits.remove("src/b.py")?).ok()
    }

    const JSON: &str = "-import pickle\n+import json\n def load(data):\n-    return pickle.loads(data)\n+    return json.loads(data)\n";

    #[test]
    fn the_edit_is_made_whatever_the_names_and_the_layout() {
        for (hunk, flaw, here, expected) in [
            (
                JSON,
                3,
                "import os\r\nimport pickle\r\n\r\nx = f(pickle.loads(a.b))  #\r\n",
                "import os\r\nimport json\r\n\r\nx = f(json.loads(a.b))  #\r\n",
            ),
            (
                JSON,
                3,
                "import pickle\npickle.loads(A)\npickle.loads(b)  #\n",
                "import json\nimport pickle\npickle.loads(A)\njson.loads(b)  #\n",
            ),
            (
                "-r = requests.get(url)\n+r = requests.get(url, timeout=5)\n",
                1,
                "return requests.get(base + f(1, 2)).text  #\n",
                "return requests.get(base + f(1, 2), timeout=5).text  #\n",
            ),
            (
                "-    run(command, shell=True)\n+    check(command)\n+    run(split(command))\n",
                1,
                "if x:\n\tif y:\n\t\tdone = run(line, shell=True)  #\n",
                "if x:\n\tif y:\n\t\tcheck(line)\n\t\tdone = run(split(line))  #\n",
            ),
        ] {
            assert_eq!(replayed(hunk, flaw, here).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_code_is_left_to_the_model() {
        for here in
            ["import pickle\npickle.load(f)  #\n", "import marshal\nmarshal.loads(data)  #\n", "#"]
        {
            assert_eq!(replayed(JSON, 3, here), None, "{here}");
        }
    }
}
