//! What a call to a model may cost, and what it did cost.
//!
//! A caller checks a [`Request`], asks it for a [`Verdict`], stakes the allowance, and sends the body that
//! [`Request::limited_to`] gives. A [`UsageReader`] then finds the real cost in the answer.

mod chat_completions;
mod counts;
mod messages;
mod model_name;
mod opening;
mod output_limit;
mod reader;
mod request;
mod responses;
mod survey;
mod tally;
mod unbounded;
mod usage;
mod verdict;

pub use counts::TokenCounts;
pub use messages::allowed_betas;
pub use reader::UsageReader;
pub use request::Request;
pub use unbounded::Unbounded;
pub use usage::Usage;
pub use verdict::{Allowance, Verdict};

use super::string_enum::string_enum;

string_enum! {
    /// A format in which models are asked and answer.
    Api {
        Messages = "messages",
        ChatCompletions = "chatCompletions",
        Responses = "responses",
    }
}
