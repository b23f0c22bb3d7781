//! The code and malware rules in force: the built-in ones, and those in the operator's folders.

use std::path::{Path, PathBuf};

use nightmend_core::text::{Text, one_line};
use nightmend_syntax::{Matcher, Rule};
use rayon::prelude::*;

use crate::{code, malware};

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

const MAX_FILE_BYTES: u64 = 20 << 20;
const MAX_FOLDER_DEPTH: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("the rules in {} cannot be used: {cause}; fix that, or leave it out of --rules and `scan.rules`", path.display())]
pub struct BadRules {
    path: PathBuf,
    cause: String,
}

#[derive(Default)]
pub struct RuleSet {
    pub code: Vec<Rule>,
    /// Each is one file of YARA rules.
    pub(crate) malware: Vec<String>,
    /// The rules of both kinds that are not the built-in ones, as findings name them.
    pub(crate) added: Vec<String>,
}

impl RuleSet {
    pub(crate) const BUILD: &str = BUILD;

    pub fn built_in() -> Result<Self, BadRules> {
        let read = CODE_RULES.par_iter().map(|yaml| Rule::read(yaml)).collect::<Result<_, _>>();
        let code = read.map_err(|error| BadRules { path: "nightmend".into(), cause: error.0 })?;
        Ok(Self { code, ..Self::built_in_malware() })
    }

    pub(crate) fn built_in_malware() -> Self {
        Self {
            malware: MALWARE_RULES.iter().map(|rules| (*rules).to_owned()).collect(),
            ..Self::default()
        }
    }

    /// Adds a file of rules, or all below a folder. A code rule replaces one with the same id.
    /// Each is compiled now, so that a mistake is named before any scan.
    pub fn add(&mut self, place: &Path) -> Result<(), BadRules> {
        if self.add_below(place, 0)? > 0 {
            return Ok(());
        }
        Err(BadRules {
            path: place.to_owned(),
            cause: "there is no .yml, .yaml, .yar or .yara file".to_owned(),
        })
    }

    /// Returns the number of files of rules.
    fn add_below(&mut self, path: &Path, depth: usize) -> Result<usize, BadRules> {
        let bad = |cause: String| BadRules { path: path.to_owned(), cause };
        let metadata = path.metadata().map_err(|error| bad(error.to_string()))?;
        if metadata.is_dir() && depth < MAX_FOLDER_DEPTH {
            let entries = path.read_dir().map_err(|error| bad(error.to_string()))?.flatten();
            let shown =
                entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            let mut inside: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
            inside.sort();
            return inside.iter().map(|path| self.add_below(path, depth + 1)).sum();
        }
        let add = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if path.ends_with("sgconfig.yml") || !metadata.is_file() => return Ok(0),
            Some("yml" | "yaml") => Self::add_code,
            Some("yar" | "yara") => Self::add_malware,
            _ => return Ok(0),
        };
        if metadata.len() > MAX_FILE_BYTES {
            return Err(bad(format!("the file is larger than {} MB", MAX_FILE_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
        let text = Text::decode(&bytes).map_err(|error| bad(format!("the file {error}")))?;
        add(self, &text.unix()).map(|()| 1).map_err(bad)
    }

    fn add_code(&mut self, file: &str) -> Result<(), String> {
        for rule in Rule::read_all(file).map_err(|error| error.0)? {
            Matcher::new(&rule, rule.language).map_err(|error| format!("{}: {error}", rule.id))?;
            code::Scope::check(&rule).map_err(|error| format!("{}: {error}", rule.id))?;
            self.code.retain(|known| known.id != rule.id || known.language != rule.language);
            self.added.push(one_line(&rule.id, 100));
            self.code.push(rule);
        }
        Ok(())
    }

    fn add_malware(&mut self, file: &str) -> Result<(), String> {
        self.added.extend(malware::compile(file)?.rules().map(|rule| malware::rule_id(rule.name)));
        self.malware.push(file.to_owned());
        Ok(())
    }
}
