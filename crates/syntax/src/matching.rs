//! Applying rules to one file.

use std::collections::BTreeMap;
use std::ops::Range;

use ast_grep_config::{GlobalRules, RuleConfig, SerializableRuleConfig};
use ast_grep_core::matcher::MatcherExt;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_core::{AstGrep, Matcher as _, NodeMatch};
use nightmend_core::digest::short_key;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use crate::flow::{Flow, Value};
use crate::qualified::Qualified;
use crate::rule::{Metadata, has_one_of};
use crate::shapes::{ancestors, field, first_line, is_block, is_function, text, walk};
use crate::values::Values;
use crate::{BadRule, Language, Rule};

type Parsed = AstGrep<StrDoc<Language>>;

/// A rule, compiled for one language.
pub struct Matcher {
    config: RuleConfig<Language>,
    metadata: Metadata,
    /// Its flaw is that a value is run as a command, a query or code.
    runs_values: bool,
    words: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    /// Its place among the matchers given.
    pub matcher: usize,
    pub line: u32,
    pub bytes: Range<usize>,
    /// A hash of the matched code and its function's name, whatever their spacing and place.
    pub identity: String,
    pub from_request: bool,
    pub doubt: Option<Doubt>,
}

/// Why a match is probably not a flaw.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// None of the rule's `context` words is near.
    OutOfContext,
    /// The value varies, but was followed only as far as the program's own doing.
    OwnValue,
    /// One of the rule's `excuses` is near.
    Excused,
    /// It happens only under a condition that has one of the rule's `switches`.
    Switched,
    OnlyNames,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Matches {
    pub hits: Vec<Hit>,
    /// The first line of a file of which most could not be parsed.
    pub unparsed_from: Option<u32>,
    /// The line of the first value that was too involved to follow.
    pub gave_up_at: Option<u32>,
}

impl Rule {
    pub(crate) fn compile(&self, language: Language) -> Result<RuleConfig<Language>, BadRule> {
        let written: SerializableRuleConfig<Language> =
            ast_grep_config::from_str(&self.yaml).map_err(|error| BadRule::because(&error))?;
        RuleConfig::try_from(
            SerializableRuleConfig { language, ..written },
            &GlobalRules::default(),
        )
        .map_err(|error| BadRule::because(&error))
    }
}

impl Matcher {
    pub fn new(rule: &Rule, language: Language) -> Result<Self, BadRule> {
        let config = rule.compile(language)?;
        if let Some(name) = rule
            .metadata
            .flow
            .keys()
            .find(|name| !config.matcher.defined_vars().contains(name.as_str()))
        {
            return Err(BadRule(format!("`flow` names ${name}, which no pattern has")));
        }
        Ok(Self {
            config,
            metadata: rule.metadata.clone(),
            runs_values: rule.metadata.cwe.as_deref().is_some_and(|cwe| {
                ["CWE-77", "CWE-78", "CWE-89", "CWE-94", "CWE-95"]
                    .contains(&cwe.split(':').next().unwrap_or(cwe))
            }),
            words: rule.needs().concat(),
        })
    }

    /// A rule that names no words may have been written for plain ast-grep, and so for the text as it stands.
    fn is_plain(&self) -> bool {
        self.words.is_empty()
    }

    fn doubt_from_surroundings(&self, node: Node, source: &str) -> Option<Doubt> {
        let Metadata { context, excuses, switches, .. } = &self.metadata;
        let mut conditions = ancestors(node)
            .take_while(|outer| !is_function(*outer))
            .filter_map(|outer| field(outer, &["condition"]))
            .filter(|condition| !condition.byte_range().contains(&node.start_byte()));
        if switches.as_ref().is_some_and(|words| {
            conditions.any(|condition| has_one_of(text(condition, source), words))
        }) {
            return Some(Doubt::Switched);
        }
        context.as_ref().or(excuses.as_ref())?;
        let is_statement = |node: &Node| {
            node.parent().is_none_or(|parent| is_block(parent) || parent.parent().is_none())
        };
        let statement =
            [node].into_iter().chain(ancestors(node)).find(is_statement).unwrap_or(node);
        // In a long statement, such as a table, the other lines are about other things.
        let own_line = || source.lines().nth(node.start_position().row).unwrap_or_default();
        let around = Some(text(statement, source))
            .filter(|whole| whole.len() <= 300)
            .unwrap_or_else(own_line);
        let mut near = [function_name(node, source), around].concat();
        // `digest = new()`, then `digest.update(password)`
        let mut variable = None;
        walk(statement, |part| {
            variable = variable.or(field(part, &["left", "name"])
                .filter(|_| part.kind().contains("assignment") || part.kind().contains("declara")));
            variable.is_none()
        });
        let uses = variable
            .map(|variable| text(variable, source))
            .map(|name| [format!("{name}."), format!("({name},")]);
        let later = std::iter::successors(statement.next_named_sibling(), Node::next_named_sibling)
            .take(4)
            .map(|next| text(next, source));
        near.extend(later.filter(|next| uses.iter().flatten().any(|used| next.contains(used))));
        let has = |words: &String| has_one_of(&near, words);
        match (context.as_ref().is_none_or(has), excuses.as_ref().is_some_and(has)) {
            (false, _) => Some(Doubt::OutOfContext),
            (true, is_excused) => is_excused.then_some(Doubt::Excused),
        }
    }

    /// Whether the values meet the rule's conditions and, if so, whether one comes from a request,
    /// and what is in doubt.
    fn accepts<'t>(
        &self,
        found: &NodeMatch<'t, StrDoc<Language>>,
        values: &mut Values<'t>,
    ) -> Option<(bool, Option<Doubt>)> {
        let (mut from_request, mut doubt) = (false, None);
        for (name, flow) in &self.metadata.flow {
            let env = found.get_env();
            let bound =
                env.get_match(name).cloned().into_iter().chain(env.get_multiple_matches(name));
            let judged: Vec<_> = bound
                .filter(|node| node.is_named())
                .map(|node| values.of(node.get_inner_node()))
                .map(|value| if self.runs_values { value.when_run() } else { value })
                .collect();
            let meeting: Vec<_> = judged.iter().filter(|value| value.is(*flow)).collect();
            if meeting.is_empty() && !judged.is_empty() {
                return None;
            }
            from_request |= meeting.iter().any(|value| value.from_request);
            let all = |holds: fn(&Value) -> bool| {
                !meeting.is_empty() && meeting.iter().all(|value| holds(value))
            };
            doubt = doubt
                .or(all(Value::is_doubtful).then_some(Doubt::OwnValue))
                .or((*flow == Flow::Sql && all(Value::splices_only_names))
                    .then_some(Doubt::OnlyNames));
        }
        Some((from_request, doubt))
    }
}

/// Parses `source`, which a hostile file can make crash: call it in the [`crate::pool`].
pub fn find(language: Language, source: &str, matchers: &[&Matcher]) -> Matches {
    let code = language.code_of(source);
    let Ok(written) = Parsed::try_new(&code, language) else {
        return Matches { unparsed_from: Some(1), ..Matches::default() };
    };
    let root = written.root().get_inner_node();
    let wanted = |name: &str| {
        let name = name.to_ascii_lowercase();
        matchers.iter().any(|matcher| {
            matcher.is_plain()
                || matcher.words.iter().any(|word| {
                    name.contains(word)
                        || word.strip_prefix(&name).is_some_and(|rest| rest.starts_with('.'))
                })
        })
    };
    let qualified = Qualified::of(language, root, &code, wanted);
    let in_full = qualified.as_ref().and_then(|qualified| {
        let tree = qualified.parse(language, &written.root().get_doc().tree)?;
        Some((
            qualified,
            Parsed::doc(StrDoc { src: qualified.source.clone(), lang: language, tree }),
        ))
    });
    let (mut hits, mut gave_up_at) =
        search(&written, matchers, |matcher| in_full.is_none() || matcher.is_plain());
    if let Some((qualified, parsed)) = &in_full {
        let moved = |hit: Hit| Hit {
            bytes: qualified.original(hit.bytes.start)..qualified.original(hit.bytes.end),
            ..hit
        };
        let (more, line) = search(parsed, matchers, |_| true);
        hits.extend(more.into_iter().map(moved));
        gave_up_at = gave_up_at.or(line);
    }
    // One flaw is often matched again by the calls that are chained on to it.
    hits.sort_by_key(|hit| (hit.matcher, hit.bytes.start, hit.bytes.end));
    hits.dedup_by(|later, first| {
        later.matcher == first.matcher
            && later.line == first.line
            && later.bytes.start < first.bytes.end
    });
    hits.sort_by_key(|hit| (hit.bytes.start, hit.matcher));
    Matches { hits, unparsed_from: unparsed_from(root), gave_up_at }
}

/// The hits, and the line at which following a value first gave up.
fn search(
    parsed: &Parsed,
    matchers: &[&Matcher],
    applies: impl Fn(&Matcher) -> bool,
) -> (Vec<Hit>, Option<u32>) {
    let mut by_kind: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, matcher) in matchers.iter().enumerate().filter(|(_, matcher)| applies(matcher)) {
        for kind in &matcher.config.matcher.potential_kinds().unwrap_or_default() {
            by_kind.entry(kind).or_default().push(index);
        }
    }
    let (source, mut hits) = (parsed.source(), Vec::new());
    let mut values = Values::new(*parsed.lang(), source);
    walk(parsed.root().get_inner_node(), |node| {
        for &index in by_kind.get(&node.kind_id().into()).into_iter().flatten() {
            let matcher = matchers[index];
            let Some(found) = matcher.config.matcher.match_node(parsed.adopt(node)) else {
                continue;
            };
            if let Some((from_request, doubt)) = matcher.accepts(&found, &mut values) {
                hits.push(Hit {
                    matcher: index,
                    line: first_line(node),
                    bytes: node.byte_range(),
                    identity: identity(node, source),
                    from_request,
                    doubt: matcher.doubt_from_surroundings(node, source).or(doubt),
                });
            }
        }
        !by_kind.is_empty()
    });
    (hits, values.gave_up_at)
}

fn function_name<'a>(node: Node, source: &'a str) -> &'a str {
    let mut functions = ancestors(node).filter(|outer| is_function(*outer));
    functions.find_map(|function| field(function, &["name"])).map_or("", |name| text(name, source))
}

fn identity(node: Node, source: &str) -> String {
    let code: String = text(node, source)
        .chars()
        .filter(|c| !c.is_whitespace() && !"\"',".contains(*c))
        .take(2_000)
        .collect();
    short_key([function_name(node, source), &code])
}

fn unparsed_from(root: Node) -> Option<u32> {
    let mut errors = Vec::new();
    walk(root, |node| {
        errors.extend(Some(node).filter(Node::is_error));
        node.has_error() && !node.is_error()
    });
    let lost: usize = errors.iter().map(|error| error.byte_range().len()).sum();
    errors.first().filter(|_| lost * 2 > root.byte_range().len()).map(|first| first_line(*first))
}
