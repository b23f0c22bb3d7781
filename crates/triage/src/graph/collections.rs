//! CypherFix's nine collections. They are written once, here, whichever database the graph came from.
//! Each takes the graph both as RedAmon's readers expect it and as its writers store it.

use std::collections::HashSet;

use nightmend_core::graph::Collection;
use nightmend_core::time::Millis;
use serde_json::{Value, json};

use super::walk::{At, Walk, sorted, with};
use super::{certificates, text};

const CHAIN_FINDINGS: [&str; 5] = [
    "exploit_success",
    "credential_found",
    "access_gained",
    "privilege_escalation",
    "vulnerability_confirmed",
];
const TARGETS: &str = "IP|Subdomain|Port|CVE|Domain";
const CVE: &str = "cve=id cvss=cvss_score|cvss description";

/// The label that a collection starts from, and every type of edge that it follows.
pub(super) fn needs(collection: Collection) -> (&'static str, &'static str) {
    match collection {
        Collection::Vulnerabilities => {
            ("Vulnerability", "FOUND_AT BELONGS_TO HAS_ENDPOINT AFFECTS_PARAMETER")
        }
        Collection::CveChains => {
            ("Technology", "HAS_KNOWN_CVE HAS_CWE HAS_CAPEC EXPLOITED_CVE USES_TECHNOLOGY")
        }
        Collection::Secrets => (
            "Domain",
            "HAS_GITHUB_HUNT HAS_REPOSITORY HAS_PATH CONTAINS_SECRET CONTAINS_SENSITIVE_FILE",
        ),
        Collection::Exploits => ("ExploitGvm", "EXPLOITED_CVE HAS_KNOWN_CVE"),
        Collection::Assets => {
            ("Domain", "HAS_SUBDOMAIN BELONGS_TO RESOLVES_TO HAS_PORT RUNS_SERVICE SERVES_URL")
        }
        Collection::ChainFindings => (
            "ChainFinding",
            "FOUND_ON FINDING_RELATES_CVE CREDENTIAL_FOR PRODUCED HAS_STEP NEXT_STEP LED_TO DECISION_PRECEDED",
        ),
        Collection::AttackChains => (
            "AttackChain",
            "CHAIN_TARGETS PRODUCED FAILED_WITH HAS_STEP NEXT_STEP LED_TO DECISION_PRECEDED",
        ),
        Collection::Certificates => ("Certificate", "HAS_CERTIFICATE"),
        Collection::SecurityChecks => ("Vulnerability", "HAS_VULNERABILITY"),
    }
}

pub fn collect<'g>(collection: Collection, walk: &'g Walk<'g>, now: Millis) -> Vec<Value> {
    let roots = walk.roots(needs(collection).0);
    match collection {
        Collection::Vulnerabilities => sorted(roots.map(vulnerability)),
        Collection::CveChains => sorted(roots.filter_map(cve_chain)),
        Collection::Secrets => {
            let path = ">HAS_GITHUB_HUNT GithubHunt >HAS_REPOSITORY GithubRepository";
            sorted(roots.flat_map(|domain| domain.go(path)).map(secrets))
        }
        Collection::Exploits => {
            let cves = At::distinct(roots.flat_map(|exploit| exploit.go(">EXPLOITED_CVE CVE")));
            sorted(cves.into_iter().map(exploits))
        }
        Collection::Assets => {
            let below = |at| either(at, ">HAS_SUBDOMAIN Subdomain", "<BELONGS_TO Subdomain");
            sorted(roots.flat_map(below).flat_map(assets))
        }
        Collection::ChainFindings => {
            sorted(roots.filter(|at| at.has("finding_type", &CHAIN_FINDINGS)).map(chain_finding))
        }
        Collection::AttackChains => {
            sorted(roots.filter(|at| at.has("status", &["completed", "active"])).map(attack_chain))
        }
        Collection::Certificates => sorted(roots.map(|at| certificates::row(at, now))),
        Collection::SecurityChecks => sorted(
            roots.filter(|at| at.get("source") == "security_check").flat_map(security_checks),
        ),
    }
}

fn either<'g>(at: At<'g>, one: &'g str, other: &'g str) -> Vec<At<'g>> {
    At::distinct([at.go(one), at.go(other)].concat())
}

fn rows<'g>(at: At<'g>, path: &'g str, fields: &str) -> Vec<Value> {
    sorted(at.go(path).iter().map(|end| end.row(fields)))
}

/// The least, so that the choice is the same from any database.
fn least(values: impl IntoIterator<Item = Value>) -> Value {
    sorted(values).into_iter().next().unwrap_or_default()
}

fn vulnerability(at: At) -> Value {
    let endpoints = at.go(">FOUND_AT Endpoint").into_iter().map(|endpoint| {
        let sites = either(endpoint, ">BELONGS_TO BaseURL", "<HAS_ENDPOINT BaseURL");
        with(
            endpoint.row("path method"),
            json!({"url": least(sites.iter().map(|site| site.get("url")))}),
        )
    });
    let own = at.row(
        "vuln_id=id name severity source category=category|type cvss_score=cvss_score|cvss description matched_at=matched_at|url \
         template_id solution solution_type qod qod_type cisa_kev cve_ids=cve_ids|cves cwe_ids remediated target_ip target_port target_hostname",
    );
    with(
        own,
        json!({"endpoints": sorted(endpoints), "parameters": rows(at, ">AFFECTS_PARAMETER Parameter", "name type is_injectable")}),
    )
}

fn cve_chain(at: At) -> Option<Value> {
    let cves = at.go(">HAS_KNOWN_CVE CVE");
    let described = cves.iter().map(|cve| {
        let lineage = json!({"cwes": cve.each(">HAS_CWE MitreData", "cwe_id"), "capecs": cve.each(">HAS_CWE MitreData >HAS_CAPEC Capec", "capec_id")});
        with(cve.row(CVE), lineage)
    });
    let more = json!({
        "cves": sorted(described),
        "cwes": at.each(">HAS_KNOWN_CVE CVE >HAS_CWE MitreData", "cwe_id"),
        "capecs": at.each(">HAS_KNOWN_CVE CVE >HAS_CWE MitreData >HAS_CAPEC Capec", "capec_id"),
        "exploit_count": at.go(">HAS_KNOWN_CVE CVE <EXPLOITED_CVE ExploitGvm").len(),
        "used_by": at.each("<USES_TECHNOLOGY BaseURL|IP", "url|address"),
    });
    (!cves.is_empty()).then(|| with(at.row("technology=name version"), more))
}

fn secrets<'g>(repository: At<'g>) -> Value {
    let found = |edge: &'g str, fields: &str| {
        let paths = repository.go(">HAS_PATH GithubPath").into_iter();
        sorted(paths.flat_map(|path| {
            rows(path, edge, fields).into_iter().map(move |row| with(path.row("path"), row))
        }))
    };
    let more = json!({
        "secrets": found(">CONTAINS_SECRET GithubSecret", "secret_type sample"),
        "sensitive_files": found(">CONTAINS_SENSITIVE_FILE GithubSensitiveFile", "secret_type"),
    });
    with(repository.row("repo=name full_name"), more)
}

fn exploits(cve: At) -> Value {
    let exploits =
        rows(cve, "<EXPLOITED_CVE ExploitGvm", "exploit_id=id source target_ip target_port");
    with(
        cve.row(CVE),
        json!({"affected_technologies": cve.each("<HAS_KNOWN_CVE Technology", "name"), "exploits": exploits}),
    )
}

fn assets(subdomain: At) -> Vec<Value> {
    let with_ports = subdomain
        .go(">RESOLVES_TO IP")
        .into_iter()
        .filter(|ip| !ip.go(">HAS_PORT Port").is_empty());
    let row = |ip: At| {
        let services = ip.go(">HAS_PORT Port").into_iter().flat_map(|port| {
            let mut services = rows(port, ">RUNS_SERVICE Service", "service=name product version");
            services.extend(
                services
                    .is_empty()
                    .then(|| json!({"service": null, "product": null, "version": null})),
            );
            services.into_iter().map(move |service| with(port.row("port=number protocol"), service))
        });
        let urls = ip.each(">HAS_PORT Port >RUNS_SERVICE Service >SERVES_URL BaseURL", "url");
        json!({"subdomain": subdomain.get("name"), "ip": ip.get("address"), "services": sorted(services), "urls": urls})
    };
    with_ports.map(row).collect()
}

/// These steps, and all that the two paths lead on to. Only a chain's first step need be joined to it.
fn steps<'g>(mut found: Vec<At<'g>>, direct: &'g str, by_decision: &'g str) -> Vec<At<'g>> {
    let (mut seen, mut done): (HashSet<&str>, _) = (found.iter().map(|step| step.id).collect(), 0);
    while let Some(step) = found.get(done).copied() {
        found.extend(
            either(step, direct, by_decision).into_iter().filter(|next| seen.insert(next.id)),
        );
        done += 1;
    }
    found
}

fn chain_finding(at: At) -> Value {
    let earlier = steps(
        at.go("<PRODUCED ChainStep"),
        "<NEXT_STEP ChainStep",
        "<DECISION_PRECEDED ChainDecision <LED_TO ChainStep",
    );
    let chains = earlier.iter().flat_map(|step| step.go("<HAS_STEP AttackChain"));
    let chain =
        least(chains.map(|chain| chain.row("chain_id chain_status=status attack_path_type")));
    let target = least(at.go(">FOUND_ON IP|Subdomain").iter().map(|end| json!({"target_type": end.label_among(TARGETS), "target_value": end.get("address|name")})));
    let more = json!({
        "target_type": target["target_type"],
        "target_value": target["target_value"],
        "related_cves": at.each(">FINDING_RELATES_CVE CVE", "id"),
        "credential_service": at.each(">CREDENTIAL_FOR Service", "name")[0],
        "chain_id": text(&chain["chain_id"]).or(text(&at.get("chain_id"))),
        "chain_status": chain["chain_status"],
        "attack_path_type": chain["attack_path_type"],
    });
    with(at.row("finding_id finding_type severity title description evidence confidence phase target_ip target_port cve_ids attack_type"), more)
}

fn attack_chain<'g>(at: At<'g>) -> Value {
    let all = steps(
        at.go(">HAS_STEP ChainStep"),
        ">NEXT_STEP ChainStep",
        ">LED_TO ChainDecision >DECISION_PRECEDED ChainStep",
    );
    let count = |edge: &'g str| At::distinct(all.iter().flat_map(|step| step.go(edge))).len();
    let targets = at.go(">CHAIN_TARGETS IP|Subdomain|Port|CVE|Domain");
    let targets = targets.iter().map(|end| {
        let (label, value) = (end.label_among(TARGETS), "address|name|number|id");
        json!({"type": label, "value": end.get(if label == Some("CVE") { "id" } else { value })})
    });
    let more = json!({"targets": sorted(targets), "findings_count": count(">PRODUCED ChainFinding"), "failures_count": count(">FAILED_WITH ChainFailure")});
    with(at.row("chain_id title objective status attack_path_type total_steps successful_steps failed_steps phases_reached final_outcome"), more)
}

fn security_checks(at: At) -> Vec<Value> {
    let mut urls: Vec<Value> =
        at.go("<HAS_VULNERABILITY BaseURL").iter().map(|site| site.get("url")).collect();
    urls.extend(urls.is_empty().then(|| at.get("url|matched_at")));
    let own = at.row("vuln_id=id name severity description category=category|type");
    urls.into_iter().map(|url| with(own.clone(), json!({"affected_url": url}))).collect()
}
