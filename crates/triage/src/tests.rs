use nightmend_core::{
    Ecosystem, Evidence, Finding, FindingKind, Origin, PackageVersion, Remediation, Repository,
    Severity,
};

use crate::{Basis, inherit, remediations};

fn ranked(findings: &[Finding]) -> Vec<Remediation> {
    let (repository, weights, intel) =
        (&Repository::graph_of(&"p".into()), &Default::default(), &Default::default());
    remediations(Basis { repository, weights, intel, order: |_, a, b| a.cmp(b), now: 0 }, findings)
}

fn advisory(id: &str, name: &str, fix: Option<&str>) -> Finding {
    let package = Some(PackageVersion {
        ecosystem: Ecosystem::Npm,
        name: name.into(),
        version: "1.0".into(),
    });
    Finding {
        package,
        fixed_in: fix.map(Into::into),
        ..Finding::new(FindingKind::Dependency, id, "lock", name)
    }
}

fn on_host(host: &str, rule: &str) -> Finding {
    let imported = Some(Origin { host: Some(host.into()), ..Origin::of(Evidence::Host) });
    Finding {
        imported,
        aliases: vec!["CVE-2099-1".into()],
        ..Finding::new(FindingKind::External, rule, host, "")
    }
}

#[test]
fn a_packages_fixable_advisories_are_one_upgrade_to_the_highest_fix() {
    let aside = Finding { noise: Some("suppressed".into()), ..advisory("D", "a", Some("3.0")) };
    let all = ranked(&[
        advisory("A", "a", Some("1.2")),
        advisory("B", "a", Some("1.1")),
        advisory("C", "a", None),
        aside,
    ]);
    let titles = Vec::from_iter(all.iter().map(|one| (&*one.title, one.findings.len())));
    assert_eq!(
        titles,
        [("Replace or contain a 1.0 in lock", 1), ("Upgrade a from 1.0 to 1.2 in lock", 2)]
    );
}

#[test]
fn each_signal_counts_once_at_its_strongest_and_malware_ranks_first() {
    let exploited = |id, cvss| Finding {
        kev: true,
        cvss: Some(cvss),
        severity: Severity::Critical,
        ..advisory(id, "a", Some("2"))
    };
    let malware = Finding { malicious: true, severity: Severity::Info, ..advisory("M", "b", None) };
    let all = ranked(&[exploited("A", 7.5), exploited("B", 5.0), malware]);
    assert!(all[0].is_malicious_package());
    assert_eq!(all[1].sum(), "800 (KEV) + 75 (CVSS 7.5) + 50 (critical)");
}

#[test]
fn one_cve_on_one_machine_is_one_piece_of_work_that_keeps_its_id() {
    let mut earlier = ranked(&[on_host("db", "second")]);
    earlier[0].progress.assignee = Some("Kim".into());
    let mut now =
        ranked(&[on_host("db", "first"), on_host("db", "second"), on_host("web", "first")]);
    inherit(&mut now, &earlier, false, 1);
    let heir = now.iter().find(|one| one.id == earlier[0].id).unwrap();
    assert_eq!((now.len(), heir.findings.len(), heir.responsible()), (2, 2, "Kim".into()));
}
