//! The package index that the operator's pip uses.

use std::collections::BTreeMap;

use async_trait::async_trait;
use nightmend_packages::age_limit::AgeLimit;
use nightmend_packages::{Release, pattern};
use nightmend_sandbox::Command;
use nightmend_testenv::{Patterns, Place, Registry, Result, Toolchain, Tooling};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{PyPi, environment, normalise, version};

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";

#[derive(Deserialize)]
struct Page {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    url: String,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
    /// `false`, `true` or the reason.
    #[serde(default)]
    yanked: serde_json::Value,
    #[serde(default, rename = "upload-time")]
    uploaded: Option<String>,
    #[serde(default, rename = "requires-python")]
    python: Option<String>,
}

async fn files(registry: &Registry, index: &Url, name: &str) -> Result<Vec<File>> {
    let Some((page, body)) = registry.get(index, &format!("{name}/"), ACCEPT).await? else {
        return Ok(Vec::new());
    };
    let mut files =
        serde_json::from_str::<Page>(&body).map_or_else(|_| anchors(&body), |page| page.files);
    for file in &mut files {
        file.url = page.join(&file.url).map(String::from).unwrap_or_default();
    }
    Ok(files)
}

fn anchors(html: &str) -> Vec<File> {
    let anchor = pattern!(r#"(?is)<a\s((?:[^>"']|"[^"]*"|'[^']*')*)>\s*([^<]*?)\s*</a"#);
    let files = anchor.captures_iter(html).filter_map(|found| {
        let url =
            pattern!(r#"href\s*=\s*["']([^"']*)"#).captures(&found[1])?[1].replace("&amp;", "&");
        let hashes =
            url.split_once("#sha256=").map(|(_, hash)| ("sha256".to_owned(), hash.to_owned()));
        let yanked = found[1].contains("data-yanked").into();
        Some(File {
            filename: found[2].to_owned(),
            url,
            hashes: hashes.into_iter().collect(),
            yanked,
            uploaded: pattern!(r#"data-upload-time\s*=\s*["']([^"']*)"#)
                .captures(&found[1])
                .map(|time| time[1].to_owned()),
            python: pattern!(r#"data-requires-python\s*=\s*["']([^"']*)"#)
                .captures(&found[1])
                .map(|range| range[1].replace("&gt;", ">").replace("&lt;", "<")),
        })
    });
    files.collect()
}

fn version_in<'a>(filename: &'a str, name: &str) -> Option<&'a str> {
    if filename.ends_with(".whl") {
        return filename.split('-').nth(1);
    }
    let stem = [".tar.gz", ".zip", ".tar.bz2", ".tgz"]
        .iter()
        .find_map(|suffix| filename.strip_suffix(suffix))?;
    let dash =
        stem.match_indices('-').map(|(at, _)| at).find(|at| normalise(&stem[..*at]) == name)?;
    Some(&stem[dash + 1..])
}

#[async_trait]
impl Tooling for PyPi {
    async fn toolchain(&self, program: &str, place: Place) -> Result<Toolchain> {
        environment::toolchain(program, place).await
    }

    async fn registry(&self, asked: &Toolchain, _used: &Toolchain) -> Result<Registry> {
        let python = async |arguments: &[&str]| {
            let command = Command::default().args([&*asked.program.to_string_lossy()]);
            asked
                .place
                .ask(command.args(arguments.iter().copied()).env("COLUMNS", "2000"), "python")
                .await
        };
        let listed = python(&["-I", "-c", include_str!("pip_settings.py")]).await?;
        let setting = |key: &str| {
            [":env:", "install", "global"].iter().find_map(|section| {
                let value = listed
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("{section}.{key}=")))?;
                Some(value.to_owned())
            })
        };
        let main = match setting("index-url") {
            Some(index) => index,
            // pip's built-in default shows only in its help.
            None => {
                let help: String =
                    python(&["-m", "pip", "install", "--help"]).await?.split_whitespace().collect();
                let default =
                    pattern!(r"--index-url<url>[^(]*\(default(https?://[^)]+)\)").captures(&help);
                default.map(|found| found[1].to_owned()).unwrap_or_default()
            }
        };
        let indexes = nightmend_testenv::words(&format!(
            "{main} {}",
            setting("extra-index-url").unwrap_or_default()
        ));
        let mut registry =
            Registry::new(&indexes, setting("cert").into_iter().map(Into::into).collect())?;
        let (key, source) =
            ("uploaded-prior-to", "`uploaded-prior-to` in this machine's pip settings");
        registry.age_limits = super::age_limits::of_operator();
        registry
            .age_limits
            .extend(setting(key).and_then(|value| AgeLimit::in_days(&value, source)));
        Ok(registry)
    }

    async fn admit_downloads(&self, registry: &mut Registry) -> Result<()> {
        registry.drop_withheld_extras();
        for index in registry.indexes.clone() {
            // Any project's page shows where the files are; uv's is the one that we cannot do without.
            let file = files(registry, &index, "uv").await?.pop();
            if let Some(file) = file.and_then(|file| Url::parse(&file.url).ok()) {
                registry.admit_download(&file).await;
            }
        }
        Ok(())
    }

    /// Each release's record is the sorted SHA-256 hashes of its files.
    async fn releases(&self, registry: &Registry, name: &str) -> Result<Vec<Release>> {
        let mut by_version: BTreeMap<_, Vec<File>> = BTreeMap::new();
        // As in uv, the first index that has a name has it alone, and the main one comes last.
        for index in registry.indexes.iter().skip(1).chain(registry.indexes.first()) {
            if !by_version.is_empty() {
                break;
            }
            for file in files(registry, index, name).await? {
                if let Some(version) = version_in(&file.filename, name).and_then(version) {
                    by_version.entry(version).or_default().push(file);
                }
            }
        }
        let releases = by_version.into_iter().map(|(version, files)| {
            let hashes: std::collections::BTreeSet<_> =
                files.iter().filter_map(|file| file.hashes.get("sha256")).collect();
            let yanked = files.iter().all(|file| file.yanked.is_string() || file.yanked == true);
            let published = files
                .iter()
                .filter_map(|file| nightmend_core::time::parse(file.uploaded.as_ref()?))
                .min();
            let runtime = files.iter().find_map(|file| file.python.clone());
            Release {
                version,
                yanked,
                published,
                runtime,
                requires: Vec::new(),
                record: json!(hashes),
            }
        });
        Ok(releases.collect())
    }

    /// Old pins seldom build on a newer Python.
    fn prefers_older_runtime(&self) -> bool {
        true
    }

    fn shares_downloads(&self) -> bool {
        true
    }

    fn registry_variables(&self) -> &'static [&'static str] {
        &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"]
    }

    fn patterns(&self) -> &'static Patterns {
        &Patterns {
            outage: &[r"status server error|request failed after \d+ retries"],
            start: &[r"Because |The current project"],
            decoration: &[r"^error: No solution found when resolving dependencies( cause:)? "],
            ..Patterns::NONE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_html_page_gives_versions_hashes_and_yanks() {
        let files = anchors(
            "<a href=\"../a/My_Pkg-1.0.tar.gz#sha256=ab\" data-requires-python=\">=3\">My_Pkg-1.0.tar.gz</a><br>\
             <A href='x.whl' data-yanked=''>\n my_pkg-1.1-py3-none-any.whl </A>",
        );
        let read: Vec<_> = files
            .iter()
            .map(|f| (version_in(&f.filename, "my-pkg"), f.hashes.len(), f.yanked == true))
            .collect();
        assert_eq!(read, [(Some("1.0"), 1, false), (Some("1.1"), 0, true)]);
    }
}
