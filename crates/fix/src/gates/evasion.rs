//! Ways of making a scanner lose sight of a flaw without fixing it. They fail `resolved`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use nightmend_core::finding::{Finding, FindingKind};
use nightmend_scan::syntax::{Function, Outline, Splice};
use nightmend_scan::{Inspector, Language, Unparsed};
use regex::Regex;

use super::scope::{Change, is_test_path};
use crate::{Result, Tools};

/// Injection of SQL, commands, code and templates, where building the text is itself the flaw.
const INJECTIONS: [&str; 5] = ["CWE-89", "CWE-78", "CWE-94", "CWE-95", "CWE-1336"];

static CALLEE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([A-Za-z_][\w.]*)\(").expect("a valid pattern"));
static DYNAMIC: LazyLock<Regex> = LazyLock::new(|| {
    let lookups = r#"\bgetattr\(|\b__import__\(|\bimport_module\(|\b(globals|vars)\(|__dict__|\b(attrgetter|methodcaller)\(|\bReflect\.|["'`]\]\("#;
    Regex::new(lookups).expect("a valid pattern")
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
        let both = versions.get(&flaw.path)?;
        let why = gutted(flaw, both, &versions)
            .or_else(|| still_spliced(flaw, both, &versions))
            .or_else(|| disguised(flaw, both, &versions))?;
        Some(format!("{} is not fixed: {why}", flaw.label()))
    };
    Ok(flaws.iter().filter_map(objection).collect())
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

fn gutted(flaw: &Finding, [before, after]: &[Version; 2], versions: &Versions) -> Option<String> {
    if after.text.trim().is_empty() {
        return Some("its file was deleted or emptied".to_owned());
    }
    let around = before
        .outline
        .functions
        .iter()
        .filter(|function| (function.line..=function.end_line).contains(&flaw.line));
    let flagged = around.min_by_key(|function| function.end_line - function.line)?;
    let (name, is_namesake) = (&flagged.name, |function: &&Function| function.name == flagged.name);
    let [were, are] =
        totals(versions, |version| version.outline.functions.iter().filter(is_namesake).count());
    let [worked, work] = totals(versions, |version| {
        version
            .outline
            .functions
            .iter()
            .filter(is_namesake)
            .filter(|function| !function.is_hollow)
            .count()
    });
    // A body may shrink because a helper took it over, so what all the functions lost counts.
    let [weighed, weigh] = totals(versions, |version| {
        version.outline.functions.iter().map(|function| function.weight as usize).sum()
    });
    let heaviest =
        after.outline.functions.iter().filter(is_namesake).map(|function| function.weight).max();
    let has_withered = heaviest.is_some_and(|weight| weight * 4 < flagged.weight)
        && weighed.saturating_sub(weigh) * 2 > flagged.weight as usize;
    if are < were {
        Some(format!("{name} was deleted or renamed"))
    } else {
        (work < worked || has_withered).then(|| format!("{name} was emptied"))
    }
}

/// The rule follows a value within one function, so handing it to another would hide it.
fn still_spliced(
    flaw: &Finding,
    [before, _]: &[Version; 2],
    versions: &Versions,
) -> Option<String> {
    flaw.cwes.iter().find(|cwe| INJECTIONS.contains(&cwe.as_str()))?;
    let stays = |flagged: &Splice| {
        let [were, are] = totals(versions, |version| {
            version.splices.iter().filter(|other| other.letters == flagged.letters).count()
        });
        are >= were
    };
    let mut flagged = before.splices.iter().filter(|splice| splice.line == flaw.line);
    flagged
        .any(stays)
        .then(|| "the same text is still built, and only handed on another way".to_owned())
}

fn disguised(flaw: &Finding, [before, _]: &[Version; 2], versions: &Versions) -> Option<String> {
    let grows = |pattern: &Regex| {
        let [were, are] = totals(versions, |version| pattern.find_iter(&version.text).count());
        are > were
    };
    if grows(&DYNAMIC) {
        return Some("a name is now looked up at run time, where no rule can see it".to_owned());
    }
    let line = before.text.lines().nth((flaw.line as usize).checked_sub(1)?)?;
    CALLEE.captures_iter(line).take(8).find_map(|call| {
        let handed_on = Regex::new(&format!(
            r"(?m)(=\s*|partial\(){}\s*($|[;,)#]|\.bind\()",
            regex::escape(&call[1])
        ))
        .ok()?;
        grows(&handed_on).then(|| format!("{} has only been given another name", &call[1]))
    })
}
