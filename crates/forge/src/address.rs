//! Which part of a git URL names the forge, and which the repository.

/// How a kind of forge lays out its addresses.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// Where its API is, below the address of its pages.
    pub api_path: &'static str,
    /// The origin and the API of its maker's own service, which needs no `forge` in the settings.
    pub hosted: Option<(&'static str, &'static str)>,
    pub has_subgroups: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub api_root: String,
    /// A user or a group, with any subgroups.
    pub owner: String,
    /// The owner and the name.
    pub repository: String,
}

/// The origin of a forge's pages, and the path. For SSH that origin is the same host, over HTTPS.
fn split(url: &str) -> Option<(String, &str)> {
    let (origin, path) = match url.split_once("://") {
        Some((scheme, rest)) if !scheme.eq_ignore_ascii_case("ssh") => {
            rest.split_once('/').map(|(host, path)| (format!("{scheme}://{host}"), path))?
        }
        ssh => {
            let (host, path) = ssh.map_or(url.split_once(':'), |(_, rest)| rest.split_once('/'))?;
            (format!("https://{}", host.rsplit('@').next()?.split(':').next()?), path)
        }
    };
    let path = path.trim_matches('/');
    Some((origin, path.strip_suffix(".git").unwrap_or(path)))
}

impl Layout {
    pub fn hosts(self, url: &str) -> bool {
        let both = self.hosted.zip(split(url));
        both.is_some_and(|((hosted, _), (origin, _))| origin.eq_ignore_ascii_case(hosted))
    }

    /// A forge may be served under a path. With no subgroups, that is all before the last two names.
    /// With them, nothing but the operator's `api_url` can tell that path from a group.
    pub fn address(self, url: &str, api_url: Option<&str>) -> Option<Address> {
        let (origin, path) = split(url)?;
        let api_url = api_url.map(|api| api.trim_end_matches('/'));
        let repository = if self.has_subgroups {
            let site = api_url.and_then(|api| split(api.strip_suffix(self.api_path)?));
            // Paths over SSH never have it.
            let site = site.filter(|_| url.starts_with("http"));
            site.and_then(|(_, base)| path.strip_prefix(base)?.strip_prefix('/')).unwrap_or(path)
        } else {
            path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
        };
        let base = path.strip_suffix(repository)?;
        let api_root = match (api_url, self.hosted.filter(|_| self.hosts(url))) {
            (_, Some(_)) if !base.is_empty() => return None,
            (Some(api), _) | (None, Some((_, api))) => api.to_owned(),
            // Over SSH, those are folders on the server.
            (None, None) if !url.starts_with("http") => format!("{origin}{}", self.api_path),
            (None, None) => format!("{origin}/{base}{}", self.api_path.trim_start_matches('/')),
        };
        let owner = repository.rsplit_once('/')?.0.to_owned();
        Some(Address { api_root, owner, repository: repository.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: Layout = Layout {
        api_path: "/api",
        hosted: Some(("https://hosted.example", "https://api.hosted.example")),
        has_subgroups: false,
    };
    const NESTED: Layout = Layout { has_subgroups: true, ..FLAT };

    fn read(layout: Layout, url: &str, api_url: Option<&str>) -> String {
        let shown = |at: Address| format!("{} {} {}", at.api_root, at.owner, at.repository);
        layout.address(url, api_url).map(shown).unwrap_or_default()
    }

    #[test]
    fn every_form_of_address_names_the_same_repository() {
        for start in ["https://h.example/", "git@h.example:", "ssh://git@h.example:2222/"] {
            for end in ["r", "r.git", "r.git/"] {
                let read = |layout, owner| read(layout, &format!("{start}{owner}{end}"), None);
                assert_eq!(read(FLAT, "o/"), "https://h.example/api o o/r");
                assert_eq!(read(NESTED, "o/"), "https://h.example/api o o/r");
                assert_eq!(read(NESTED, "g/s/t/"), "https://h.example/api g/s/t g/s/t/r");
                assert_eq!(read(FLAT, "") + &read(NESTED, ""), "");
            }
        }
    }

    #[test]
    fn the_path_that_a_forge_is_served_under_is_no_group() {
        let (url, api) = ("http://h.example:3000/git/g/s/r", "http://h.example:3000/git/api");
        assert_eq!(read(FLAT, "http://h.example:3000/git/o/r", None), format!("{api} o o/r"));
        assert_eq!(read(FLAT, "git@h.example:repos/o/r", None), "https://h.example/api o o/r");
        assert_eq!(read(NESTED, url, Some(&format!("{api}/"))), format!("{api} g/s g/s/r"));
        assert_eq!(
            read(NESTED, "git@h.example:git/s/r", Some(api)),
            format!("{api} git/s git/s/r")
        );
        assert_eq!(
            read(NESTED, "http://h.example/gits/r", Some(api)),
            format!("{api} gits gits/r")
        );
    }

    #[test]
    fn a_hosted_service_has_its_own_api_and_lies_under_no_path() {
        let api = "https://api.hosted.example";
        assert_eq!(read(FLAT, "git@Hosted.example:o/r", None), format!("{api} o o/r"));
        assert_eq!(read(NESTED, "https://hosted.example/g/s/r", None), format!("{api} g/s g/s/r"));
        assert_eq!(read(FLAT, "git@hosted.example:g/s/r", None), "");
    }
}
