//! The weights of the score.

use std::collections::BTreeMap;

use nightmend_core::Signal;
use serde::{Deserialize, Serialize};

const fn default_weight(signal: Signal) -> u16 {
    match signal {
        Signal::ChainExploitSuccess => 1200,
        Signal::ConfirmedExploit => 1000,
        Signal::ChainAccessGained => 900,
        Signal::CisaKev => 800,
        Signal::ChainCredential => 700,
        Signal::SecretExposed => 500,
        Signal::ChainReachability => 200,
        Signal::DastConfirmed => 150,
        Signal::InjectableParam | Signal::CvssScore => 100,
        Signal::CertExpired => 80,
        Signal::SeverityWeight => 50,
        Signal::CertWeak => 40,
        Signal::GvmQod => 30,
    }
}

/// The most points that each signal can give.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(BTreeMap<Signal, u16>);

impl Default for Weights {
    fn default() -> Self {
        Self(Signal::ALL.iter().map(|signal| (*signal, default_weight(*signal))).collect())
    }
}

impl Weights {
    pub fn of(&self, signal: Signal) -> u32 {
        self.0.get(&signal).copied().unwrap_or(default_weight(signal)).into()
    }

    pub fn total(&self) -> u32 {
        Signal::ALL.iter().map(|signal| self.of(*signal)).sum()
    }
}
