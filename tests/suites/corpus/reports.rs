//! Other scanners' real reports: their counts, their re-saved forms and samples of their records.

use std::fs;

use nightmend_formats::read::{Imported, Record, import};

use super::corpus;

/// A file, the place of a record in it, and what the file says there, in the form of `described`.
const SAMPLES: [(&str, usize, &str); 26] = [
    (
        "sarif/codeql-javascript.sarif",
        0,
        "medium 6 | js/functionality-from-untrusted-source CWE-830 | views/common/head.ejs:11",
    ),
    (
        "sarif/grype.sarif",
        0,
        "low 2.1 | CVE-2008-0732 | lib/geronimo-j2ee-management_1.1_spec-1.0.1.jar:1 \
         geronimo-j2ee-management_1.1_spec@1.0.1",
    ),
    ("sarif/spotbugs.sarif", 0, "low | DMI_HARDCODED_ABSOLUTE_FILENAME | Boot.java:23"),
    (
        "semgrep/close_old_findings_report_line31.json",
        0,
        "high | python.lang.security.audit.dangerous-subprocess-use-tainted-env-args.\
         dangerous-subprocess-use-tainted-env-args CWE-78 | sample/brute.py:31",
    ),
    ("bandit/dd.json", 0, "medium | B303 | dojo/tools/acunetix/parser.py:39"),
    ("gitleaks/gitleaks8_many.json", 0, "high | aws-access-token CWE-798 | /conf/aws.tf:2"),
    ("trufflehog/filesystem_dup.jsonl", 0, "high | URI CWE-798 | .git/config:13"),
    (
        "osv-scanner/javascript.json",
        0,
        "medium 5.5 | GHSA-3v6h-hqm4-2rg6 CVE-2018-1002204 CWE-22 | \
         ./testdata/javascript/package-lock.json:1 adm-zip@0.4.4 fixed in 0.4.11",
    ),
    (
        "trivy/misconfigurations_and_secrets.json",
        0,
        "high 7.5 | CVE-2021-33503 CWE-400 | requirements.txt:1 urllib3@1.26.3 fixed in 1.26.5",
    ),
    ("trivy/misconfigurations_and_secrets.json", 2, "high | DS002 | Dockerfile:1"),
    (
        "trivy/misconfigurations_and_secrets.json",
        3,
        "critical | github-pat CWE-798 | Dockerfile:24",
    ),
    (
        "grype/check_all_fields.json",
        0,
        "info 2.1 | CVE-2004-0971 | /var/lib/dpkg/status:1 libgssapi-krb5-2@1.17-3+deb10u3",
    ),
    (
        "nuclei/many_findings_new.jsonl",
        0,
        "medium 5.3 | CVE-2018-15473 CWE-362 | nuclei-example.com:22 port 22",
    ),
    ("openvas/many_vuln.csv", 0, "low 2.6 | 1.3.6.1.4.1.25623.1.0.80091 | 192.168.118.212"),
    (
        "openvas/many_vuln.xml",
        0,
        "critical 10 | 1.3.6.1.4.1.25623.1.0.100111 CVE-1999-0618 | 192.168.1.1001 port 512",
    ),
    ("zap/some_2.9.0.xml", 0, "low | 10011 CWE-614 | https://mainsite.com port 443 opvc"),
    (
        "zap/zero.webappsecurity.json",
        1,
        "low | 10016 CWE-933 | http://zero.webappsecurity.com/resources/font/ port 80 \
         X-XSS-Protection",
    ),
    (
        "npm-audit/v6_many_vuln.json",
        0,
        "high | CVE-2016-10539 CWE-400 | negotiator@0.5.3 fixed in 0.6.1",
    ),
    (
        "npm-audit/v7_one_vuln.json",
        0,
        "medium 5.3 | GHSA-gxpj-cx7g-858c CWE-400 | debug@ fixed in 2.6.9",
    ),
    ("pip-audit/many_vulns_new.json", 0, "medium | PYSEC-2021-76 | aiohttp@3.6.2 fixed in 3.7.4"),
    (
        "cargo-audit/many_findings.json",
        0,
        "medium | RUSTSEC-2020-0091 CVE-2020-35711 | arc-swap@0.4.7 fixed in 0.4.8",
    ),
    (
        "dependabot/rest_repo_dismissed.json",
        0,
        "medium 5.4 | GHSA-h5c8-rqwp-cp95 CVE-2024-22195 CWE-79 | requirements/docs.txt:1 jinja2@ \
         fixed in 3.1.3 (dismissed: tolerable risk)",
    ),
    (
        "dependabot/graphql_vuln_version.json",
        0,
        "critical 9.8 | GHSA-4wrc-f8pq-fpqp CVE-2016-1000027 | sompath/pom.xml:1 \
         org.springframework:spring-web@5.3.29 fixed in 6.0.0",
    ),
    (
        "cyclonedx/log4j.json",
        0,
        "critical 10 | CVE-2021-44228 | org.apache.logging.log4j:log4j-core@2.13.2",
    ),
    (
        "cyclonedx/log4j.xml",
        0,
        "critical 10 | CVE-2021-44228 | org.apache.logging.log4j:log4j-core@2.13.2",
    ),
    (
        "cyclonedx/jake2.json",
        0,
        "high 7.5 | c7129ff8-08bc-4afe-82ec-7d97b9491741 CVE-2021-33203 | django@2.0",
    ),
];

/// Each report's path under `reports/`, with its expected count.
fn expected() -> Vec<(String, usize)> {
    let table = text("expected.tsv");
    let rows = table.lines().skip(1).map(|row| row.split_once('\t').unwrap());
    let rows: Vec<_> = rows
        .map(|(path, count)| (path.replacen("reports/", "", 1), count.parse().unwrap()))
        .collect();
    assert!(rows.len() > 60);
    rows
}

fn text(file: &str) -> String {
    fs::read_to_string(corpus(&format!("reports/{file}"))).expect(file)
}

fn imported(file: &str) -> Imported {
    import(text(file).as_bytes()).expect(file)
}

/// "severity score | ids | location".
fn described(record: &Record) -> String {
    let score = record.cvss.map(|score| format!(" {score}")).unwrap_or_default();
    let ids = [std::slice::from_ref(&record.rule), &record.aliases, &record.cwes].concat();
    let location = [
        (!record.path.is_empty()).then(|| format!("{}:{}", record.path, record.line)),
        record.url.clone().or(record.host.clone()),
        record.port.map(|port| format!("port {port}")),
        record.parameter.clone(),
        record.component.as_ref().map(|(name, version)| format!("{name}@{version}")),
        record.fixed_in.as_ref().map(|version| format!("fixed in {version}")),
        record.closed.as_ref().map(|why| format!("({why})")),
    ];
    let location: Vec<_> = location.into_iter().flatten().collect();
    format!("{}{score} | {} | {}", record.severity, ids.join(" "), location.join(" "))
}

/// Changes the commas between cells, and leaves those in quotes.
fn with_delimiter(table: &str, delimiter: &str) -> String {
    let parts = table.split('"').enumerate();
    let parts = parts.map(|(i, part)| part.replace(',', if i % 2 == 0 { delimiter } else { "," }));
    parts.collect::<Vec<_>>().join("\"")
}

#[test]
fn every_report_has_its_format_and_its_count() {
    for (file, count) in expected() {
        let is_blank = matches!(text(&file).trim(), "" | "null" | "[]");
        let format = if is_blank { "empty" } else { file.split('/').next().unwrap() };
        let read = imported(&file);
        assert_eq!((read.format, read.count, read.odd), (format, count, Vec::new()), "{file}");
        assert_eq!(read.records.is_empty(), count == 0, "{file}");
    }
}

#[test]
fn samples_have_their_severity_ids_and_location() {
    for (file, place, expected) in SAMPLES {
        assert_eq!(described(&imported(file).records[place]), expected, "{file}");
    }
}

#[test]
fn resaved_reports_read_the_same() {
    for (file, _) in expected() {
        let (plain, original) = (text(&file), imported(&file));
        let windows = format!("\u{FEFF}{}", plain.replace("\r\n", "\n").replace('\n', "\r\n"));
        let wide = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
        let mut forms: Vec<(&str, Vec<u8>)> = vec![
            ("a BOM and CRLF", windows.clone().into()),
            ("UTF-16 LE", wide(u16::to_le_bytes)),
            ("UTF-16 BE", wide(u16::to_be_bytes)),
            ("no last line end", plain.trim_end().into()),
        ];
        if file.ends_with(".csv") {
            let semicolons = with_delimiter(&plain, ";");
            forms.push(("a title", format!("Weekly scan;;\n\n{semicolons}").into()));
            forms.push(("semicolons", semicolons.into()));
            forms.push(("tabs", with_delimiter(&plain, "\t").into()));
        }
        for (form, bytes) in forms {
            assert!(import(&bytes).as_ref() == Ok(&original), "{file} differs with {form}");
        }
    }
}

#[test]
fn reports_that_end_inside_a_record_are_refused() {
    for (file, _) in expected().into_iter().filter(|(_, count)| *count > 0) {
        let whole = text(&file);
        let whole = whole.trim_end().as_bytes();
        // Between two lines, a table or JSON lines would only be shorter.
        let is_in_a_word = |end: &usize| whole[end - 1..=*end].iter().all(u8::is_ascii_lowercase);
        for tenths in 1..10 {
            let end = (1..whole.len() * tenths / 10).rev().find(is_in_a_word).unwrap();
            let said = import(&whole[..end]).map(|read| read.count).map_err(|e| e.to_string());
            assert!(
                said.as_ref().is_err_and(|cause| cause.starts_with("is cut off at line")),
                "{file} up to byte {end}: {said:?}"
            );
        }
    }
}
