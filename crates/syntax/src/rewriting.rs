//! Applying the `fix` of a plain ast-grep rule.

use ast_grep_config::RuleConfig;
use ast_grep_core::AstGrep;
use ast_grep_core::tree_sitter::StrDoc;
use serde::{Deserialize, Serialize};

use crate::{BadRule, Language, Rule};

pub struct Rewriter(RuleConfig<Language>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rewritten {
    pub source: String,
    pub matches: usize,
}

impl Rewriter {
    pub fn new(rule: &Rule, language: Language) -> Result<Self, BadRule> {
        let config = rule.compile(language)?;
        if config.fixer.len() != 1 {
            return Err(BadRule("it needs exactly one `fix`".to_owned()));
        }
        Ok(Self(config))
    }

    /// Parses `source`: call it in the [`crate::pool`]. A match within another is left as it is.
    pub fn rewrite(&self, source: &str) -> Rewritten {
        // PHP's grammar here expects no opening tag.
        let code = source
            .strip_prefix("<?php")
            .filter(|_| self.0.language == Language::Php)
            .unwrap_or(source);
        let mut done =
            Rewritten { source: source[..source.len() - code.len()].to_owned(), matches: 0 };
        let (mut copied, parsed) = (0, AstGrep::<StrDoc<Language>>::try_new(code, self.0.language));
        let root = parsed.as_ref().map(AstGrep::root);
        for found in root.iter().flat_map(|root| root.find_all(&self.0.matcher)) {
            let edit = found.make_edit(&self.0.matcher, &self.0.fixer[0]);
            done.matches += 1;
            if let Some(kept) = code.get(copied..edit.position) {
                done.source.extend([kept, &String::from_utf8_lossy(&edit.inserted_text)]);
                copied = edit.position + edit.deleted_length;
            }
        }
        done.source += code.get(copied..).unwrap_or_default();
        done
    }
}
