//! The stand-in's own count of tokens and money, which shares no code with the server's metering.

use super::{FakeModel, Route};
use crate::support::Value;

/// What a model writes at most when the request sets no limit.
const LONGEST_OUTPUT: u64 = 128_000;

/// How tokens are counted. No reply is charged more output than its request allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    /// `FakeModel::INPUT_TOKENS` and `FakeModel::OUTPUT_TOKENS`, however small the request is.
    Fixed,
    /// The most that a request allows: a token for each byte of its texts, written to the dearest cache that it asks
    /// for, and all the output of every choice.
    Greedy,
}

/// The tokens of one reply. No token is counted in two members.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Charge {
    pub model: String,
    pub input: u64,
    pub cache_read: u64,
    /// Written to the cache that lasts five minutes.
    pub cache_write: u64,
    pub hour_cache_write: u64,
    pub output: u64,
}

impl Charge {
    /// Without prices of their own, the caches cost the multiples of the input's price that Anthropic charges.
    pub(super) fn dollars(&self, price: &Value) -> f64 {
        let rate = |member: &str| price[member].as_f64();
        let (Some(input), Some(output)) = (rate("input"), rate("output")) else {
            panic!("{} was used, and has no price", self.model)
        };
        let parts = [
            (self.input, input),
            (self.cache_read, rate("cacheRead").unwrap_or(input * 0.1)),
            (self.cache_write, rate("cacheWrite").unwrap_or(input * 1.25)),
            (self.hour_cache_write, input * 2.0),
            (self.output, output),
        ];
        parts.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

pub(super) fn output_limit(body: &Value) -> u64 {
    let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"].map(|name| body[name].as_u64());
    limits.into_iter().flatten().max().unwrap_or(LONGEST_OUTPUT)
}

fn text_bytes(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(members) => members.values().map(text_bytes).sum(),
        _ => 0,
    }
}

impl Counting {
    pub(super) fn input_tokens(self, body: &Value) -> u64 {
        let bytes: u64 = ["system", "instructions", "tools", "messages", "input"]
            .iter()
            .map(|name| text_bytes(&body[*name]))
            .sum();
        match self {
            Self::Fixed => FakeModel::INPUT_TOKENS,
            Self::Greedy => bytes,
        }
    }

    pub(super) fn charge(self, route: Route, body: &Value) -> Charge {
        let (input, limit) = (self.input_tokens(body), output_limit(body));
        let nothing = Charge { model: body["model"].as_str().unwrap().to_owned(), ..Charge::default() };
        match self {
            Self::Fixed => {
                let output = FakeModel::OUTPUT_TOKENS.min(limit);
                Charge { input: input - input / 5, cache_read: input / 5, output, ..nothing }
            }
            Self::Greedy => {
                let (sent, output) =
                    (body.to_string(), limit.saturating_mul(body["n"].as_u64().unwrap_or(1)));
                if route != Route::Messages || !sent.contains(r#""cache_control":"#) {
                    Charge { input, output, ..nothing }
                } else if sent.contains(r#""ttl":"1h""#) {
                    Charge { hour_cache_write: input, output, ..nothing }
                } else {
                    Charge { cache_write: input, output, ..nothing }
                }
            }
        }
    }
}
