//! What an agent did, made from the requests and answers that passed the model gateway.
//!
//! The command writes the requests, so they give only prompts and tools' results. Whatever is shown as the model's comes
//! from the provider's answers, and never from the history that a request repeats.

mod answer;
mod excerpt;
mod record;
mod request;
#[cfg(test)]
mod tests;
mod tool_call;
mod turn;

pub use self::answer::AnswerReader;
pub use self::record::{Changes, Transcript};
pub use self::request::Sent;
pub use self::tool_call::ToolCall;
pub use self::turn::{Tally, Turn, TurnStatus};

fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Empty if the value is not a string.
fn string(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
