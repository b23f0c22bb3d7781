//! A user's own ast-grep rules, whose `fix` is a campaign's remedy.

use nightmend_core::text::one_line;
use nightmend_syntax::{Language, Rewriter, Rule};

use crate::code::Scope;

pub struct Rewrites(Vec<(Rule, Scope)>);

impl Rewrites {
    /// The error says what is wrong with them.
    pub fn read(yaml: &str) -> Result<Self, String> {
        let rules = Rule::read_all(yaml)
            .map_err(|error| format!("the rule is not one of ast-grep's: {error}"))?;
        if rules.is_empty() {
            return Err("the rule's file has no rule that is switched on".to_owned());
        }
        let prepare = |rule: Rule| {
            let bad = |cause: &dyn ToString| {
                format!(
                    "the rule `{}` cannot be used: {}",
                    one_line(&rule.id, 60),
                    cause.to_string()
                )
            };
            Rewriter::new(&rule, rule.language).map_err(|error| bad(&error))?;
            Scope::of(&rule).map_err(|error| bad(&error)).map(|scope| (rule.clone(), scope))
        };
        rules.into_iter().map(prepare).collect::<Result<_, _>>().map(Self)
    }

    /// The YAML of each that applies to a file.
    pub fn for_file(&self, path: &str, language: Language) -> Vec<String> {
        let applies = |(rule, scope): &&(Rule, Scope)| {
            scope.has(path) && rule.language.and_dialects().any(|own| own == language)
        };
        self.0.iter().filter(applies).map(|(rule, _)| rule.yaml.clone()).collect()
    }
}
