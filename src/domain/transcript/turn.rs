//! One call of a model, as it is stored and shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ToolCall;
use crate::domain::metering::Usage;
use crate::domain::money::Usd;
use crate::domain::string_enum::string_enum;
use crate::domain::time::Timestamp;

/// What every turn counts as besides its texts, which bounds how many are kept.
const OVERHEAD_BYTES: usize = 1024;

string_enum! {
    /// How a call of a model ended.
    TurnStatus {
        Answering = "ANSWERING",
        Answered = "ANSWERED",
        /// The answer stopped at its limit of output tokens.
        OutOfTokens = "OUT_OF_TOKENS",
        /// The model would not answer.
        Declined = "DECLINED",
        /// The answer never ended, because the command hung up or was stopped.
        CutOff = "CUT_OFF",
        /// The gateway did not pass the request on.
        Refused = "REFUSED",
        /// The provider answered with an error, or could not be reached.
        Failed = "FAILED",
    }
}

/// One call of a model.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TurnContent")]
pub struct Turn {
    pub at: Timestamp,
    pub status: TurnStatus,
    /// `None` if the request could not be read.
    pub model: Option<String>,
    /// Turns that continue each other share a number. A side call, a subagent and a compacted history each begin another.
    pub conversation: Option<u32>,
    /// What the command newly said to the model.
    pub prompt: Option<String>,
    /// Whether an earlier turn was asked the same.
    pub is_repeat: bool,
    pub thinking: Option<String>,
    pub text: Option<String>,
    pub tool_calls: Vec<ToolCall>,
    /// How many more tools the model called than are kept.
    pub tool_calls_left_out: usize,
    pub error: Option<String>,
    /// `None` unless the provider reported its usage.
    pub tokens: Option<Tokens>,
    /// Without `tokens`, it is the most that the call can have cost.
    pub cost_usd: Option<Usd>,
    /// The turns just before this one that the transcript had no room for.
    pub left_out_before: Option<Tally>,
}

/// The tokens of one call of a model.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TurnTokens")]
pub struct Tokens {
    /// All input, cached or not.
    pub input: u64,
    /// The part of the input that was read from the cache.
    pub cache_read: u64,
    /// The part of the input that was written to the cache.
    pub cache_write: u64,
    pub output: u64,
}

/// The sum of some turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TurnTotals")]
pub struct Tally {
    pub turns: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Usd,
    /// Whether the provider never reported the usage of one of them.
    pub cost_unknown: bool,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.total_input(),
            cache_read: usage.cache_read,
            cache_write: usage.cache_writes(),
            output: usage.output,
        }
    }
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            turns: self.turns.saturating_add(other.turns),
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd + other.cost_usd,
            cost_unknown: self.cost_unknown || other.cost_unknown,
        }
    }
}

impl Turn {
    pub(super) fn begun(at: Timestamp) -> Self {
        Self {
            at,
            status: TurnStatus::Answering,
            model: None,
            conversation: None,
            prompt: None,
            is_repeat: false,
            thinking: None,
            text: None,
            tool_calls: Vec::new(),
            tool_calls_left_out: 0,
            error: None,
            tokens: None,
            cost_usd: None,
            left_out_before: None,
        }
    }

    /// The sum of this turn and those that are left out before it.
    pub fn tally(&self) -> Tally {
        let own = Tally {
            turns: 1,
            input_tokens: self.tokens.map_or(0, |tokens| tokens.input),
            output_tokens: self.tokens.map_or(0, |tokens| tokens.output),
            cost_usd: self.cost_usd.unwrap_or_default(),
            cost_unknown: self.cost_usd.is_some() && self.tokens.is_none(),
        };
        own + self.left_out_before.unwrap_or_default()
    }

    /// The size that it counts as.
    pub fn bytes(&self) -> usize {
        let texts = [&self.prompt, &self.thinking, &self.text, &self.error];
        let calls = self.tool_calls.iter().map(ToolCall::bytes);
        OVERHEAD_BYTES + texts.into_iter().flatten().map(String::len).chain(calls).sum::<usize>()
    }

    pub(super) fn has_answer(&self) -> bool {
        self.tokens.is_some() || self.thinking.is_some() || self.text.is_some() || !self.tool_calls.is_empty()
    }
}
