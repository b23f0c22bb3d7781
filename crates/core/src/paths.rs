//! Paths inside a repository: relative, with forward slashes, the root being the empty string.

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The path itself, and then each folder that holds it, up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// `path` as seen from `folder`, if it lies inside.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Where `relative` leads from `folder`; `None` if it leaves the repository.
pub fn resolve(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Whether `path` can be written below a folder without leaving it or touching `.git`.
pub fn is_plain(path: &str) -> bool {
    path.split('/')
        .all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolving_stays_inside_the_repository() {
        assert_eq!(resolve("a/b", "../c.txt").as_deref(), Some("a/c.txt"));
        assert_eq!(resolve("", "./c.txt").as_deref(), Some("c.txt"));
        assert_eq!(resolve("a", "../../c.txt"), None);
        assert_eq!(resolve("a", "/etc/passwd"), None);
    }

    #[test]
    fn plain_paths_exclude_git_and_parents() {
        assert!(is_plain("src/.gitignore"));
        for path in ["../x", "a/.GIT/config", "/x", "a//b", ""] {
            assert!(!is_plain(path), "{path}");
        }
    }
}
