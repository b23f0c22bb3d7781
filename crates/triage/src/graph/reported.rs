//! What imported reports of running sites and machines add to the graph.

use nightmend_core::graph::{Graph, Node};
use nightmend_core::{Evidence, Finding};
use serde_json::{Value, json};
use url::Url;

/// Begins the id of a vulnerability that is a finding already.
pub(super) const IMPORTED: &str = "imported-";

pub fn of_reports(findings: &[Finding]) -> Graph {
    let mut graph = Graph::default();
    // A node, and the edge that leads to it. Returns its id.
    let mut add = |from: Option<(&str, &str)>, label: &str, name: &str, properties: Value| {
        let id = format!("{label} {name}");
        if let Value::Object(properties) = properties {
            let node = Node { labels: vec![label.to_owned()], properties, is_shared: false };
            graph.nodes.insert(id.clone(), node);
        }
        graph.edges.extend(from.map(|(from, kind)| (from.to_owned(), kind.to_owned(), id.clone())));
        id
    };
    for (finding, origin) in findings.iter().filter_map(|finding| Some((finding, finding.live()?)))
    {
        let host = origin.host.clone().unwrap_or_default();
        let (source, ip) = (
            if origin.quality.is_some() { Some("gvm") } else { finding.scanner.as_deref() },
            origin.hosts().find(|host| host.parse::<std::net::IpAddr>().is_ok()),
        );
        let properties = json!({
            "id": format!("{IMPORTED}{}", finding.fingerprint), "name": finding.title, "severity": finding.severity, "source": source,
            "cvss_score": finding.cvss, "matched_at": finding.path, "template_id": finding.rule, "solution": finding.advice, "qod": origin.quality,
            "cve_ids": Vec::from_iter(finding.cves()), "cwe_ids": finding.cwes, "target_ip": ip, "target_port": origin.port, "target_hostname": host,
        });
        let flaw = add(None, "Vulnerability", finding.fingerprint.as_str(), properties);
        if let Some(name) = &origin.parameter {
            add(Some((&flaw, "AFFECTS_PARAMETER")), "Parameter", name, json!({"name": name}));
        }
        let url = Url::parse(&finding.path).ok().filter(|_| origin.evidence == Evidence::Web);
        let site = url.as_ref().map(|url| url.origin().ascii_serialization());
        if let Some((url, site)) = url.as_ref().zip(site.as_ref()) {
            let endpoint = add(
                Some((&flaw, "FOUND_AT")),
                "Endpoint",
                &finding.path,
                json!({"path": url.path()}),
            );
            add(Some((&endpoint, "BELONGS_TO")), "BaseURL", site, json!({"url": site}));
        }
        let Some((ip, port)) = ip.zip(origin.port) else { continue };
        let (domain, socket) = (add(None, "Domain", "", json!({})), format!("{ip} {port}"));
        let subdomain =
            add(Some((&domain, "HAS_SUBDOMAIN")), "Subdomain", &host, json!({"name": host}));
        let machine = add(Some((&subdomain, "RESOLVES_TO")), "IP", ip, json!({"address": ip}));
        let open = add(Some((&machine, "HAS_PORT")), "Port", &socket, json!({"number": port}));
        if let Some((url, site)) = url.zip(site) {
            let service = add(
                Some((&open, "RUNS_SERVICE")),
                "Service",
                &socket,
                json!({"name": url.scheme()}),
            );
            add(Some((&service, "SERVES_URL")), "BaseURL", &site, json!({"url": site}));
        }
    }
    graph
}
