//! Tests whose runners write reports, and installs that list what they brought.

use nightmend_core::{Fault, paths};
use nightmend_sandbox::Command;

use crate::env::TestEnv;
use crate::error::Result;
use crate::results::TestRun;

/// Where runners are told to report. It lies outside the checkout, so nothing there is committed.
pub const REPORTS: &str = "reports";
/// What the install brought, as a name and a version on each line.
const INSTALLED: &str = "installed.txt";

impl TestEnv<'_> {
    pub fn record_packages<'p>(
        &self,
        packages: impl Iterator<Item = (&'p str, &'p str)>,
    ) -> Result<()> {
        let lines: String = packages.map(|(name, version)| format!("{name} {version}\n")).collect();
        Ok(self.workspace.write(INSTALLED, lines)?)
    }

    pub(crate) fn recorded_packages(&self) -> Vec<(String, String)> {
        let (ecosystem, listed) = (self.project.ecosystem(), self.workspace.read_text(INSTALLED));
        let packages =
            listed.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once(' '));
        packages.map(|(name, version)| (ecosystem.normalise(name), version.into())).collect()
    }

    /// Reads the reports in [`REPORTS`] and in the workspace's other `folders`, or else TAP.
    pub async fn run_reporting(
        &self,
        command: Command,
        folders: fn(&TestEnv<'_>) -> Vec<String>,
    ) -> Result<TestRun> {
        let folders = || [vec![REPORTS.to_owned()], folders(self)].concat();
        // A report that was committed, or left by an earlier run, must not count.
        for folder in folders() {
            self.workspace.fill(&folder, |_| Ok::<_, Fault>(()))?;
        }
        let output = self.run(command).await?;
        let mut run = self.test_run(&output);
        for folder in folders() {
            for name in self.workspace.list(&folder) {
                let text = || self.workspace.read_text(&paths::join(&folder, &name));
                match name.rsplit('.').next() {
                    Some("jsonl") => run.add_reported(&text().unwrap_or_default()),
                    Some("xml" | "trx") => run.add_xml_report(&text().unwrap_or_default()),
                    _ => {}
                }
            }
        }
        if run.tests.is_empty() {
            run.add_tap(&output.text);
        }
        Ok(run)
    }
}

/// Runs every script even if one fails, and fails if any did.
pub fn all_of(scripts: impl IntoIterator<Item = String>) -> Option<Vec<String>> {
    let steps: String =
        scripts.into_iter().map(|script| format!("{script} || code=$?; ")).collect();
    (!steps.is_empty())
        .then(|| Command::default().shell(&format!("code=0; {steps}exit $code")).argv)
}
