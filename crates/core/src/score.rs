//! What a score is made of.

use std::collections::BTreeMap;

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

impl Signal {
    const fn usual_weight(self) -> u16 {
        match self {
            Self::ChainExploitSuccess => 1200,
            Self::ConfirmedExploit => 1000,
            Self::ChainAccessGained => 900,
            Self::CisaKev => 800,
            Self::ChainCredential => 700,
            Self::SecretExposed => 500,
            Self::ChainReachability => 200,
            Self::DastConfirmed => 150,
            Self::InjectableParam | Self::CvssScore => 100,
            Self::CertExpired => 80,
            Self::SeverityWeight => 50,
            Self::CertWeak => 40,
            Self::GvmQod => 30,
        }
    }
}

/// The most points that each signal can give.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(BTreeMap<Signal, u16>);

impl Default for Weights {
    fn default() -> Self {
        Self(Signal::ALL.iter().map(|signal| (*signal, signal.usual_weight())).collect())
    }
}

impl Weights {
    pub fn of(&self, signal: Signal) -> u32 {
        self.0.get(&signal).copied().unwrap_or(signal.usual_weight()).into()
    }

    pub fn total(&self) -> u32 {
        Signal::ALL.iter().map(|signal| self.of(*signal)).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ScorePart {
    pub signal: Signal,
    pub points: u32,
    /// A few words, such as "CVSS 7.5".
    pub evidence: String,
}
