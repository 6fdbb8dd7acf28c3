//! What a test has the stand-in answer.

use super::Charge;
use super::wire::Delivery;
use crate::support::Value;

/// One answer, which is given in the form of the API that was called.
pub enum Line {
    Say(&'static str),
    /// Tools' names and arguments.
    Call(Vec<(&'static str, Value)>),
    /// Runs out of tokens after this text, in the middle of a tool call.
    CutShort(&'static str),
    Refuse,
    Fail {
        status: u16,
        code: &'static str,
        retry_after: Option<u64>,
    },
    Turn(Turn),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stop {
    #[default]
    Finished,
    Length,
    Refused,
}

/// An answer of several parts, such as `Turn::saying("Let me look.").thinking("Hm.").calling("Read", input).into()`.
#[derive(Clone, Default)]
pub struct Turn {
    pub(super) thinking: Option<String>,
    pub(super) text: Option<String>,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) stop: Stop,
    pub(super) delivery: Delivery,
}

impl Turn {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// A later request that repeats this turn's tool calls without the thinking's signature is refused.
    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        Self { thinking: Some(thinking.into()), ..self }
    }

    /// Under Responses, arguments that are a string make the call of a custom tool, such as Codex's `apply_patch`.
    pub fn calling(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.to_owned(), arguments));
        self
    }

    /// The answer stops after its content and before its final usage, until `FakeModel::release` is called.
    pub fn held(self) -> Self {
        Self { delivery: Delivery::Held, ..self }
    }

    /// The connection breaks after the answer's content and before its final usage.
    pub fn broken(self) -> Self {
        Self { delivery: Delivery::Broken, ..self }
    }
}

impl From<Turn> for Line {
    fn from(turn: Turn) -> Self {
        Self::Turn(turn)
    }
}

/// A turn with all else that an answer to one request holds.
pub(super) struct Reply {
    /// Which of the valid requests it answers, from 1.
    pub number: usize,
    pub model: String,
    pub turn: Turn,
    pub charge: Charge,
}

impl Reply {
    /// The id, the tool's name and the arguments of each call.
    pub fn calls(&self) -> impl Iterator<Item = (String, &str, &Value)> {
        let numbered = self.turn.calls.iter().zip(1..);
        numbered.map(|((name, arguments), position)| {
            (format!("call_{}_{position}", self.number), name.as_str(), arguments)
        })
    }

    pub fn signature(&self) -> String {
        format!("signature-{}", self.number)
    }
}
