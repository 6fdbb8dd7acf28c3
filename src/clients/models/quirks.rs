//! What a server turns out to want. No API says beforehand, but a refusal does, and costs nothing.

use serde::{Deserialize, Serialize};

use crate::clients::service::ServiceResponse;
use crate::domain::metering::Api;

/// The limits to try when one is refused, which are those that models commonly have.
const LOWER_LIMITS: [u64; 8] = [64_000, 32_768, 32_000, 16_384, 8_192, 4_096, 2_048, 1_024];

/// The changes that a server's refusals have asked for. They are kept with a conversation, so each is learned once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Quirks {
    /// A proxy has passed on OpenAI's advice to use Responses.
    pub(super) needs_responses: bool,
    /// The older name goes first. A server that knows only that one may ignore the newer and write without limit.
    pub(super) needs_max_completion_tokens: bool,
    pub(super) refuses_encrypted_reasoning: bool,
    /// Gemini wants a signature, and DeepSeek some reasoning, even with a tool call that was stored without them.
    pub(super) needs_thought_signature: bool,
    pub(super) needs_reasoning_content: bool,
    /// The output limit to keep to, since a higher one was refused.
    output_limit: Option<u64>,
}

impl Quirks {
    /// The limit to ask for, in place of `wanted`.
    pub fn longest_answer(&self, wanted: u32) -> u64 {
        self.output_limit.unwrap_or(u64::MAX).min(wanted.into())
    }

    /// Notes what a refusal asks for, and says whether that is new. Each flag is set once and the limit only falls, so
    /// asking again comes to an end.
    pub(super) fn learn(
        &mut self,
        refusal: &ServiceResponse,
        api: Api,
        output_limit: u64,
        may_change_api: bool,
    ) -> bool {
        let (status, said) = (refusal.status, refusal.body.to_string().to_lowercase());
        let is_chat = api == Api::ChatCompletions;
        let flags = [
            (&mut self.needs_responses, is_chat && may_change_api, "v1/responses"),
            (&mut self.needs_max_completion_tokens, is_chat, "max_completion_tokens"),
            (
                &mut self.refuses_encrypted_reasoning,
                api == Api::Responses,
                "encrypted content is not supported",
            ),
            (&mut self.needs_thought_signature, is_chat, "thought_signature"),
            (&mut self.needs_reasoning_content, is_chat, "reasoning_content"),
        ];
        for (flag, applies, words) in flags {
            if matches!(status, 400 | 404 | 422) && applies && !*flag && said.contains(words) {
                *flag = true;
                return true;
            }
        }
        let is_too_high = match status {
            400 | 413 | 416 | 422 => said.contains("tokens"),
            // The limit is more than a router's credit buys, or than an account may use in a minute.
            402 | 429 => said.contains("fewer max_tokens") || said.contains("request too large"),
            _ => false,
        };
        let lower = LOWER_LIMITS.into_iter().find(|lower| is_too_high && *lower < output_limit);
        self.output_limit = lower.or(self.output_limit);
        lower.is_some()
    }
}
