//! Running the codemods on one file, and keeping only the changes that hold up.

use std::ops::Range;

use super::change::{Attempt, Change, Edit, Edits, UNKNOWN_SHAPE, ensure};
use super::file::{File, syntax_errors};
use super::{CodemodOutcome, CodemodResult, Flaw, codemod, environment, unused};
use crate::{Hit, Language, Matcher, find};

/// Parses `source`, which a hostile file can make crash: call it in the [`crate::pool`].
/// Its line ends must be LF.
pub fn run_codemods(
    language: Language,
    source: &str,
    rules: &[(&str, &Matcher)],
    flaws: &[Flaw],
) -> CodemodResult {
    let code = language.code_of(source);
    let Some(tree) = language.parse(&code, None) else {
        let declined = CodemodOutcome::Declined("the file could not be parsed".into());
        return CodemodResult { source: source.into(), outcomes: vec![declined; flaws.len()] };
    };
    let matchers: Vec<_> = rules.iter().map(|(_, matcher)| *matcher).collect();
    let mut runner = Runner {
        file: File::new(language, &code, tree.root_node()),
        source,
        rules,
        hits: find(language, source, &matchers).hits,
        errors: syntax_errors(language, source),
        edits: Edits::default(),
        kept: Vec::new(),
    };
    let outcome = |flaw| match runner.fix(flaw) {
        Ok(change) => CodemodOutcome::Done { summary: change.summary.into(), notes: change.notes },
        Err(reason) => CodemodOutcome::Declined(reason.into()),
    };
    let outcomes = flaws.iter().map(outcome).collect();
    let fixed = runner.edits.apply(source).unwrap_or_else(|_| source.into());
    CodemodResult { source: unused::without_imports_left_unused(&runner.file, fixed), outcomes }
}

struct Runner<'t> {
    file: File<'t>,
    /// As written, where the file has only the code of a PHP page.
    source: &'t str,
    rules: &'t [(&'t str, &'t Matcher)],
    hits: Vec<Hit>,
    errors: usize,
    edits: Edits,
    kept: Vec<Change>,
}

impl Runner<'_> {
    fn fix(&mut self, flaw: &Flaw) -> Attempt<Change> {
        let change = self.propose(flaw)?;
        let edits = match self.edits.with(&change.edits) {
            Ok(edits) => edits,
            Err(reason) => return self.cure_among_kept(flaw, &change).ok_or(reason),
        };
        let all = || self.kept.iter().chain([&change]).flat_map(|kept| &kept.variables);
        let is_taken = |(name, value): &(String, String)| {
            all().any(|(other, held)| other == name && held != value)
        };
        ensure(
            !change.variables.iter().any(is_taken),
            "another secret would get the same variable",
        )?;
        let result = edits.apply(self.source)?;
        ensure(
            syntax_errors(self.file.language, &result) <= self.errors,
            "the result would not parse",
        )?;
        ensure(self.is_cured(flaw, &edits, &result), "the rule would still match")?;
        self.edits = edits;
        self.kept.push(change.clone());
        Ok(change)
    }

    fn propose(&self, flaw: &Flaw) -> Attempt<Change> {
        let (matcher, line) = match flaw {
            Flaw::Secret { bytes } => return environment::secret(&self.file, bytes),
            Flaw::Code { matcher, line } => (*matcher, *line),
        };
        let codemod = self.rules.get(matcher).and_then(|(id, _)| codemod(id));
        let codemod = codemod.ok_or("the rule has no codemod")?;
        let mut change = Change::default();
        for hit in self.hits.iter().filter(|hit| hit.matcher == matcher && hit.line == line) {
            change.absorb(codemod(&self.file, self.file.node_at(&hit.bytes)?)?);
        }
        ensure(!change.edits.is_empty(), "the rule does not match on that line")?;
        if self.file.source != self.source {
            change.edits.iter_mut().try_for_each(|edit| self.place_in_page(edit))?;
        }
        Ok(change)
    }

    /// A PHP page and its code have the same lines, but not the same columns.
    fn place_in_page(&self, edit: &mut Edit) -> Attempt<()> {
        let code = self.file.source;
        let (old, line) = (&code[edit.bytes.clone()], line_of(code, edit.bytes.start));
        let places = |text: &str| -> Vec<usize> {
            let bytes = line_bytes(text, line).unwrap_or_default();
            text[bytes.clone()].match_indices(old).map(|(at, _)| bytes.start + at).collect()
        };
        let (in_code, in_page) = (places(code), places(self.source));
        let nth = in_code.iter().position(|at| *at == edit.bytes.start);
        let nth = nth.filter(|_| in_code.len() == in_page.len()).ok_or(UNKNOWN_SHAPE)?;
        edit.bytes = in_page[nth]..in_page[nth] + old.len();
        Ok(())
    }

    fn is_cured(&self, flaw: &Flaw, edits: &Edits, result: &str) -> bool {
        let Flaw::Code { matcher, line } = flaw else { return true };
        let (Some((_, matcher)), Some(bytes)) =
            (self.rules.get(*matcher), line_bytes(self.source, *line))
        else {
            return false;
        };
        let [first, last] = [bytes.start, bytes.end].map(|at| line_of(result, edits.moved(at)));
        let left = find(self.file.language, result, &[matcher]).hits;
        !left.iter().any(|hit| (first..=last).contains(&hit.line))
    }

    /// The earlier change that is in this one's way, if it has cured this flaw too.
    fn cure_among_kept(&self, flaw: &Flaw, change: &Change) -> Option<Change> {
        let result = self.edits.apply(self.source).ok()?;
        let is_cured = match flaw {
            Flaw::Secret { bytes } => !result.contains(self.source.get(bytes.clone())?),
            Flaw::Code { .. } => self.is_cured(flaw, &self.edits, &result),
        };
        let is_in_the_way = |kept: &&Change| {
            kept.edits.iter().any(|edit| change.edits.iter().any(|other| edit.overlaps(other)))
        };
        self.kept.iter().find(is_in_the_way).filter(|_| is_cured).cloned()
    }
}

fn line_of(text: &str, at: usize) -> u32 {
    text.bytes().take(at).filter(|byte| *byte == b'\n').count() as u32 + 1
}

fn line_bytes(text: &str, line: u32) -> Option<Range<usize>> {
    let mut lines = text.split('\n');
    let start = lines.by_ref().take(line.checked_sub(1)? as usize).map(|line| line.len() + 1).sum();
    Some(start..start + lines.next()?.len())
}
