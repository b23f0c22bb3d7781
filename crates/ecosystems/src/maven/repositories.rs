//! Where the operator's Maven downloads from, as settings for a sandbox's Maven and Gradle.

use nightmend_packages::pattern;
use nightmend_sandbox::{Command, PROXY_ADDRESS};
use nightmend_testenv::{Registry, Result, Toolchain, cache, quotable};

use super::toolchain;

/// The settings that name the mirror of Maven's default repository, and of all others.
/// `init.gradle` reads them as variables.
const CENTRAL_MIRROR: &str = "NIGHTMEND_CENTRAL_MIRROR";
const OTHERS_MIRROR: &str = "NIGHTMEND_OTHERS_MIRROR";
/// Stands for a repository that a project adds, to learn whether the operator mirrors those too.
const STRANGER: &str = "https://stranger.invalid";

/// Offline and with no plugin, validating an empty project still logs its effective repositories.
pub(super) async fn ask_maven(asked: &Toolchain) -> Result<Registry> {
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>\
         <version>1</version><packaging>pom</packaging><repositories><repository><id>stranger</id>\
         <url>{STRANGER}</url></repository></repositories></project>"
    );
    let ask = Command { path: asked.path.clone(), ..Command::default() }
        .env("JAVA_HOME", toolchain::home(asked))
        .shell(r#"printf %s "$0" > pom.xml && mvn --batch-mode --offline -X validate"#);
    from_log(&asked.place.ask(ask.args([pom]), "java").await?)
}

fn from_log(log: &str) -> Result<Registry> {
    let lists = log.lines().filter(|line| line.contains("] Repositories ("));
    let mut urls = Vec::new();
    for repository in lists.flat_map(|line| pattern!(r"\((http\S+), ([^)]*)\)").captures_iter(line))
    {
        let usable = !repository[1].starts_with(STRANGER) && !repository[2].contains("blocked");
        urls.extend(quotable(&repository[1]).filter(|url| usable && !urls.contains(url)));
    }
    let mut registry = Registry::new(&urls, Vec::new())?;
    for mirror in pattern!(r"Using mirror \S+ \((\S+)\) for (central|stranger) ").captures_iter(log)
    {
        let setting = if &mirror[2] == "central" { CENTRAL_MIRROR } else { OTHERS_MIRROR };
        let url = quotable(&mirror[1]).filter(|url| urls.contains(url));
        registry.settings.extend(url.map(|url| (setting.to_owned(), url)));
    }
    Ok(registry)
}

fn proxy() -> (&'static str, &'static str) {
    PROXY_ADDRESS.split_once(':').unwrap_or_default()
}

pub(super) fn maven_settings(registry: &Registry) -> String {
    let (host, port) = proxy();
    let proxies = ["http", "https"].map(|protocol| {
        format!(
            "<proxy><id>{protocol}</id><protocol>{protocol}</protocol><host>{host}</host>\
             <port>{port}</port></proxy>"
        )
    });
    // The operator's own repositories are listed below as they are, with their mirrors applied.
    let own: String = (0..registry.indexes.len()).map(|number| format!(",!own{number}")).collect();
    let mirrored = [(CENTRAL_MIRROR, "central".to_owned()), (OTHERS_MIRROR, format!("*{own}"))];
    let mirrors = mirrored.iter().filter_map(|(id, of)| {
        let url = registry.settings.get(*id)?;
        Some(format!("<mirror><id>{id}</id><mirrorOf>{of}</mirrorOf><url>{url}</url></mirror>"))
    });
    let listed = |tag: &str| -> String {
        let entry = |(number, url)| format!("<{tag}><id>own{number}</id><url>{url}</url></{tag}>");
        registry.indexes.iter().enumerate().map(entry).collect()
    };
    format!(
        "<settings><localRepository>{}</localRepository><proxies>{}</proxies><mirrors>{}</mirrors>\
         <profiles><profile><id>own</id><repositories>{}</repositories>\
         <pluginRepositories>{}</pluginRepositories></profile></profiles>\
         <activeProfiles><activeProfile>own</activeProfile></activeProfiles></settings>",
        cache("maven"),
        proxies.concat(),
        mirrors.collect::<String>(),
        listed("repository"),
        listed("pluginRepository"),
    )
}

pub(super) fn gradle_properties() -> String {
    let (host, port) = proxy();
    let proxies = ["http", "https"].map(|protocol| {
        let key = format!("systemProp.{protocol}");
        format!("{key}.proxyHost={host}\n{key}.proxyPort={port}\n{key}.nonProxyHosts=\n")
    });
    proxies.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_names_the_mirror_and_neither_the_stranger_nor_what_is_blocked() {
        let registry = from_log(
            "[DEBUG] Using mirror ours (https://me:pw@m.example/jvm) for central (https://c.example).\n\
             [DEBUG] Repositories (dependencies): [stranger (https://stranger.invalid, default, releases), \
             ours (https://me:pw@m.example/jvm, default, releases), old (http://b.example/, default, releases, blocked)]\n\
             [DEBUG] Repositories (plugins)     : [ours (https://me:pw@m.example/jvm, default, releases)]\n",
        )
        .unwrap();
        assert_eq!(Vec::from_iter(&registry.egress.hosts), ["m.example:443"]);
        let settings = maven_settings(&registry);
        assert!(settings.contains("<mirrorOf>central</mirrorOf><url>https://m.example/jvm</url>"));
        assert!(!settings.contains("pw@") && !settings.contains(OTHERS_MIRROR));
    }
}
