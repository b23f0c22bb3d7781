//! The languages that code rules can be written for.

use std::borrow::Cow;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{Pattern, PatternError};
use nightmend_core::paths;
use serde::{Deserialize, Serialize};
use tree_sitter::{Parser, Tree};

use crate::Grammar;

/// Stands for `$` in the patterns of languages whose names cannot begin with one.
/// It is ast-grep's own choice, so that its rules mean the same here.
const SIGIL: char = 'µ';

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    Ruby,
    Php,
    CSharp,
}

/// In the order of the variants. A rule may call a language by its name or by a file extension.
const NAMES: [(Language, Grammar, &str, &[&str]); 9] = [
    (Language::Python, Grammar::Python, "python", &["py", "pyw"]),
    (Language::JavaScript, Grammar::JavaScript, "javascript", &["js", "jsx", "mjs", "cjs"]),
    (Language::TypeScript, Grammar::TypeScript, "typescript", &["ts", "mts", "cts"]),
    (Language::Tsx, Grammar::Tsx, "tsx", &["tsx"]),
    (Language::Go, Grammar::Go, "golang", &["go"]),
    (Language::Java, Grammar::Java, "java", &["java"]),
    (Language::Ruby, Grammar::Ruby, "ruby", &["rb", "rake", "ru"]),
    (Language::Php, Grammar::Php, "php", &["php", "phtml"]),
    (Language::CSharp, Grammar::CSharp, "csharp", &["cs"]),
];

impl Language {
    /// By extension or, with none, by the interpreter that the first line names.
    pub fn of_file(path: &str, content: &[u8]) -> Option<Self> {
        if let Some((_, extension)) = paths::file_name(path).rsplit_once('.') {
            return Self::with_extension(extension);
        }
        let line = content.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
        let line = String::from_utf8_lossy(&line[..line.len().min(100)]);
        let programs = [
            ("python", Self::Python),
            ("node", Self::JavaScript),
            ("ruby", Self::Ruby),
            ("php", Self::Php),
        ];
        programs.into_iter().find(|(program, _)| line.contains(program)).map(|(_, found)| found)
    }

    fn with_extension(extension: &str) -> Option<Self> {
        let has = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(extension));
        NAMES.iter().find(|(.., known)| has(known)).map(|(language, ..)| *language)
    }

    /// The languages of the files that a rule for this one applies to.
    pub fn and_dialects(self) -> impl Iterator<Item = Self> {
        let dialects: &[Self] = match self {
            Self::JavaScript => &[Self::TypeScript, Self::Tsx],
            Self::TypeScript => &[Self::Tsx],
            _ => &[],
        };
        [self].into_iter().chain(dialects.iter().copied())
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }

    /// With the `edited` tree of an earlier text, only what differs is parsed.
    pub(crate) fn parse(self, code: &str, edited: Option<&Tree>) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&self.get_ts_language()).ok()?;
        parser.parse(code, edited)
    }

    /// A file as its grammar wants it, line for line.
    pub(crate) fn code_of(self, source: &str) -> Cow<'_, str> {
        if self == Self::Php { php_without_html(source).into() } else { source.into() }
    }
}

/// Patterns have no opening tag, so files are parsed by the grammar that expects none.
fn php_without_html(source: &str) -> String {
    // What follows this in an archive is data.
    let (mut code, mut rest) =
        (String::new(), source.split("__HALT_COMPILER();").next().unwrap_or(source));
    while let Some((html, after)) = rest.split_once("<?") {
        code.extend(html.matches('\n'));
        let after = match after.strip_prefix('=') {
            Some(echoed) => {
                code.push_str("echo ");
                echoed
            }
            None if after.get(..3).is_some_and(|tag| tag.eq_ignore_ascii_case("php")) => {
                &after[3..]
            }
            None => after,
        };
        let end = closing_tag(after);
        code.extend([&after[..end.unwrap_or(after.len())], ";"]);
        rest = end.map_or("", |end| &after[end + 2..]);
    }
    code
}

/// The first `?>` outside a string or a block comment.
fn closing_tag(code: &str) -> Option<usize> {
    let mut at = 0;
    let skip_to = |from: usize, end: &str| Some(from + code.get(from..)?.find(end)? + end.len());
    loop {
        at = match &code.as_bytes()[at..] {
            [] => return None,
            [b'?', b'>', ..] => return Some(at),
            [b'/', b'*', ..] => skip_to(at + 2, "*/")?,
            [b'/', b'/', ..] | [b'#', ..] => {
                let line = code[at..].split('\n').next().unwrap_or_default();
                at + line.find("?>").unwrap_or(line.len())
            }
            [b'<', b'<', b'<', ..] => {
                let opening = code[at + 3..].split('\n').next().unwrap_or_default();
                skip_to(at + 3 + opening.len(), opening.trim().trim_matches(['"', '\'']))?
            }
            [quote @ (b'"' | b'\''), inside @ ..] => {
                let mut escaped = false;
                let closes = |byte: &u8| {
                    let closes = byte == quote && !escaped;
                    escaped = *byte == b'\\' && !escaped;
                    closes
                };
                at + inside.iter().position(closes)? + 2
            }
            _ => at + 1,
        };
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let named = NAMES.iter().find(|(_, _, known, _)| known.eq_ignore_ascii_case(&name));
        named.map(|(language, ..)| *language).or_else(|| Self::with_extension(&name)).ok_or_else(|| {
            format!("`{name}` is not one of: python, javascript, typescript, tsx, go, java, ruby, php, csharp")
        })
    }
}

impl From<Language> for String {
    fn from(language: Language) -> Self {
        NAMES[language as usize].2.to_owned()
    }
}

impl ast_grep_core::Language for Language {
    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        if self.expando_char() == '$' {
            return pattern.into();
        }
        let (mut marked, mut rest) = (String::new(), pattern);
        while let Some(start) = rest.find('$') {
            let name = rest[start..].trim_start_matches('$');
            let dollars = rest.len() - start - name.len();
            let is_variable =
                dollars == 3 || name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_');
            marked.push_str(&rest[..start]);
            marked.extend(std::iter::repeat_n(if is_variable { SIGIL } else { '$' }, dollars));
            rest = name;
        }
        (marked + rest).into()
    }

    fn expando_char(&self) -> char {
        if self.is_script() || *self == Self::Java { '$' } else { SIGIL }
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language().field_id_for_name(field).map(u16::from)
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, *self))
    }
}

impl LanguageExt for Language {
    fn get_ts_language(&self) -> tree_sitter::Language {
        match self {
            Self::Php => tree_sitter_php::LANGUAGE_PHP_ONLY.into(),
            _ => NAMES[*self as usize].1.language(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_around_php_is_dropped_and_lines_are_kept() {
        let page = "<h1>It's</h1>\n<?PHP $a = '?>'; // it's ?>\n<p><?= $a ?></p>";
        assert_eq!(php_without_html(page), "\n $a = '?>'; // it's ;\necho  $a ;");
    }

    #[test]
    fn a_file_is_known_by_extension_or_interpreter() {
        assert_eq!(Language::of_file("a/B.PY", b""), Some(Language::Python));
        assert_eq!(
            Language::of_file("bin/x", b"#!/usr/bin/env node\n"),
            Some(Language::JavaScript)
        );
        assert_eq!(Language::of_file("x.md", b"#!/usr/bin/python"), None);
    }
}
