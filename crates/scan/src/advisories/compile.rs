//! Reads the records, merges aliases, and adds what KEV and EPSS know.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use nightmend_config::MB;
use nightmend_core::Severity;
use nightmend_core::text::{Text, one_line};
use nightmend_packages::Reader;

use super::advisory::{Advisory, Claim};
use super::index::Summary;
use super::osv::{self, Record};
use super::signals::{self, Threat};
use super::sources::Sources;

const MAX_RECORD_BYTES: u64 = 20 * MB;

/// One record's word on one package.
struct Part {
    id: String,
    names: BTreeSet<String>,
    summary: Option<String>,
    details: String,
    cvss: Option<f64>,
    stated: Option<Severity>,
    cwes: Vec<String>,
    notice: Option<String>,
    malicious: bool,
    claim: Claim,
}

pub(super) fn compile(
    sources: &Sources,
    reader: &dyn Reader,
) -> (BTreeMap<String, Vec<Advisory>>, Summary) {
    let mut summary = Summary::default();
    let mut parts: BTreeMap<String, Vec<Part>> = BTreeMap::new();
    for path in &sources.osv {
        let outcome = each_record(path, |name, text| match serde_json::from_str::<Record>(text) {
            Ok(record) if record.withdrawn.is_some() => {}
            Ok(record) => split(&record, reader)
                .for_each(|(package, part)| parts.entry(package).or_default().push(part)),
            Err(cause) => {
                let what = format!("{name} ({})", one_line(&cause.to_string(), 100));
                match osv::subjects(text) {
                    Some(packages) => {
                        for package in packages.iter().filter_map(|one| one.name_in(reader)) {
                            summary.malformed.entry(package).or_default().push(what.clone());
                        }
                    }
                    None => summary.unreadable.push(what),
                }
            }
        });
        summary
            .unreadable
            .extend(outcome.err().map(|cause| format!("{} ({cause})", path.display())));
    }
    let kev = signal("KEV", &sources.kev, signals::kev, &mut summary.notes);
    let epss = signal("EPSS", &sources.epss, signals::epss, &mut summary.notes);
    let merge_all = |parts| {
        group_aliases(parts).into_iter().map(|group| merge(group, &kev, &epss)).collect::<Vec<_>>()
    };
    let advisories: BTreeMap<_, _> =
        parts.into_iter().map(|(package, parts)| (package, merge_all(parts))).collect();
    summary.advisories = advisories.values().map(Vec::len).sum();
    (advisories, summary)
}

pub(super) fn threats(sources: &Sources) -> (BTreeMap<String, Threat>, Summary) {
    let mut summary = Summary::default();
    let kev = signal("KEV", &sources.kev, signals::kev, &mut summary.notes);
    let epss = signal("EPSS", &sources.epss, signals::epss, &mut summary.notes);
    let threat = |cve: &String| {
        (cve.clone(), Threat { kev: kev.contains(cve), epss: epss.get(cve).copied() })
    };
    (kev.iter().chain(epss.keys()).map(threat).collect(), summary)
}

fn signal<T: Default>(
    feed: &str,
    path: &Option<PathBuf>,
    read: fn(&Path) -> Result<T, String>,
    notes: &mut Vec<String>,
) -> T {
    let outcome = match path {
        Some(path) => {
            read(path).map_err(|cause| format!("{} cannot be read ({cause})", path.display()))
        }
        None => Err(format!("the advisories hold no {feed} file")),
    };
    outcome.unwrap_or_else(|cause| {
        notes.push(format!("{cause}, so the ranking lacks {feed}"));
        T::default()
    })
}

fn each_record(
    path: &Path,
    mut visit: impl FnMut(&str, &str),
) -> Result<(), Box<dyn std::error::Error>> {
    let mut read = |name: &str, source: &mut dyn Read| -> std::io::Result<()> {
        let mut bytes = Vec::new();
        source.take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
        visit(name, &Text::decode(&bytes).map(|text| text.content).unwrap_or_default());
        Ok(())
    };
    let mut file = std::io::BufReader::new(std::fs::File::open(path)?);
    if path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("zip")) {
        return Ok(read(&path.display().to_string(), &mut file)?);
    }
    let mut archive = zip::ZipArchive::new(file)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        // macOS adds a `._` companion for each file that it zips.
        if name.to_ascii_lowercase().ends_with(".json")
            && !nightmend_core::paths::file_name(&name).starts_with('.')
        {
            read(&name, &mut entry)?;
        }
    }
    Ok(())
}

fn split(record: &Record, reader: &dyn Reader) -> impl Iterator<Item = (String, Part)> {
    let mut claims: BTreeMap<String, Claim> = BTreeMap::new();
    for affected in &record.affected {
        if let Some(package) = affected.package.name_in(reader) {
            affected.extend(claims.entry(package).or_default(), reader);
        }
    }
    claims.into_iter().map(|(package, claim)| {
        let part = Part {
            id: record.id.clone(),
            names: record.aliases.iter().chain([&record.id]).cloned().collect(),
            summary: record
                .summary
                .as_deref()
                .filter(|summary| !summary.is_empty())
                .map(|summary| one_line(summary, 200)),
            details: one_line(
                record.details.as_deref().unwrap_or_default().lines().next().unwrap_or_default(),
                200,
            ),
            cvss: record.cvss(),
            stated: record.stated_severity(),
            cwes: record.cwes().map(str::to_owned).collect(),
            notice: record
                .informational()
                .filter(|kind| *kind != "unsound")
                .map(|kind| one_line(kind, 40)),
            malicious: record.is_malicious(),
            claim: Claim { is_final: record.id.starts_with("MAL-"), ..claim },
        };
        (package, part)
    })
}

/// Records that share any name belong together, however long the chain.
fn group_aliases(parts: Vec<Part>) -> Vec<Vec<Part>> {
    let mut groups: Vec<Vec<Part>> = Vec::new();
    for part in parts {
        let linked = groups.extract_if(.., |group| {
            group.iter().any(|other| !other.names.is_disjoint(&part.names))
        });
        let mut joined: Vec<Part> = linked.flatten().collect();
        joined.push(part);
        groups.push(joined);
    }
    groups
}

fn merge(mut parts: Vec<Part>, kev: &HashSet<String>, epss: &HashMap<String, f64>) -> Advisory {
    parts.sort_by_key(|part| (!part.id.starts_with("GHSA-"), part.id.clone()));
    let names: BTreeSet<&String> = parts.iter().flat_map(|part| &part.names).collect();
    // An alias may name the GHSA record before that is published; using it now keeps the id steady.
    let id = Some(&parts[0].id)
        .into_iter()
        .chain(names.iter().copied())
        .find(|name| name.starts_with("GHSA-"))
        .unwrap_or(&parts[0].id);
    let cvss = parts.iter().filter_map(|part| part.cvss).reduce(f64::max);
    let malicious = parts.iter().any(|part| part.malicious);
    let notice = parts.iter().find_map(|part| part.notice.clone()).filter(|_| !malicious);
    let severity = match (&notice, cvss) {
        _ if malicious => Severity::Critical,
        (Some(_), _) => Severity::Info,
        (None, Some(score)) => Severity::from_cvss(score),
        (None, None) => {
            parts.iter().filter_map(|part| part.stated).max().unwrap_or(Severity::Medium)
        }
    };
    let cwes = BTreeSet::from_iter(parts.iter().flat_map(|part| part.cwes.clone()));
    Advisory {
        id: one_line(id, 100),
        aliases: names.iter().filter(|name| **name != id).map(|name| one_line(name, 100)).collect(),
        summary: parts
            .iter()
            .find_map(|part| part.summary.clone())
            .unwrap_or_else(|| parts[0].details.clone()),
        severity,
        cvss,
        cwes: Vec::from_iter(cwes),
        kev: names.iter().any(|name| kev.contains(*name)),
        epss: names.iter().filter_map(|name| epss.get(*name).copied()).reduce(f64::max),
        notice,
        malicious,
        claims: parts.iter().map(|part| part.claim.clone()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nightmend_core::Ecosystem;
    use nightmend_packages::Version;
    use serde_json::{Value, json};

    /// Events are written "i0 f1.2 l3 x4": introduced, fixed, last affected, limit.
    fn record(id: &str, aliases: &[&str], events: &str) -> Value {
        let kinds = [("i", "introduced"), ("f", "fixed"), ("l", "last_affected"), ("x", "limit")];
        let event = |word: &str| json!({kinds.iter().find(|kind| word.starts_with(kind.0)).unwrap().1: &word[1..]});
        let ranges = json!([{"type": "ECOSYSTEM", "events": events.split_whitespace().map(event).collect::<Vec<_>>()}]);
        json!({"id": id, "aliases": aliases, "affected": [{"package": {"ecosystem": "PyPI", "name": "A_b"}, "ranges": ranges}]})
    }

    fn merged(records: &[Value]) -> Vec<Advisory> {
        let records: Vec<Record> =
            records.iter().map(|r| serde_json::from_value(r.clone()).unwrap()).collect();
        let parts = records
            .iter()
            .flat_map(|record| split(record, nightmend_ecosystems::of(Ecosystem::PyPi)))
            .map(|(_, part)| part)
            .collect();
        let (kev, epss) = (["CVE-1".to_owned()].into(), [("CVE-1".to_owned(), 0.5)].into());
        group_aliases(parts).into_iter().map(|group| merge(group, &kev, &epss)).collect()
    }

    /// For each version: "-" if safe, "!" if affected with no fix, or else the fix.
    fn outcomes(records: &[Value], versions: &str) -> String {
        let exposure = merged(records)[0].exposure(nightmend_ecosystems::of(Ecosystem::PyPi));
        let outcome = |text| match Version::parse_pep440(text).unwrap() {
            version if exposure.affects(&version) => {
                exposure.fix_for(&version).map_or("!".into(), Version::to_string)
            }
            _ => "-".to_owned(),
        };
        versions.split(' ').map(outcome).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranges_follow_the_schema_whatever_their_order() {
        let one = |events, versions| outcomes(&[record("A", &[], events)], versions);
        assert_eq!(one("f2.5 i2 f1.2 i0", "0a1 1.2 2 2.5"), "1.2 - 2.5 -");
        assert_eq!(one("i1 l1.5", "0.9 1.5 1.6"), "- ! -");
        assert_eq!(one("i1 l1", "1 1.1"), "! -");
        assert_eq!(one("i1 x2", "1.9 2"), "! -");
        assert_eq!(one("i0 f1 i1 f2", "0.5 1 2"), "2 2 -");
    }

    #[test]
    fn the_highest_named_fix_holds_even_against_none() {
        let two = |a, b, versions| {
            outcomes(&[record("A", &["CVE-1"], a), record("B", &["CVE-1"], b)], versions)
        };
        assert_eq!(two("i0 f1.2", "i0 f1.4", "1 1.3 1.4"), "1.4 1.4 -");
        assert_eq!(two("i0 f1.2", "i0", "1 1.2 9"), "1.2 - -");
        assert_eq!(two("i0 f1.2", "i0 l1.3", "1 1.2"), "1.2 -");
        assert_eq!(two("i0 f1.2", "i0 f1.2 i2", "1 1.5 2"), "1.2 - !");
    }

    #[test]
    fn a_fix_holds_although_its_record_lists_it_as_affected() {
        let mut listed = record("PYSEC-1", &[], "i0 f1.2");
        listed["affected"][0]["versions"] = json!(["1.1", "1.2", "3"]);
        assert_eq!(outcomes(&[listed], "1.1 1.2 3"), "1.2 - !");
    }

    #[test]
    fn an_ecosystem_may_name_its_registry() {
        let mut suffixed = record("A", &[], "i0 f2");
        suffixed["affected"][0]["package"]["ecosystem"] = json!("PyPI:https://example.test/simple");
        assert_eq!(outcomes(&[suffixed], "1"), "2");
    }

    #[test]
    fn malware_is_critical_and_stays_affected_whatever_its_aliases_say() {
        let mut mild = record("GHSA-a", &["CVE-1"], "i0 f1.2");
        mild["database_specific"] = json!({"severity": "LOW"});
        mild["affected"][0]["database_specific"] = json!({"informational": "unmaintained"});
        let (mut by_weakness, mut by_category) = (mild.clone(), mild.clone());
        by_weakness["database_specific"]["cwe_ids"] = json!(["CWE-506"]);
        by_category["affected"][0]["database_specific"]["categories"] = json!(["malicious"]);
        let both = [mild.clone(), record("MAL-1", &["CVE-1"], "i0")];
        for records in [&both[..], &[by_weakness], &[by_category], &[record("B", &["MAL-1"], "i0")]]
        {
            let Advisory { malicious, severity, notice, .. } = merged(records).remove(0);
            assert_eq!((malicious, severity, notice), (true, Severity::Critical, None));
        }
        assert_eq!(outcomes(&both, "1 2"), "! !");
        assert!(!merged(&[mild])[0].malicious);
    }

    #[test]
    fn aliases_chain_into_one_advisory_with_its_signals() {
        let mut rated = record("PYSEC-1", &["CVE-1"], "i0");
        rated["severity"] =
            json!([{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"}]);
        let all = merged(&[
            rated,
            record("GHSA-b", &["X-1"], "i0"),
            record("OTHER", &[], "i0"),
            record("X-1", &["CVE-1"], "i0"),
        ]);
        let chained = all.iter().find(|advisory| advisory.id == "GHSA-b").unwrap();
        assert_eq!(
            (all.len(), &chained.aliases[..]),
            (2, &["CVE-1", "PYSEC-1", "X-1"].map(String::from)[..])
        );
        assert_eq!(
            (chained.cvss, chained.severity, chained.kev, chained.epss),
            (Some(7.5), Severity::High, true, Some(0.5))
        );
    }
}
