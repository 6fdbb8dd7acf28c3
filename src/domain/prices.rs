//! What models cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::money::Usd;

const MILLION: i128 = 1_000_000;

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    /// Input that is read from the provider's cache. Without a price it costs as much as other input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Usd>,
    /// Input that is written to the cache for the shortest time. Without a price it costs 1.25 times input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
}

/// Prices by the model's exact name. A name that only begins like another may be a far dearer model.
pub type Prices = BTreeMap<String, Price>;

impl Price {
    /// Returns the cost of a call, rounded up so that many small calls never add up to nothing.
    pub fn of(self, input_tokens: u64, output_tokens: u64) -> Usd {
        let part = |tokens: u64, rate: Usd| i128::from(tokens) * i128::from(rate.micros());
        let total = part(input_tokens, self.input) + part(output_tokens, self.output);
        Usd::from_micros(((total + MILLION - 1) / MILLION).try_into().unwrap_or(i64::MAX))
    }

    /// Returns how many output tokens `money` still buys once the input is paid for.
    pub fn tokens_for(self, money: Usd, input_tokens: u64) -> u32 {
        let left = i128::from(money.micros()) - i128::from(self.of(input_tokens, 0).micros());
        match (left * MILLION).checked_div(self.output.micros().into()) {
            _ if left < 0 => 0,
            Some(tokens) => tokens.try_into().unwrap_or(u32::MAX),
            None => u32::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_affordable_answer_fits_and_a_longer_one_does_not() {
        let price = serde_json::from_str::<Price>(r#"{"input": 3, "output": 15}"#).unwrap();
        let money = "0.05".parse().unwrap();
        let tokens = u64::from(price.tokens_for(money, 10_000));
        assert!(price.of(10_000, tokens) <= money && price.of(10_000, tokens + 1) > money);
        assert_eq!(price.tokens_for(money, 20_000), 0);
    }
}
