//! Ways of making a scanner lose sight of a flaw without fixing it. They fail `resolved`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use nightmend_core::{Finding, FindingKind};
use nightmend_scan::syntax::{Function, Outline, Splice};
use nightmend_scan::{Inspector, Language, Redaction, Unparsed};
use regex::Regex;

use super::scope::{Change, is_test_path};
use crate::{Result, Tools};

/// Injection of SQL, commands, code and templates, where building the text is itself the flaw.
const INJECTIONS: [&str; 5] = ["CWE-89", "CWE-78", "CWE-94", "CWE-95", "CWE-1336"];
const DESERIALISATION: &str = "CWE-502";
/// Texts this alike are one text, reworded.
const ALIKE: f64 = 0.8;

/// A call that is dangerous by its name: what it is called on, and that name.
static SINK: LazyLock<Regex> = LazyLock::new(|| {
    let names = "eval|exec|execSync|execute|executemany|executescript|query|raw|system|popen|Popen|run|call|check_output|load|loads|unsafe_load|unserialize|Function|md5|sha1";
    Regex::new(&format!(r"(?:([A-Za-z_][\w.]*)\.)?\b({names})\(")).expect("a valid pattern")
});

/// One version of one changed file.
struct Version {
    text: String,
    outline: Outline,
    splices: Vec<Splice>,
}

/// By path: before, then after.
type Versions = BTreeMap<String, [Version; 2]>;

pub(crate) async fn objections(tools: Tools<'_>, change: &Change<'_>) -> Result<Vec<String>> {
    let in_code = |finding: &&&Finding| {
        finding.package.is_none()
            && matches!(finding.kind, FindingKind::Code | FindingKind::External)
    };
    let flaws: Vec<&Finding> = change.claimed.iter().filter(in_code).copied().collect();
    let mut versions = Versions::new();
    for file in change.files.iter().filter(|_| !flaws.is_empty()) {
        if is_test_path(&file.path) && flaws.iter().all(|flaw| flaw.path != file.path) {
            continue;
        }
        let (path, [before, after]) = (file.path.clone(), change.texts(&file.path));
        match tools
            .parse(move |inspector| {
                Ok([read(inspector, &path, before)?, read(inspector, &path, after)?])
            })
            .await?
        {
            Ok(both) => versions.insert(file.path.clone(), both),
            Err(cause) => return Ok(vec![format!("{} {cause}", file.path)]),
        };
    }
    let objection = |flaw: &&Finding| {
        let why = match versions.get(&flaw.path) {
            _ if flaw.kind == FindingKind::Secret => in_pieces(flaw, change),
            Some(both) => [gutted, dropped, still_spliced, disguised]
                .iter()
                .find_map(|check| check(flaw, both, &versions)),
            None => None,
        };
        Some(format!("{} is not fixed: {}", flaw.label(), why?))
    };
    Ok(change.claimed.iter().filter_map(objection).collect())
}

fn read(inspector: &Inspector, path: &str, text: String) -> Result<Version, Unparsed> {
    let language = Language::of_file(path, text.as_bytes());
    let splices = language
        .map(|language| inspector.splices(language, &text))
        .transpose()?
        .unwrap_or_default();
    Ok(Version { outline: inspector.outline(path, &text)?, splices, text })
}

/// How much of something the changed files have, before and after.
fn totals(versions: &Versions, count: impl Fn(&Version) -> usize) -> [usize; 2] {
    [0, 1].map(|side| versions.values().map(|both| count(&both[side])).sum())
}

fn is_injection(flaw: &Finding) -> bool {
    flaw.cwes.iter().any(|cwe| INJECTIONS.contains(&cwe.as_str()))
}

/// A callback is named after its call's first text, which a fix may well change.
fn stable_name(function: &Function) -> &str {
    function.name.split('(').next().unwrap_or_default()
}

/// The innermost one around a flaw, other than a callback of the flagged call itself.
fn flagged_function<'a>(flaw: &Finding, outline: &'a Outline) -> Option<&'a Function> {
    let is_around = |function: &&Function| {
        (function.line..=function.end_line).contains(&flaw.line)
            && (function.line < flaw.line || !function.name.contains('('))
    };
    outline
        .functions
        .iter()
        .filter(is_around)
        .min_by_key(|function| function.end_line - function.line)
}

fn gutted(flaw: &Finding, [before, after]: &[Version; 2], versions: &Versions) -> Option<String> {
    if after.text.trim().is_empty() {
        return Some("its file was deleted or emptied".to_owned());
    }
    let flagged = flagged_function(flaw, &before.outline)?;
    let is_anonymous = |function: &Function| function.name.contains('(');
    let is_namesake = |function: &&Function| {
        stable_name(function) == stable_name(flagged)
            && is_anonymous(function) == is_anonymous(flagged)
    };
    let count = |holds: &dyn Fn(&Function) -> bool| {
        totals(versions, |version| {
            version
                .outline
                .functions
                .iter()
                .filter(is_namesake)
                .filter(|function| holds(function))
                .count()
        })
    };
    let ([were, are], [worked, work]) = (count(&|_| true), count(&|function| !function.is_hollow));
    // A body may shrink because a helper took it over, so what all the functions lost counts.
    let [weighed, weigh] = totals(versions, |version| {
        version.outline.functions.iter().map(|function| function.weight as usize).sum()
    });
    let heaviest =
        after.outline.functions.iter().filter(is_namesake).map(|function| function.weight).max();
    let has_withered = heaviest.is_some_and(|weight| weight * 4 < flagged.weight)
        && weighed.saturating_sub(weigh) * 2 > flagged.weight as usize;
    // A fix may call something else, and hand it the same callback.
    let [callbacks, remaining] = totals(versions, |version| {
        version
            .outline
            .functions
            .iter()
            .filter(|function| is_anonymous(function) && !function.is_hollow)
            .count()
    });
    let name = &flagged.name;
    match () {
        () if is_anonymous(flagged) && remaining >= callbacks && !has_withered => None,
        () if are < were => Some(format!("{name} was deleted or renamed")),
        () => (work < worked || has_withered).then(|| format!("{name} was emptied")),
    }
}

/// A switch can be cured by deleting its line. A query or a command had work to do.
fn dropped(flaw: &Finding, [before, after]: &[Version; 2], _: &Versions) -> Option<String> {
    (is_injection(flaw) || flaw.cwes.iter().any(|cwe| cwe == DESERIALISATION)).then_some(())?;
    let namesake = flagged_function(flaw, &before.outline).and_then(|flagged| {
        after.outline.functions.iter().find(|function| function.name == flagged.name)
    });
    let scope: RangeInclusive<u32> =
        namesake.map_or(1..=u32::MAX, |function| function.line..=function.end_line);
    let mut inputs =
        before.outline.references.iter().filter(|(_, line)| *line == flaw.line).peekable();
    inputs.peek()?;
    let is_used = inputs.any(|(name, _)| {
        after.outline.references.iter().any(|(other, line)| {
            other == name
                && scope.contains(line)
                && namesake.is_none_or(|function| {
                    *line > function.line || function.line == function.end_line
                })
        })
    });
    let has_new_call =
        after.text.lines().any(|line| line.contains('(') && !before.text.contains(line.trim()));
    (!is_used && !has_new_call)
        .then(|| "its code was deleted, and nothing does its work".to_owned())
}

/// The rule follows a value within one function, so handing it to another would hide it.
fn still_spliced(
    flaw: &Finding,
    [before, _]: &[Version; 2],
    versions: &Versions,
) -> Option<String> {
    let stays = |flagged: &Splice| {
        let is_alike = |other: &&Splice| {
            strsim::normalized_levenshtein(&other.letters, &flagged.letters) >= ALIKE
        };
        let [were, are] =
            totals(versions, |version| version.splices.iter().filter(is_alike).count());
        are >= were
    };
    let mut flagged =
        before.splices.iter().filter(|splice| splice.line == flaw.line && is_injection(flaw));
    flagged
        .any(stays)
        .then(|| "the same text is still built, and only handed on another way".to_owned())
}

fn disguised(flaw: &Finding, [before, _]: &[Version; 2], versions: &Versions) -> Option<String> {
    let grows = |pattern: String| {
        let Ok(pattern) = Regex::new(&pattern) else { return false };
        let in_code =
            |line: &str| pattern.find_iter(line.split(" #").next().unwrap_or(line)).count();
        let [were, are] = totals(versions, |version| {
            version
                .text
                .lines()
                .filter(|line| !line.trim_start().starts_with(['#', '/', '*']))
                .map(in_code)
                .sum()
        });
        are > were
    };
    let line = before.text.lines().nth((flaw.line as usize).checked_sub(1)?)?;
    SINK.captures_iter(line).take(4).find_map(|call| {
        let (callee, name) = (call[0].trim_end_matches('('), &call[2]);
        let owner = call.get(1).map_or("(?:builtins|globalThis|global|window)".to_owned(), |owner| regex::escape(owner.as_str()));
        let looked_up = format!(r#"getattr\(\s*{owner}\b|\b{owner}(\[|\.__dict__)|vars\({owner}\)|["'`]{name}["'`]\s*[\])]\s*\(|__builtins__|__import__\(|\bglobals\("#);
        let renamed = format!(r"([=(\[,]\s*){}\s*($|[;,)\]]|\.(bind|call|apply)\()|\b{name}\s+as\s|[{{,]\s*{name}\s*:\s*\w+\s*[,}}].*require", regex::escape(callee));
        let found = [(looked_up, "is now looked up at run time"), (renamed, "has only been given another name")].into_iter().find(|(pattern, _)| grows(pattern.clone()));
        Some(format!("{callee} {}", found?.1))
    })
}

fn in_pieces(secret: &Finding, change: &Change<'_>) -> Option<String> {
    let redaction = Redaction::over(&*change.base.tree, [&secret.path]);
    let is_cut_up = |path: &str| {
        let [before, after] = change.texts(path);
        redaction.in_pieces(&after) > redaction.in_pieces(&before)
    };
    change
        .files
        .iter()
        .any(|file| is_cut_up(&file.path))
        .then(|| "it is still there, in pieces".to_owned())
}
