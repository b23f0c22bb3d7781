//! Mechanical fixes for what the code rules find. A wrong fix is far worse than none, so each
//! codemod knows a few shapes of its flaw and declines the rest.

mod change;
mod commands;
mod environment;
mod file;
mod importing;
mod markup;
mod parsing;
mod patterns;
mod placeholders;
mod queries;
mod randomness;
mod run;
mod shell_words;
mod spliced;
mod switches;
#[cfg(test)]
mod tests;
mod transport;
mod unused;
mod variables;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use crate::Language;
use change::{Attempt, Change};
use file::File;
pub use run::run_codemods;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    /// Every hit on this line of the rule at this place among those given.
    Code { matcher: usize, line: u32 },
    /// Where the secret's text is in the source.
    Secret { bytes: Range<usize> },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CodemodOutcome {
    Done {
        summary: String,
        /// What a reviewer must know or do. They never hold a secret.
        notes: Vec<String>,
    },
    Declined(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodemodResult {
    pub source: String,
    /// One for each flaw, in order.
    pub outcomes: Vec<CodemodOutcome>,
}

/// Is given the node that its rule matched.
type Codemod = for<'t> fn(&File<'t>, Node<'t>) -> Attempt<Change>;

const CODEMODS: &[(&str, Codemod)] = &[
    ("csharp-jwt-unverified", switches::require_signed_tokens),
    ("csharp-xml-entities", switches::drop_xml_resolver),
    ("go-debug-on", switches::gin_release_mode),
    ("go-tls-unverified", transport::go_verify),
    ("java-xml-entities", switches::entities_off),
    ("js-code-injection", parsing::json_parse),
    ("js-command-injection", commands::script_exec_file),
    ("js-cross-site-scripting", markup::script_escape),
    ("js-dom-scripting", markup::text_content),
    ("js-jwt-fixed-key", environment::jwt_key),
    ("js-jwt-unverified", switches::refuse_unsigned_tokens),
    ("js-mongo-injection", patterns::mongo_equality),
    ("js-regex-from-request", patterns::escape_regex),
    ("js-sql-injection", queries::script_parameters),
    ("js-tls-unverified", transport::script_verify),
    ("js-weak-random", randomness::script_crypto),
    ("js-xml-entities", switches::entities_off),
    ("php-debug-on", switches::hide_php_errors),
    ("php-tls-unverified", transport::php_verify),
    ("python-code-injection", parsing::literal_eval),
    ("python-command-injection", commands::python_subprocess),
    ("python-cross-site-scripting", markup::python_escape),
    ("python-debug-on", switches::debugger_off),
    ("python-django-debug-on", switches::django_debug_from_environment),
    ("python-jwt-fixed-key", environment::jwt_key),
    ("python-jwt-unverified", switches::refuse_unsigned_tokens),
    ("python-racy-temporary-file", randomness::mkstemp),
    ("python-shell-injection", commands::python_without_shell),
    ("python-sql-injection", queries::python_parameters),
    ("python-ssh-host-unverified", transport::reject_unknown_hosts),
    ("python-tls-context-unverified", transport::python_default_context),
    ("python-tls-unverified", transport::python_verify),
    ("python-unsafe-yaml", parsing::safe_yaml),
    ("python-weak-random", randomness::python_secrets),
    ("python-xml-entities", switches::entities_off),
    ("ruby-tls-unverified", transport::ruby_verify),
];

fn codemod(rule_id: &str) -> Option<Codemod> {
    CODEMODS.iter().find(|(id, _)| *id == rule_id).map(|(_, codemod)| *codemod)
}

pub fn has_codemod(rule_id: &str) -> bool {
    codemod(rule_id).is_some()
}

pub fn can_move_secrets(language: Language) -> bool {
    language.is_script() || matches!(language, Language::Python | Language::Ruby)
}
