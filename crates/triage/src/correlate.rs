//! Which findings are one problem, or are fixed by one change.

use std::collections::{BTreeMap, HashMap};

use nightmend_core::weakness::alike;
use nightmend_core::{Evidence, Finding, FindingKind, Origin};

/// A place, a kind and a subject. It gives the remediation its id.
pub(crate) type Key<'a> = [&'a str; 3];

pub(crate) struct Group<'a> {
    pub key: Key<'a>,
    /// nightmend's own come first.
    pub findings: Vec<&'a Finding>,
}

pub(crate) fn groups(findings: &[Finding]) -> Vec<Group<'_>> {
    let counted = findings.iter().filter(|finding| finding.noise.is_none());
    let (own, reported): (Vec<_>, Vec<_>) = counted.partition(|finding| finding.imported.is_none());
    let own: Vec<(Key, &Finding)> =
        own.into_iter().map(|finding| (own_key(finding), finding)).collect();
    let anchors = Anchors::of(&own);
    let (mut by_key, mut others) =
        (BTreeMap::<Key, Vec<&Finding>>::new(), BTreeMap::<Key, Vec<&Finding>>::new());
    own.iter().for_each(|(key, finding)| by_key.entry(*key).or_default().push(finding));
    for (finding, origin) in
        reported.into_iter().filter_map(|finding| Some((finding, finding.imported.as_ref()?)))
    {
        match malicious_key(finding).or_else(|| anchors.find(finding, origin)) {
            Some(key) => by_key.entry(key).or_default().push(finding),
            None => others.entry(reported_key(finding, origin)).or_default().push(finding),
        }
    }
    let own = by_key.into_iter().map(|(key, findings)| Group { key, findings });
    own.chain(joined_by_host(others)).collect()
}

/// No upgrade undoes what malware has done, so it is never part of one.
pub(crate) fn malicious_key(finding: &Finding) -> Option<Key<'_>> {
    finding
        .package_name()
        .filter(|_| finding.malicious)
        .map(|name| [&finding.path, "malicious", name])
}

fn own_key(finding: &Finding) -> Key<'_> {
    malicious_key(finding).unwrap_or(match (&finding.package, &finding.fixed_in) {
        (Some(package), Some(_)) => [&finding.path, package.ecosystem.as_str(), &package.name],
        (Some(package), None) => [&finding.path, "unfixed", &package.name],
        (None, _) => [&finding.path, finding.kind.as_str(), &finding.rule],
    })
}

fn reported_key<'a>(finding: &'a Finding, origin: &'a Origin) -> Key<'a> {
    let component = finding.package_name().or(origin.component.as_deref());
    match (component, &origin.host, origin.handlers.first()) {
        // Each tool names an image's package database in its own way.
        (Some(name), ..) if origin.evidence == Evidence::Dependency => {
            [if origin.in_repository { &finding.path } else { "" }, "imported", name]
        }
        // A flaw in a parameter is that handler's own. One of a whole site is mended once.
        (.., Some(handler)) if origin.parameter.is_some() => {
            [&handler.path, &handler.name, finding.cwes.first().unwrap_or(&finding.rule)]
        }
        (name, Some(host), _) => [host, "imported", name.unwrap_or(&finding.rule)],
        (name, ..) => [&finding.path, "imported", name.unwrap_or(&finding.rule)],
    }
}

/// nightmend's own work, by what would show that another scanner's finding is part of it.
#[derive(Default)]
struct Anchors<'a> {
    /// The upgrades, by lockfile and package.
    packages: HashMap<(&'a str, &'a str), Key<'a>>,
    advisories: HashMap<&'a str, Key<'a>>,
    /// By file.
    secrets: HashMap<&'a str, Key<'a>>,
    /// By file and weakness, with their lines.
    flaws: HashMap<(&'a str, &'a str), Vec<(u32, Key<'a>)>>,
}

impl<'a> Anchors<'a> {
    fn of(own: &[(Key<'a>, &'a Finding)]) -> Self {
        let mut anchors = Self::default();
        for (key, finding) in own {
            match finding.package_name() {
                Some(name) => {
                    if finding.fixed_in.is_some() && !finding.malicious {
                        anchors.packages.insert((&finding.path, name), *key);
                    }
                    finding
                        .cves()
                        .for_each(|cve| _ = anchors.advisories.entry(cve).or_insert(*key));
                }
                None if finding.kind == FindingKind::Secret => {
                    _ = anchors.secrets.entry(&finding.path).or_insert(*key)
                }
                None => finding.cwes.iter().for_each(|cwe| {
                    anchors
                        .flaws
                        .entry((&finding.path, cwe))
                        .or_default()
                        .push((finding.line, *key))
                }),
            }
        }
        anchors
    }

    fn find(&self, finding: &'a Finding, origin: &'a Origin) -> Option<Key<'a>> {
        let in_handler = || {
            let mut pairs = origin.handlers.iter().flat_map(|handler| {
                finding.cwes.iter().flat_map(|cwe| alike(cwe)).map(move |cwe| (handler, cwe))
            });
            pairs.find_map(|(handler, cwe)| {
                let flaws = self.flaws.get(&(handler.path.as_str(), cwe))?;
                flaws
                    .iter()
                    .find(|(line, _)| (handler.line..=handler.end_line).contains(line))
                    .map(|(_, key)| *key)
            })
        };
        // A check for several CVEs asks for more than one package's upgrade, unless each is that package's.
        let in_package = || {
            let mut keys = finding.cves().map(|cve| self.advisories.get(cve.as_str()));
            keys.next()?.filter(|first| keys.all(|key| key == Some(*first))).copied()
        };
        match origin.evidence {
            Evidence::Dependency => {
                self.packages.get(&(finding.path.as_str(), finding.package_name()?)).copied()
            }
            // Where its source gives no line, the file has to do.
            Evidence::Secret if finding.line == 1 => {
                self.secrets.get(finding.path.as_str()).copied()
            }
            Evidence::Web | Evidence::Host => in_package().or_else(in_handler),
            _ => None,
        }
    }
}

/// Joins the groups that have a CVE on the same machine.
fn joined_by_host<'a>(
    groups: BTreeMap<Key<'a>, Vec<&'a Finding>>,
) -> impl Iterator<Item = Group<'a>> {
    let mut groups: Vec<Group> =
        groups.into_iter().map(|(key, findings)| Group { key, findings }).collect();
    let (mut leaders, mut first_with) = (Vec::from_iter(0..groups.len()), HashMap::new());
    for (index, group) in groups.iter().enumerate() {
        for (finding, origin) in
            group.findings.iter().filter_map(|finding| Some((*finding, finding.live()?)))
        {
            for link in origin.hosts().flat_map(|host| finding.cves().map(move |cve| (host, cve))) {
                let (one, other) = (
                    leader(&mut leaders, index),
                    leader(&mut leaders, *first_with.entry(link).or_insert(index)),
                );
                leaders[one.max(other)] = one.min(other);
            }
        }
    }
    for index in 0..groups.len() {
        let findings = std::mem::take(&mut groups[index].findings);
        groups[leader(&mut leaders, index)].findings.extend(findings);
    }
    groups.into_iter().filter(|group| !group.findings.is_empty())
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
