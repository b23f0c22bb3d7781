//! Schema 1 stored a refused fix as dismissed work. Those flaws are open.

use nightmend_core::workflow::WorkState;
use nightmend_core::{Remediation, RemediationStatus};

use crate::Result;
use crate::db::Db;

impl Db {
    pub(super) async fn reopen_refused_work(&mut self) -> Result<()> {
        let sql = "SELECT document FROM remediations WHERE status = 'dismissed' AND is_posted = 0 ORDER BY id";
        let dismissed: Vec<Remediation> = self.documents(sql, args![]).await?;
        // A person's own dismissal has a ruling.
        for mut one in dismissed.into_iter().filter(|one| one.progress.ruling.is_none()) {
            one.progress.refused = true;
            one.record(WorkState::Failed);
            one.progress.agent_notes = format!("{}: its fix was refused", one.title);
            self.update_remediation(&one, RemediationStatus::Dismissed, None).await?;
        }
        Ok(())
    }
}
