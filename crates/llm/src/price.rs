//! What tokens cost.

use std::collections::BTreeMap;

use nightmend_config::Price;
use nightmend_core::Spend;

use crate::{LlmError, Usage};

/// What Anthropic adds for writing to its cache.
const CACHE_WRITE_PREMIUM: f64 = 1.25;

/// Dollars for a million tokens, which is microdollars for one: of input, cache reads, cache
/// writes and output. A model with no price spends tokens.
pub struct Pricing(Option<[f64; 4]>);

impl Pricing {
    pub fn of(
        model: &str,
        configured: &BTreeMap<String, Price>,
        marks_cache: bool,
    ) -> Result<Self, LlmError> {
        let known: BTreeMap<String, Price> =
            serde_json::from_str(include_str!("prices.json")).unwrap_or_default();
        let Some(price) = configured.get(model).or(known.get(model)) else { return Ok(Self(None)) };
        let premium = if marks_cache { CACHE_WRITE_PREMIUM } else { 1.0 };
        let rates = [
            price.input,
            price.cache_read.unwrap_or(price.input),
            price.cache_write.unwrap_or(price.input * premium),
            price.output,
        ];
        if rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0) {
            return Ok(Self(Some(rates)));
        }
        Err(LlmError::Misconfigured(format!(
            "a price of {model} is not a number of zero or more; fix `model.prices`"
        )))
    }

    pub fn cost(&self, usage: Usage) -> Spend {
        let tokens = [usage.input, usage.cache_read, usage.cache_write, usage.output];
        match self.0 {
            Some(rates) => {
                let exact: f64 = tokens.iter().zip(rates).map(|(n, rate)| *n as f64 * rate).sum();
                Spend { micro_usd: exact.ceil() as u64, unpriced_tokens: 0 }
            }
            None => Spend {
                micro_usd: 0,
                unpriced_tokens: tokens.into_iter().fold(0, u64::saturating_add),
            },
        }
    }

    /// With the input at whichever rate is dearest.
    pub fn most(&self, input: u64, output: u64) -> Spend {
        let base = Usage { output, ..Usage::default() };
        let ways = [
            Usage { input, ..base },
            Usage { cache_read: input, ..base },
            Usage { cache_write: input, ..base },
        ];
        let costs = ways.into_iter().map(|usage| self.cost(usage));
        costs.max_by_key(|cost| cost.micro_usd).unwrap_or_default()
    }
}
