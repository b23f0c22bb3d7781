//! The findings that the collections' rows stand for.

use std::collections::{BTreeSet, HashMap};

use nightmend_core::graph::{Collection, Collections, Intel};
use nightmend_core::text::one_line;
use nightmend_core::{Evidence, Finding, FindingKind, Origin, Severity, Signal};
use serde_json::Value;
use url::Url;

use super::reported::IMPORTED;
use super::{certificates, is_public, is_true, items, number, text};

/// A finding, and the `owner/name` of the repository that it was seen in, if it was.
pub struct Sighted {
    pub finding: Finding,
    pub repository: Option<String>,
}

fn rows(collections: &Collections, collection: Collection) -> &[Value] {
    collections.get(&collection).map_or(&[], Vec::as_slice)
}

pub fn intel(collections: &Collections) -> Intel {
    let exploited = rows(collections, Collection::Exploits)
        .iter()
        .flat_map(|row| ids(&row["cve"], "CVE-"))
        .collect();
    let cves = rows(collections, Collection::CveChains).iter().flat_map(|row| items(&row["cves"]));
    let capecs = cves.filter_map(|cve| {
        Some((ids(&cve["cve"], "CVE-").pop()?, BTreeSet::from_iter(ids(&cve["capecs"], "CAPEC-"))))
    });
    let exposed =
        addresses(collections).filter(|(_, ip)| is_public(ip)).map(|(name, _)| name).collect();
    Intel { exploited, capecs: capecs.filter(|(_, capecs)| !capecs.is_empty()).collect(), exposed }
}

/// Each host's name, with an address of it.
fn addresses(collections: &Collections) -> impl Iterator<Item = (String, String)> {
    rows(collections, Collection::Assets)
        .iter()
        .filter_map(|row| Some((text(&row["subdomain"])?.to_lowercase(), text(&row["ip"])?)))
}

pub fn findings(collections: &Collections) -> Vec<Sighted> {
    let of = |collection| rows(collections, collection).iter();
    let chains: HashMap<_, _> = of(Collection::AttackChains)
        .filter_map(|chain| Some((chain["chain_id"].as_str()?, chain)))
        .collect();
    let is_listed_elsewhere = |row: &&Value| {
        row["source"] == "security_check"
            || row["vuln_id"].as_str().is_some_and(|id| id.starts_with(IMPORTED))
    };
    let remedied: BTreeSet<_> = of(Collection::Vulnerabilities)
        .filter(|row| is_true(&row["remediated"]))
        .filter_map(|row| row["vuln_id"].as_str())
        .collect();
    let is_open = |row: &&Value| {
        !is_true(&row["remediated"])
            && row["vuln_id"].as_str().is_none_or(|id| !remedied.contains(id))
    };
    let mut live: Vec<Finding> =
        (of(Collection::Vulnerabilities)
            .filter(|row| !is_listed_elsewhere(row))
            .filter(is_open)
            .flat_map(vulnerability))
        .chain(of(Collection::SecurityChecks).filter(is_open).map(security_check))
        .chain(of(Collection::CveChains).flat_map(technology))
        .chain(of(Collection::Exploits).flat_map(exploit))
        .chain(of(Collection::ChainFindings).map(|row| {
            attack(row, row["chain_id"].as_str().and_then(|id| chains.get(id).copied()))
        }))
        .chain(of(Collection::Certificates).flat_map(certificate))
        .collect();
    name_machines(&mut live, collections);
    let live = live.into_iter().map(|finding| Sighted { finding, repository: None });
    live.chain(of(Collection::Secrets).flat_map(secrets)).collect()
}

/// One tool knows a machine by its name and another by its address. An address that several names share stays as it is.
fn name_machines(findings: &mut [Finding], collections: &Collections) {
    let (mut address_of, mut name_of) = (HashMap::new(), HashMap::<String, Option<String>>::new());
    for (name, ip) in addresses(collections) {
        name_of
            .entry(ip.clone())
            .and_modify(|known| _ = known.take_if(|known| *known != name))
            .or_insert(Some(name.clone()));
        address_of.entry(name).or_insert(ip);
    }
    for origin in findings.iter_mut().filter_map(|finding| finding.imported.as_mut()) {
        let Some(host) = &origin.host else { continue };
        match name_of.get(host).cloned().flatten() {
            Some(name) => origin.ip = origin.host.replace(name),
            None => origin.ip = origin.ip.take().or(address_of.get(host).cloned()),
        }
    }
}

/// "CVE-2021-44228", "CWE-79": in capitals, and with the prefix where only a number was stored.
fn ids(value: &Value, prefix: &str) -> Vec<String> {
    let words = items(value)
        .iter()
        .filter_map(text)
        .flat_map(|list| list.split([',', ' ']).map(str::to_uppercase).collect::<Vec<_>>());
    let whole =
        words.map(|id| if id.parse::<u32>().is_ok() { format!("{prefix}{id}") } else { id });
    whole.filter(|id| id.starts_with(prefix) && id.len() < 30).collect()
}

fn first(row: &Value, fields: &[&str]) -> Option<String> {
    fields.iter().find_map(|field| text(&row[field]))
}

/// Seen at a URL, or else on a host. A query is left off, since it may hold a secret or a payload.
fn seen_at(
    address: Option<String>,
    row: &Value,
    rule: &str,
    detail: impl FnOnce(&mut Origin),
) -> Finding {
    let url = address.as_ref().and_then(|address| {
        Url::parse(&if address.contains("://") {
            address.clone()
        } else {
            format!("host://{address}")
        })
        .ok()
    });
    let is_site = url.as_ref().is_some_and(|url| url.scheme().starts_with("http"));
    let mut origin = Origin::of(if is_site { Evidence::Web } else { Evidence::Host });
    origin.host = url
        .as_ref()
        .and_then(Url::host_str)
        .map(str::to_owned)
        .or(address)
        .map(|host| host.to_lowercase());
    origin.port = url
        .as_ref()
        .and_then(Url::port_or_known_default)
        .or(text(&row["target_port"]).and_then(|port| port.parse().ok()));
    origin.ip = text(&row["target_ip"]).filter(|ip| origin.host.as_ref() != Some(ip));
    let path = match (url.filter(|_| is_site), origin.port) {
        (Some(url), _) => url.origin().ascii_serialization() + url.path(),
        (None, port) => {
            origin.host.iter().cloned().chain(port.map(|port| format!(":{port}"))).collect()
        }
    };
    detail(&mut origin);
    let cvss = ["cvss_score", "cvss"]
        .iter()
        .find_map(|field| number(&row[field]))
        .filter(|score| (0.1..=10.0).contains(score));
    let severity = text(&row["severity"]).and_then(|word| {
        if word.eq_ignore_ascii_case("log") { Some(Severity::Info) } else { word.parse().ok() }
    });
    let severity = severity.or(cvss.map(Severity::from_cvss)).unwrap_or(Severity::Medium);
    let cves: BTreeSet<String> =
        ["cve_ids", "related_cves"].iter().flat_map(|field| ids(&row[field], "CVE-")).collect();
    Finding {
        aliases: cves.into_iter().filter(|cve| cve != rule).collect(),
        severity,
        title: one_line(
            &first(row, &["name", "title", "description"]).unwrap_or(rule.to_owned()),
            200,
        ),
        cvss,
        cwes: ["cwe_ids", "cwes"].iter().flat_map(|field| ids(&row[field], "CWE-")).collect(),
        kev: is_true(&row["cisa_kev"]),
        noise: (severity == Severity::Info && origin.proofs.is_empty())
            .then(|| "only informational".to_owned()),
        advice: text(&row["solution"]),
        scanner: Some(text(&row["source"]).unwrap_or("graph".to_owned())),
        imported: Some(origin),
        ..Finding::new(FindingKind::External, &one_line(rule, 200), &path, "")
    }
}

fn vulnerability(row: &Value) -> Vec<Finding> {
    let endpoints = items(&row["endpoints"]).iter().filter_map(|endpoint| {
        Some(format!(
            "{}/{}",
            text(&endpoint["url"])?.trim_end_matches('/'),
            text(&endpoint["path"]).unwrap_or_default().trim_start_matches('/')
        ))
    });
    let mut addresses: Vec<Option<String>> = endpoints.map(Some).collect();
    addresses.extend(
        addresses.is_empty().then(|| first(row, &["matched_at", "target_hostname", "target_ip"])),
    );
    let parameters = items(&row["parameters"]);
    let injectable = parameters.iter().find(|parameter| is_true(&parameter["is_injectable"]));
    let rule = first(row, &["template_id", "name", "vuln_id"]).unwrap_or_default();
    let detail = |origin: &mut Origin| {
        origin.parameter = injectable.and_then(|parameter| text(&parameter["name"]));
        origin.proofs.extend(injectable.map(|_| Signal::InjectableParam));
        origin.quality = number(&row["qod"]).map(|quality| quality as u8);
        origin.category = text(&row["category"]).map(|name| one_line(&name.to_lowercase(), 40));
    };
    addresses.into_iter().map(|address| seen_at(address, row, &rule, detail)).collect()
}

fn security_check(row: &Value) -> Finding {
    let rule = first(row, &["category", "name", "vuln_id"]).unwrap_or_default();
    let finding = seen_at(text(&row["affected_url"]), row, &rule, |origin| {
        origin.category = Some("misconfiguration".to_owned())
    });
    Finding { scanner: Some("security_check".to_owned()), ..finding }
}

/// The whole machine's, whichever of its URLs showed it.
fn on_host(
    address: Option<String>,
    row: &Value,
    rule: &str,
    detail: impl FnOnce(&mut Origin),
) -> Finding {
    let host = address.map(|address| {
        Url::parse(&address)
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or(address)
    });
    seen_at(host, row, rule, detail)
}

fn each_or_none(values: &[&Value]) -> Vec<Option<String>> {
    let all: Vec<_> =
        values.iter().flat_map(|value| items(value)).filter_map(text).map(Some).collect();
    if all.is_empty() { vec![None] } else { all }
}

fn technology(row: &Value) -> Vec<Finding> {
    let detail = |origin: &mut Origin| {
        (origin.component, origin.version) = (text(&row["technology"]), text(&row["version"]));
        origin.category = Some("dependency".to_owned());
    };
    let cves: Vec<_> = items(&row["cves"])
        .iter()
        .filter_map(|cve| Some((cve, ids(&cve["cve"], "CVE-").pop()?)))
        .collect();
    let hosts = each_or_none(&[&row["used_by"]]);
    hosts
        .iter()
        .flat_map(|host| cves.iter().map(move |(cve, id)| on_host(host.clone(), cve, id, detail)))
        .collect()
}

/// One that names no machine only raises the score of the technologies that have its CVE.
fn exploit(row: &Value) -> Vec<Finding> {
    let Some(cve) = ids(&row["cve"], "CVE-").pop() else { return Vec::new() };
    let is_placed_elsewhere =
        |host: &Option<String>| host.is_none() && !items(&row["affected_technologies"]).is_empty();
    let hosts: BTreeSet<_> =
        items(&row["exploits"]).iter().map(|exploit| text(&exploit["target_ip"])).collect();
    hosts
        .into_iter()
        .filter(|host| !is_placed_elsewhere(host))
        .map(|host| on_host(host, row, &cve, |_| {}))
        .collect()
}

fn attack(row: &Value, chain: Option<&Value>) -> Finding {
    let kind = row["finding_type"].as_str().unwrap_or_default();
    let proof = match kind {
        "exploit_success" => Some(Signal::ChainExploitSuccess),
        "access_gained" | "privilege_escalation" => Some(Signal::ChainAccessGained),
        "credential_found" => Some(Signal::ChainCredential),
        _ => None,
    };
    let name =
        chain.and_then(|chain| first(chain, &["title", "chain_id"])).or(text(&row["chain_id"]));
    let steps = chain
        .iter()
        .flat_map(|chain| items(&chain["phases_reached"]))
        .filter_map(text)
        .chain([kind.replace('_', " ")]);
    let rule = format!("{kind} {}", first(row, &["finding_id", "title"]).unwrap_or_default());
    let mut finding =
        on_host(first(row, &["target_value", "target_ip"]), row, rule.trim_end(), |origin| {
            origin.proofs.extend(proof);
            origin.chain = Some(format!(
                "{}: {}",
                name.as_deref().unwrap_or("An attack"),
                steps.collect::<Vec<_>>().join(" → ")
            ));
        });
    if proof == Some(Signal::ChainCredential) {
        finding.title = format!(
            "An attack found a credential{}",
            text(&row["credential_service"]).map(|name| format!(" for {name}")).unwrap_or_default()
        );
        finding.advice =
            Some("Rotate it. The graph's own record of the attack has the details.".to_owned());
    }
    finding
}

fn certificate(row: &Value) -> Vec<Finding> {
    let (status, weakness) =
        (row["cert_status"].as_str().unwrap_or_default(), certificates::weakness(row));
    let (fault, severity) = match (status, weakness) {
        ("expired", _) => ("has expired", Severity::High),
        (_, Some(weakness)) => (weakness, Severity::Medium),
        ("expiring_soon", _) => ("expires within 30 days", Severity::Low),
        _ => return Vec::new(),
    };
    let detail = |origin: &mut Origin| {
        origin.proofs.extend(
            (status == "expired")
                .then_some(Signal::CertExpired)
                .into_iter()
                .chain(weakness.map(|_| Signal::CertWeak)),
        );
        origin.category = Some("certificate".to_owned());
    };
    let subject = text(&row["subject_cn"]).unwrap_or_default();
    let hosts = each_or_none(&[if items(&row["baseurl_urls"]).is_empty() {
        &row["ip_addresses"]
    } else {
        &row["baseurl_urls"]
    }]);
    let finding = |host: Option<String>| Finding {
        title: one_line(&format!("The certificate {subject} {fault}"), 200),
        severity,
        advice: Some("Replace it with a current one from a trusted authority.".to_owned()),
        ..on_host(host, row, &format!("certificate {subject}"), detail)
    };
    hosts.into_iter().map(finding).collect()
}

fn secrets(row: &Value) -> Vec<Sighted> {
    let repository = first(row, &["full_name", "repo"]);
    let sighted = |secret: &Value| {
        let kind = one_line(&text(&secret["secret_type"]).unwrap_or("secret".to_owned()), 100);
        // RedAmon lists private addresses among its secrets.
        let is_address = kind
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| matches!(word, "ip" | "ipv4" | "ipv6"));
        let finding = Finding {
            severity: if is_address { Severity::Low } else { Severity::High },
            title: format!("A secret of the kind {kind}"),
            cwes: vec!["CWE-798".to_owned()],
            advice: Some("Rotate it, and take it out of the repository.".to_owned()),
            scanner: Some("graph".to_owned()),
            imported: Some(Origin::of(Evidence::Secret)),
            ..Finding::new(
                FindingKind::Secret,
                &kind,
                &text(&secret["path"]).unwrap_or_default(),
                "",
            )
        };
        Sighted { finding, repository: repository.clone() }
    };
    items(&row["secrets"]).iter().chain(items(&row["sensitive_files"])).map(sighted).collect()
}
