//! Schema 1 called a change verified though no test reached it. Nobody may approve those as such.

use nightmend_core::manifest::{self, MANIFEST, REQUEST};
use nightmend_core::{Candidate, Exercised, GateName, Outcome, judge};
use serde_json::{Value, json};

use crate::db::Db;
use crate::{Result, StoreError};

impl Db {
    pub(super) async fn correct_unreached_verdicts(&mut self) -> Result<()> {
        // One that was rolled back can be approved again.
        let sql = "SELECT document FROM candidates WHERE verdict = 'verified'
                   AND state IN ('awaiting_approval', 'rolled_back') ORDER BY id";
        for mut candidate in self.documents::<Candidate>(sql, args![]).await? {
            let checked = &mut candidate.checked;
            let mut passed = checked.gates.iter().filter(|gate| gate.outcome == Outcome::Passed);
            // A test that the patch makes pass has reached it.
            if checked.exercised != Exercised::No
                || passed.any(|gate| gate.name == GateName::Targeted)
            {
                continue;
            }
            for gate in checked.gates.iter_mut().filter(|gate| gate.name == GateName::Regression) {
                gate.outcome = Outcome::Unverifiable;
                gate.detail = format!("no test reaches the change; {}", gate.detail);
            }
            (checked.verdict, checked.reason) = judge(&checked.gates);
            self.reseal(&mut candidate).await?;
            self.put_candidate(&candidate).await?;
            // Its campaign looks again only at what has changed.
            let sql = "UPDATE candidates SET changed_at = {now} WHERE id = $1";
            self.execute(sql, args![&candidate.id]).await?;
        }
        Ok(())
    }

    /// Has its approval package give the same verdict. A damaged one is left to show its damage.
    async fn reseal(&mut self, candidate: &mut Candidate) -> Result<()> {
        let mut files = match self.checked_package(candidate).await {
            Err(StoreError::BrokenSeal(_)) => return Ok(()),
            other => other?,
        };
        let request = files.get(REQUEST).and_then(|bytes| serde_json::from_slice(bytes).ok());
        let Some(mut request @ Value::Object(_)) = request else { return Ok(()) };
        request["verdict"] = json!(candidate.checked.verdict);
        request["reason"] = json!(candidate.checked.reason);
        files.insert(REQUEST.to_owned(), format!("{request:#}").into_bytes());
        files.remove(MANIFEST);
        candidate.manifest_sha256 =
            manifest::seal(&mut files, request["request_id"].as_str().unwrap_or_default());
        self.put_package(candidate, &files).await
    }
}
