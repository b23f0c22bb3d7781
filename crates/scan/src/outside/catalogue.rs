//! The outside scanners that nightmend knows, and how each is made deaf to the repository.

use nightmend_core::FindingKind;
use nightmend_formats::read::{self, Reader};

/// Where the copy of the repository is, from the folder in which a scanner starts.
pub(super) const COPY: &str = "repo";
/// Each of these would tell some scanner what to skip, whatever its flags.
pub(super) const SCANNER_SETTINGS: [&str; 7] = [
    ".bandit",
    ".semgrepignore",
    ".gitignore",
    ".gitleaksignore",
    ".gitleaks.toml",
    "osv-scanner.toml",
    "radon.cfg",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// nightmend installs it from the operator's Python index.
    Python,
    /// The operator installs this program.
    Program(&'static str),
    /// A command from the settings.
    Settings,
}

/// What a scanner needs beside the repository. It finds it at `$DATA`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    None,
    SemgrepRules,
    Advisories,
    Signatures,
}

#[derive(Clone)]
pub(super) struct Tool<'a> {
    pub name: &'a str,
    pub origin: Origin,
    /// Empty for one that follows the system's packages.
    pub version: &'a str,
    /// Writes its report to `$REPORT`.
    pub script: &'a str,
    /// The exit codes of a run that went to its end.
    pub endings: &'a [i32],
    pub read: Reader,
    /// The built-in scanner that it stands beside.
    pub kind: FindingKind,
    /// The ending of the only files that it reads.
    pub reads: &'a str,
    pub data: Data,
    pub is_security: bool,
    /// It runs first, and to give no result is to quarantine.
    pub is_prescan: bool,
}

pub(super) const ANY_SARIF: Tool = Tool {
    name: "",
    origin: Origin::Settings,
    version: "",
    script: "",
    endings: &[0, 1],
    read: read::sarif,
    kind: FindingKind::Code,
    reads: "",
    data: Data::None,
    is_security: true,
    is_prescan: false,
};

const FOR_PYTHON: Tool =
    Tool { origin: Origin::Python, reads: ".py", is_security: false, ..ANY_SARIF };

pub(super) const KNOWN: [Tool; 9] = [
    Tool {
        name: "clamav",
        origin: Origin::Program("clamscan"),
        script: r#"clamscan --recursive --infected --alert-exceeds-max --database="$DATA" repo >"$REPORT""#,
        read: read::clamav,
        kind: FindingKind::Malware,
        data: Data::Signatures,
        is_prescan: true,
        ..ANY_SARIF
    },
    Tool {
        name: "trufflehog",
        origin: Origin::Program("trufflehog"),
        version: "3.90.5",
        script: r#"trufflehog filesystem repo --json --no-verification --no-update --fail --fail-on-scan-errors >"$REPORT""#,
        endings: &[0, 183],
        read: read::trufflehog,
        kind: FindingKind::Secret,
        is_prescan: true,
        ..ANY_SARIF
    },
    Tool {
        name: "semgrep",
        origin: Origin::Python,
        version: "1.190.0",
        script: r#"semgrep scan --config "$DATA" --json --output "$REPORT" --quiet --metrics off --disable-version-check \
            --disable-nosem --no-git-ignore --x-ignore-semgrepignore-files --no-rewrite-rule-ids --max-target-bytes 0 repo"#,
        endings: &[0],
        read: read::semgrep,
        data: Data::SemgrepRules,
        ..ANY_SARIF
    },
    Tool {
        name: "bandit",
        version: "1.9.4",
        script: r#"echo '[bandit]' >own.ini; bandit --ini own.ini --ignore-nosec --exclude '' --quiet --recursive --format json --output "$REPORT" repo"#,
        read: read::bandit,
        is_security: true,
        ..FOR_PYTHON
    },
    Tool {
        name: "ruff",
        version: "0.14.0",
        script: r#"ruff check --isolated --ignore-noqa --no-respect-gitignore --no-cache --output-format json --output-file "$REPORT" repo"#,
        read: read::ruff,
        ..FOR_PYTHON
    },
    Tool {
        name: "mypy",
        version: "1.18.2",
        script: r#"mypy --config-file= --cache-dir=/dev/null --ignore-missing-imports --explicit-package-bases --no-error-summary --output json repo >"$REPORT""#,
        read: read::mypy,
        ..FOR_PYTHON
    },
    Tool {
        name: "radon",
        version: "6.0.1",
        script: r#"radon cc --json --min D repo >"$REPORT""#,
        endings: &[0],
        read: read::radon,
        ..FOR_PYTHON
    },
    Tool {
        name: "osv-scanner",
        origin: Origin::Program("osv-scanner"),
        version: "2.2.2",
        // It ends with 128, and writes nothing, if it finds no package.
        script: r#"mkdir db && ln -s "$DATA" db/osv-scanner && : >own.toml && echo '{"results": []}' >"$REPORT" &&
            OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY=db osv-scanner scan source --recursive --offline --no-resolve --no-ignore \
            --no-call-analysis all --config own.toml --format json --output "$REPORT" repo"#,
        endings: &[0, 1, 128],
        read: read::osv_scanner,
        kind: FindingKind::Dependency,
        data: Data::Advisories,
        ..ANY_SARIF
    },
    Tool {
        name: "gitleaks",
        origin: Origin::Program("gitleaks"),
        version: "8.24.0",
        script: r#"printf '[extend]\nuseDefault = true\n' >own.toml; gitleaks dir repo --config own.toml --ignore-gitleaks-allow \
            --redact --exit-code 3 --no-banner --report-format json --report-path "$REPORT""#,
        endings: &[0, 3],
        read: read::gitleaks,
        kind: FindingKind::Secret,
        ..ANY_SARIF
    },
];
