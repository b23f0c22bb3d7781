//! What a score is made of.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

word_enum! {
    Signal {
        ChainExploitSuccess = "chain_exploit_success",
        ConfirmedExploit = "confirmed_exploit",
        ChainAccessGained = "chain_access_gained",
        CisaKev = "cisa_kev",
        ChainCredential = "chain_credential",
        SecretExposed = "secret_exposed",
        ChainReachability = "chain_reachability",
        DastConfirmed = "dast_confirmed",
        InjectableParam = "injectable_param",
        CvssScore = "cvss_score",
        CertExpired = "cert_expired",
        CertWeak = "cert_weak",
        GvmQod = "gvm_qod",
        SeverityWeight = "severity_weight",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ScorePart {
    pub signal: Signal,
    pub points: u32,
    /// A few words, such as "CVSS 7.5".
    pub evidence: String,
}
