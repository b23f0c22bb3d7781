//! Shell scripts as plain command lines. Conditions and loops are not followed.

use nightmend_packages::pattern;

use super::repo::Repo;

pub(super) fn lines(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", " ");
    let for_later_steps =
        pattern!(r#"(?m)^[ \t]*echo ["']?(\w+)=([^"'\n]*?)["']? *>> *"?\$\{?GITHUB_ENV\}?"?"#);
    let joined = for_later_steps.replace_all(&joined, "export $1=\"$2\"");
    let lines =
        joined.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(commands);
    lines.map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}

/// Splits at `&&` and `;`, and drops comments, pipes, redirections and alternatives.
fn commands(line: &str) -> Vec<&str> {
    let marks = pattern!(r#""(?:[^"\\]|\\.)*"|'[^']*'|(&&|;)|(\|| #| \d?>)"#);
    let (mut all, mut start, mut end) = (Vec::new(), 0, None);
    for found in marks.captures_iter(line) {
        if let Some(next) = found.get(1) {
            all.push(&line[start..end.take().unwrap_or(next.start())]);
            start = next.end();
        } else if let Some(rest) = found.get(2) {
            end.get_or_insert(rest.start());
            if rest.as_str() == " #" {
                break;
            }
        }
    }
    all.push(&line[start..end.unwrap_or(line.len())]);
    all
}

/// The variables that a line sets for its command, and that command less whatever only finds its environment.
pub(super) fn unwrapped<'l>(repo: &Repo<'_>, line: &'l str) -> (&'l str, String) {
    let assignments = pattern!(r#"^(?:env |export )?(?:\w+=(?:"[^"]*"|'[^']*'|\S*)(?: +|$))*"#);
    let (set, mut rest) = line.split_at(assignments.find(line).map_or(0, |found| found.end()));
    let wrapper = pattern!(
        r"(?x)^(?: sudo(?:\ -u\ \w+)?\ | (?:exec|time)\ 
        | docker(?:[-\ ]compose(?:\ (?:-f|-p|--file|--env-file)\ \S+)*)?\ (?:exec|run)(?:\ (?:-e\ \S+|-\S+))*\ \S+\ 
        | \S*(?:/bin|\$\{?\w+\}?)/ | /sandbox/repo/ | /  )\ *"
    );
    let own = |rest: &str| repo.all().find_map(|one| one.wrapper(rest));
    while let Some(length) = own(rest).or_else(|| Some(wrapper.find(rest)?.end())) {
        rest = rest[length..].trim_start_matches(' ');
    }
    (set, pattern!(r#" "?\$\{?[@*]\}?"?"#).replace_all(rest, "").into_owned())
}

pub(super) fn system_packages(command: &str) -> Vec<String> {
    let listed = pattern!(r"\b(?:apt(?:-get)? (?:-\S+ )*install|apk add) (.*)").captures(command);
    let words = listed.iter().flat_map(|found| found[1].split_whitespace());
    words
        .filter(|word| pattern!(r"^[a-z][a-z0-9.+-]*$").is_match(word))
        .map(str::to_owned)
        .collect()
}
