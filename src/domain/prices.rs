//! What models cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::money::Usd;

const MILLION: i128 = 1_000_000;

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
}

/// Prices by the model's name.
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
        let price = Price { input: "3".parse().unwrap(), output: "15".parse().unwrap() };
        let money = "0.05".parse().unwrap();
        let tokens = u64::from(price.tokens_for(money, 10_000));
        assert!(price.of(10_000, tokens) <= money && price.of(10_000, tokens + 1) > money);
        assert_eq!(price.tokens_for(money, 20_000), 0);
    }
}
