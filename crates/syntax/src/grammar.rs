//! The languages that can be outlined: more than rules can be written for.

use nightmend_core::paths;
use serde::{Deserialize, Serialize};
use tree_sitter::{Parser, Tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Grammar {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Java,
    Go,
    Rust,
    Ruby,
    Php,
    C,
    Cpp,
    CSharp,
    Kotlin,
    Swift,
    Scala,
    Bash,
}

/// Each grammar's name and file extensions, in the order of the variants.
const NAMES: [(Grammar, &str, &[&str]); 16] = [
    (Grammar::Python, "python", &["py", "pyi", "pyw"]),
    (Grammar::JavaScript, "javascript", &["js", "jsx", "mjs", "cjs"]),
    (Grammar::TypeScript, "typescript", &["ts", "mts", "cts"]),
    (Grammar::Tsx, "tsx", &["tsx"]),
    (Grammar::Java, "java", &["java"]),
    (Grammar::Go, "go", &["go"]),
    (Grammar::Rust, "rust", &["rs"]),
    (Grammar::Ruby, "ruby", &["rb", "rake", "ru"]),
    (Grammar::Php, "php", &["php", "phtml"]),
    (Grammar::C, "c", &["c", "h"]),
    (Grammar::Cpp, "cpp", &["cpp", "cc", "cxx", "hpp", "hh"]),
    (Grammar::CSharp, "csharp", &["cs"]),
    (Grammar::Kotlin, "kotlin", &["kt", "kts"]),
    (Grammar::Swift, "swift", &["swift"]),
    (Grammar::Scala, "scala", &["scala", "sc"]),
    (Grammar::Bash, "bash", &["sh", "bash"]),
];

impl Grammar {
    /// By extension, whatever its letter case.
    pub fn of_path(path: &str) -> Option<Self> {
        let (_, extension) = paths::file_name(path).rsplit_once('.')?;
        let has = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(extension));
        NAMES.iter().find(|(.., known)| has(known)).map(|(grammar, ..)| *grammar)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// One grammar for all those whose files can use each other's names.
    pub(crate) fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Kotlin | Self::Scala => Self::Java,
            Self::Cpp => Self::C,
            other => other,
        }
    }

    pub(crate) fn parse(self, source: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&self.language()).ok()?;
        parser.parse(source, None)
    }

    pub(crate) fn language(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
            Self::Swift => tree_sitter_swift::LANGUAGE,
            Self::Scala => tree_sitter_scala::LANGUAGE,
            Self::Bash => tree_sitter_bash::LANGUAGE,
        }
        .into()
    }
}
