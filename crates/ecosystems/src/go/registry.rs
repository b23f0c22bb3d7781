//! The operator's Go, and the module proxies that it uses.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use nightmend_core::time::{self, Millis};
use nightmend_packages::Release;
use nightmend_sandbox::Command;
use nightmend_testenv::{
    EnvError, Patterns, Place, Registry, Result, Toolchain, Tooling, unrecognised, words,
};
use url::{Host, Url};

use super::modfile::{ModFile, bare};
use super::{Go, version};

async fn environment(program: &str, place: &Place) -> Result<BTreeMap<String, String>> {
    let ask = Command::default()
        .args([program])
        .args(words("env -json GOVERSION GOROOT GOPROXY GOSUMDB GONOSUMDB"));
    let answer = place.ask(ask.env("GOTOOLCHAIN", "local"), "go").await?;
    Ok(serde_json::from_str(&answer).unwrap_or_default())
}

/// The HTTP entries of a `GOPROXY`, where a bare host means HTTPS.
fn proxies(setting: &str) -> Vec<String> {
    let entries = setting
        .split([',', '|'])
        .map(str::trim)
        .take_while(|entry| !matches!(*entry, "off" | "direct"));
    let urls =
        entries.filter(|entry| !entry.is_empty() && !entry.starts_with("file:")).map(|entry| {
            let url =
                if entry.contains("://") { entry.to_owned() } else { format!("https://{entry}") };
            url.replacen("http://localhost", "http://127.0.0.1", usize::from(is_localhost(&url)))
        });
    urls.collect()
}

fn is_localhost(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.host_str() == Some("localhost"))
}

/// Go dials a loopback address itself, and would find only the sandbox's own. With a final dot it
/// takes the address for a name and asks the sandbox's proxy, which reads it as the same address.
fn through_the_sandbox_proxy(url: &Url) -> String {
    let text = url.as_str().trim_end_matches('/');
    match url.host() {
        Some(Host::Ipv4(address)) if address.is_loopback() => {
            text.replacen(&address.to_string(), &format!("{address}."), 1)
        }
        _ => text.to_owned(),
    }
}

/// Proxies serve from file systems that ignore case, so a capital is written `!a`.
fn escape(text: &str) -> String {
    let letters = text.chars().flat_map(|c| {
        c.is_ascii_uppercase().then_some('!').into_iter().chain([c.to_ascii_lowercase()])
    });
    letters.collect()
}

#[async_trait]
impl Tooling for Go {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        let environment = environment(program, &place).await?;
        let release = environment.get("GOVERSION").and_then(|release| release.strip_prefix("go"));
        let Some((release, root)) = release.zip(environment.get("GOROOT")) else {
            return Err(unrecognised(program, "Go 1.16 or later", "go"));
        };
        Ok(Toolchain {
            description: format!("Go {release}"),
            mounts: Vec::from_iter(place.mount(root.as_ref())?),
            place,
            program: Path::new(root).join("bin/go"),
            path: vec![format!("{root}/bin")],
        })
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry> {
        let environment = environment(&asked.program.to_string_lossy(), &asked.place).await?;
        let setting = |name: &str| environment.get(name).cloned().unwrap_or_default();
        let proxies = proxies(&setting("GOPROXY"));
        if proxies.is_empty() {
            return Err(EnvError::Blocked(
            "GOPROXY names no HTTP proxy, and a sandbox cannot fetch from version control; set it with `go env -w`".to_owned(),
        ));
        }
        let mut registry = Registry::new(&proxies, Vec::new())?;
        // `name[+key] [url]`. Go goes there itself if no proxy relays it.
        let database = setting("GOSUMDB");
        let address = match database.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["off"] => None,
            [name] => Some(format!("https://{}", name.split('+').next().unwrap_or(name))),
            [_, url, ..] => Some(url.to_owned()),
        };
        if let Some(url) = address.and_then(|url| Url::parse(&url).ok()) {
            registry.egress.admit(&url);
        }
        let proxies: Vec<String> = registry.indexes.iter().map(through_the_sandbox_proxy).collect();
        registry.settings.insert("GOPROXY".to_owned(), proxies.join(","));
        registry
            .settings
            .extend(["GOSUMDB", "GONOSUMDB"].map(|name| (name.to_owned(), setting(name))));
        Ok(registry)
    }

    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>> {
        let folder = format!("{}/@v", escape(name));
        for index in &registry.indexes {
            let Some((_, list)) =
                registry.get(index, &format!("{folder}/list"), "text/plain").await?
            else {
                continue;
            };
            let versions: Vec<_> =
                list.lines().filter_map(|line| version(bare(line.split(' ').next()?))).collect();
            // Authors retract versions in the `go.mod` of their latest, and `+incompatible` ones have none.
            let latest = versions.iter().max_by_key(|one| {
                (!one.as_str().ends_with("+incompatible"), !one.is_prerelease(), *one)
            });
            let Some(latest) = latest else { return Ok(Vec::new()) };
            let path = format!("{folder}/v{}.mod", escape(latest.as_str()));
            let page = registry.get(index, &path, "text/plain").await?;
            let file = page.as_ref().and_then(|(_, text)| ModFile::parse(text).ok());
            let retracted = file.unwrap_or_default().retracted;
            let spans: Vec<_> = retracted
                .iter()
                .filter_map(|(low, high)| Some(version(low)?..=version(high)?))
                .collect();
            let releases = versions.into_iter().map(|version| Release {
                yanked: spans.iter().any(|span| span.contains(&version)),
                version,
                published: None,
                runtime: None,
                requires: Vec::new(),
                record: serde_json::Value::Null,
            });
            return Ok(releases.collect());
        }
        Ok(Vec::new())
    }

    /// That of the tagged commit, since a proxy does not say when it first saw a version.
    async fn date(
        &self,
        registry: &Registry,
        name: &str,
        release: &Release,
    ) -> Result<Option<Millis>> {
        let path = format!("{}/@v/v{}.info", escape(name), escape(release.version.as_str()));
        for index in &registry.indexes {
            if let Some((_, info)) = registry.get(index, &path, "application/json").await? {
                let info: serde_json::Value = serde_json::from_str(&info).unwrap_or_default();
                return Ok(info["Time"].as_str().and_then(time::parse));
            }
        }
        Ok(None)
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns {
            outage: &[r"reading http\S+ (5\d\d|429)\b"],
            noise: &[r"^go: downloading "],
            start: &[r"go: "],
            ..Patterns::NONE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_proxies_before_the_end_of_the_list_are_used() {
        let listed =
            proxies("file:///m,a.example/go|http://localhost:3000,direct,https://b.example");
        assert_eq!(listed, ["https://a.example/go", "http://127.0.0.1:3000"]);
        assert_eq!(escape("a.example/BigName"), "a.example/!big!name");
    }
}
