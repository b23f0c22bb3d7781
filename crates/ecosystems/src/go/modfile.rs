//! The directives of a `go.mod`.

use nightmend_core::text::one_line;

/// Versions are kept without their `v`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Module<'a> {
    pub path: &'a str,
    /// Empty in a replacement of every version, and for a folder.
    pub version: &'a str,
}

pub(super) struct Requirement<'a> {
    pub module: Module<'a>,
    pub indirect: bool,
    pub line: u32,
}

pub(super) struct Replacement<'a> {
    pub old: Module<'a>,
    pub new: Module<'a>,
    pub line: u32,
}

#[derive(Default)]
pub(super) struct ModFile<'a> {
    pub name: Option<&'a str>,
    /// Each with its line.
    pub go: Option<(&'a str, u32)>,
    pub toolchain: Option<(&'a str, u32)>,
    pub requirements: Vec<Requirement<'a>>,
    pub replacements: Vec<Replacement<'a>>,
    pub excluded: Vec<Module<'a>>,
    /// The lowest and highest version of each span.
    pub retracted: Vec<(&'a str, &'a str)>,
}

impl<'a> ModFile<'a> {
    /// The error reads on from the file's name.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut file = Self::default();
        let mut block = None;
        for (line, content) in (1..).zip(text.lines()) {
            let malformed =
                || format!("is cut off or malformed at line {line} (`{}`)", one_line(content, 60));
            let (words, comment) = words(content).ok_or_else(malformed)?;
            let (verb, arguments) = match (block, &words[..]) {
                (_, []) | (None, [_, "(", ")"]) => continue,
                (Some(_), [")"]) => {
                    block = None;
                    continue;
                }
                (None, [verb, "("]) => {
                    block = Some((*verb, line));
                    continue;
                }
                (Some((verb, _)), arguments) => (verb, arguments),
                (None, [verb, arguments @ ..]) => (*verb, arguments),
            };
            file.add(verb, arguments, comment, line).ok_or_else(malformed)?;
        }
        match block {
            Some((verb, line)) => Err(format!(
                "is cut off: the `{}` block at line {line} never closes",
                one_line(verb, 20)
            )),
            None => Ok(file),
        }
    }

    fn add(&mut self, verb: &str, arguments: &[&'a str], comment: &str, line: u32) -> Option<()> {
        match (verb, arguments) {
            ("module", [name]) => self.name = Some(name),
            ("go", [version]) if is_release(version) => self.go = Some((version, line)),
            ("toolchain", [name]) => {
                let release =
                    name.strip_prefix("go").and_then(|rest| rest.split(['-', '+']).next());
                self.toolchain =
                    release.filter(|release| is_release(release)).map(|release| (release, line));
            }
            ("require", [_, _]) => {
                let indirect =
                    comment.split(';').next().is_some_and(|note| note.trim() == "indirect");
                self.requirements.push(Requirement { module: module(arguments)?, indirect, line });
            }
            ("exclude", [_, _]) => self.excluded.push(module(arguments)?),
            ("replace", _) => {
                let arrow = arguments.iter().position(|word| *word == "=>")?;
                let (old, new) = (module(&arguments[..arrow])?, module(&arguments[arrow + 1..])?);
                let is_folder =
                    new.path.starts_with(['.', '/', '\\']) || new.path.get(1..2) == Some(":");
                (is_folder == new.version.is_empty()).then_some(())?;
                self.replacements.push(Replacement { old, new, line });
            }
            ("retract", [only]) => self.retracted.push((bare(only), bare(only))),
            ("retract", ["[", low, ",", high, "]"]) => self.retracted.push((bare(low), bare(high))),
            ("godebug" | "tool" | "ignore", [_]) => {}
            _ => return None,
        }
        Some(())
    }

    /// Before Go 1.17, the file leaves out the modules that others already require.
    pub fn lists_every_module(&self) -> bool {
        let mut numbers =
            self.go.map_or("", |(version, _)| version).split(|c: char| !c.is_ascii_digit());
        let mut next = || numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0u32);
        (next(), next()) >= (1, 17)
    }
}

fn is_release(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('.') && !text.ends_with('.')
}

pub(super) fn bare(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

/// A branch or commit may stand for a version until Go next rewrites the file; that keeps its name.
fn module<'a>(words: &[&'a str]) -> Option<Module<'a>> {
    match *words {
        [path] => Some(Module { path, version: "" }),
        [path, version]
            if version != "v" && !version.is_empty() && !version.ends_with(['.', '-']) =>
        {
            let number = version
                .strip_prefix('v')
                .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            Some(Module { path, version: number.unwrap_or(version) })
        }
        _ => None,
    }
}

/// A line's words and its comment; `None` if a quote is left open.
fn words(line: &str) -> Option<(Vec<&str>, &str)> {
    const MARKS: [char; 5] = ['(', ')', '[', ']', ','];
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let (word, after) = match first {
            '"' | '`' => rest[1..].split_once(first)?,
            _ if MARKS.contains(&first) => rest.split_at(1),
            _ => {
                let word = rest.split(|c: char| c.is_whitespace() || MARKS.contains(&c)).next()?;
                rest.split_at(word.find("//").unwrap_or(word.len()))
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some((words, rest.trim_start_matches('/')))
}
