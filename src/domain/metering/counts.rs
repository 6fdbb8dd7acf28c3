//! The bound on a request's input. Bytes are a safe bound but about four times too high, so where a request
//! continues an earlier one, the provider's own count of that one takes their place.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::UsageReader;
use super::usage::CacheLifetime;

/// Enough that an agent's count outlasts the calls of its subagents.
const MAX_COUNTS: usize = 1_000;

/// The parts of a request's input, each with the most tokens that it can come to.
#[derive(Debug, Default)]
pub(super) struct InputSize {
    /// The system prompt, the tools and the settings.
    pub preamble: u64,
    pub preamble_digest: String,
    pub conversation: u64,
    pub conversation_digest: String,
    /// The conversation up to each of its messages, by digest.
    pub prefixes: BTreeMap<String, Prefix>,
    /// What no digest covers: the provider's own framing, cache markers and metadata.
    pub rest: u64,
    pub cache_lifetime: CacheLifetime,
    /// The provider may drop messages, and then its count says nothing about them.
    pub may_be_shortened: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Prefix {
    pub tokens: u64,
    /// The part of the tokens that is the model's earlier thinking.
    pub thinking: u64,
}

/// The input tokens that the provider counted for earlier requests.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TokenCounts(VecDeque<TokenCount>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct TokenCount {
    pub preamble: String,
    pub conversation: String,
    pub tokens: u64,
}

impl TokenCounts {
    /// Keeps the count from an answer, if it gave one.
    pub fn learn(&mut self, answer: &UsageReader) {
        self.0.extend(answer.token_count());
        if self.0.len() > MAX_COUNTS {
            self.0.pop_front();
        }
    }

    /// The most input tokens that a request can be billed.
    pub(super) fn bound(&self, size: &InputSize) -> u64 {
        let by_bytes = size.preamble + size.conversation;
        let by_counts = self.0.iter().filter_map(|count| {
            let prefix = size.prefixes.get(&count.conversation)?;
            let continued = count.tokens.saturating_add(size.conversation - prefix.tokens);
            if count.preamble == size.preamble_digest {
                return Some(continued);
            }
            // Under another preamble the provider may count thinking that it left out before.
            Some(continued.saturating_add(size.preamble + prefix.thinking).min(by_bytes))
        });
        by_counts.min().unwrap_or(by_bytes).saturating_add(size.rest)
    }
}
