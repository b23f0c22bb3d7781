//! What a model may cost. Each call is paid for before it is made, and refunded what it did not use.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::stage::Fault;

/// What a dollar of a budget allows a model with no known price.
const UNPRICED_TOKENS_A_DOLLAR: f64 = 400_000.0;

/// A model with a known price spends money; one without spends tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Spend {
    pub micro_usd: u64,
    pub unpriced_tokens: u64,
}

impl Spend {
    pub fn new(usd: f64, unpriced_tokens: u64) -> Self {
        Self { micro_usd: (usd * 1e6).round() as u64, unpriced_tokens }
    }

    /// A budget. Its dollars limit its tokens too, so that a model with no price cannot escape them.
    pub fn budget(usd: f64, tokens: u64) -> Self {
        Self::new(usd, tokens.min((usd * UNPRICED_TOKENS_A_DOLLAR).round() as u64))
    }

    pub fn usd(self) -> f64 {
        self.micro_usd as f64 / 1e6
    }

    /// What is left of it, if anything.
    pub fn less(self, spent: Self) -> Self {
        Self {
            micro_usd: self.micro_usd.saturating_sub(spent.micro_usd),
            unpriced_tokens: self.unpriced_tokens.saturating_sub(spent.unpriced_tokens),
        }
    }

    pub fn at_most(self, cap: Self) -> Self {
        self.less(self.less(cap))
    }

    pub fn fits_in(self, cap: Self) -> bool {
        self.micro_usd <= cap.micro_usd && self.unpriced_tokens <= cap.unpriced_tokens
    }
}

impl std::ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            micro_usd: self.micro_usd.saturating_add(other.micro_usd),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }
}

impl std::fmt::Display for Spend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.micro_usd, self.unpriced_tokens) {
            (_, 0) => write!(f, "${:.2}", self.usd()),
            (0, tokens) => write!(f, "{tokens} tokens"),
            (_, tokens) => write!(f, "${:.2} and {tokens} tokens", self.usd()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reservation(pub String);

#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
pub enum Unaffordable {
    /// Names the budget, and the setting that raises it.
    #[error("{0}")]
    OverBudget(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

#[async_trait]
pub trait BudgetLedger: Send + Sync {
    /// Sets aside the most that one call can cost. Unless it is settled, all of it is charged.
    async fn reserve(&self, model: &str, most: Spend) -> Result<Reservation, Unaffordable>;
    async fn settle(&self, reservation: Reservation, spent: Spend) -> Result<(), Fault>;
}

/// The budgets that one job's calls count against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allowance {
    pub job: Spend,
    /// The id of the campaign that the job works for, and its cap.
    pub campaign: Option<(String, Spend)>,
}
