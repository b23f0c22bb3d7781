//! Git URLs as people write them: which name one repository, and which name none.

use crate::text::one_line;

/// What follows `owner/name` in the address of one of a repository's pages.
const PAGES: [&str; 13] = [
    "-", "actions", "blob", "commit", "commits", "compare", "issues", "pull", "pulls", "raw",
    "releases", "src", "tree",
];

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum BadUrl {
    #[error("{url} is a page of a repository; give its own address, {repository}")]
    Page { url: String, repository: String },
    #[error("{0} is not one git URL; give each on a line of its own, with nothing beside it")]
    NotOne(String),
}

/// `scheme://…`, or git's short SSH form `user@host:path`.
pub fn looks_like_url(given: &str) -> bool {
    given.contains("://")
        || given
            .split_once(':')
            .is_some_and(|(host, _)| !host.contains('/') && host.contains(['@', '.']))
}

/// The host, with any port that is not the usual one, and the path. `None` for a place on a disk.
fn host_and_path(location: &str) -> Option<(&str, &str)> {
    let (authority, path, usual_port) = match location.split_once("://") {
        _ if location.starts_with('/') => return None,
        Some((scheme, rest)) => {
            let usual_port = match scheme.to_ascii_lowercase().as_str() {
                "file" => return None,
                "http" => ":80",
                "https" => ":443",
                _ => ":22",
            };
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            (authority, path, usual_port)
        }
        None => location.split_once(':').map(|(authority, path)| (authority, path, ":22"))?,
    };
    let host = authority.rsplit('@').next()?;
    Some((host.strip_suffix(usual_port).unwrap_or(host), path.trim_matches('/')))
}

/// The same for every spelling of one repository. Forges ignore letter case and `.git`, and
/// serve it over HTTPS and SSH alike. On a disk each spelling is another folder.
pub fn identity(location: &str) -> String {
    let Some((host, path)) = host_and_path(location) else { return location.to_owned() };
    let whole = format!("{host}/{path}").to_lowercase();
    whole.strip_suffix(".git").unwrap_or(&whole).to_owned()
}

pub fn check(url: &str) -> Result<(), BadUrl> {
    let Some((_, path)) = host_and_path(url) else { return Ok(()) };
    if url.contains(is_separator) || path.contains("://") {
        return Err(BadUrl::NotOne(one_line(url, 200)));
    }
    let bare = path.split(['?', '#']).next().unwrap_or(path).trim_end_matches('/');
    let parts = Vec::from_iter(bare.split('/'));
    // As the last part, or before `.git`, the word may name a repository or its group.
    let is_page = |place: &usize| PAGES.contains(&parts[*place]) && !bare.ends_with(".git");
    let own = (2..parts.len() - 1).find(is_page).unwrap_or(parts.len());
    let own = parts[..own].join("/");
    if own == path {
        return Ok(());
    }
    let site = &url[..url.trim_end_matches('/').len() - path.len()];
    Err(BadUrl::Page {
        url: one_line(url, 200),
        repository: one_line(&format!("{site}{own}"), 200),
    })
}

/// The URLs of one line of a list, which may have several, as a spreadsheet's row does.
pub fn urls_in(line: &str) -> Result<Vec<&str>, BadUrl> {
    let cells = line.split(is_separator).map(|cell| cell.trim_matches(['"', '\'']));
    let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
    match cells[..] {
        _ if !cells.is_empty() && cells.iter().all(|cell| looks_like_url(cell)) => {
            cells.iter().try_for_each(|url| check(url)).map(|()| cells)
        }
        [_, _, ..] if cells.iter().any(|cell| looks_like_url(cell)) => {
            Err(BadUrl::NotOne(one_line(line, 200)))
        }
        _ => Ok(vec![line]),
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '|')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_repository_has_one_identity() {
        for url in [
            "https://git.example/acme/shop",
            "HTTPS://Git.Example:443/ACME/Shop.GIT/",
            "https://reader@git.example/acme/shop.git",
            "git@git.example:Acme/shop.git",
            "ssh://git@git.example:22/acme/shop",
        ] {
            assert_eq!(identity(url), "git.example/acme/shop", "{url}");
        }
        assert_eq!(identity("https://git.example:8443/a/b"), "git.example:8443/a/b");
        for on_disk in ["/srv/Shop.git", "file:///srv/Shop.git", "/srv/a:B", "infrastructure"] {
            assert_eq!(identity(on_disk), on_disk);
        }
    }

    #[test]
    fn a_page_is_refused_with_its_repository() {
        for page in [
            "/tree/main",
            "/blob/main/README.md",
            "/src/branch/main",
            "/-/tree/main",
            "/pull/7/",
            "?tab=readme",
            "/#readme",
        ] {
            let url = format!("https://git.example/acme/shop{page}");
            let repository = "https://git.example/acme/shop".to_owned();
            assert_eq!(check(&url), Err(BadUrl::Page { url: url.clone(), repository }));
        }
        for path in ["acme/tree", "git/acme/issues", "src/tree/x", "a/b/src/shop.git", "a/b/", ""] {
            assert_eq!(check(&format!("https://git.example/{path}")), Ok(()), "{path}");
        }
    }

    #[test]
    fn a_line_has_several_urls_or_is_refused() {
        let (one, other) = ("https://git.example/a/b", "git@git.example:a/c.git");
        for between in [",", ", ", ";", "\t", "\",\""] {
            assert_eq!(urls_in(&format!("{one}{between}{other},")), Ok(vec![one, other]));
        }
        for line in [format!("{one},payments"), format!("{one}{one}")] {
            assert!(matches!(urls_in(&line), Err(BadUrl::NotOne(_))), "{line}");
        }
    }
}
