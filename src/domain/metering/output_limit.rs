//! Reading a request's limit on output, and writing a lower one.

use serde_json::{Map, Value};

use super::model_name::ModelName;
use super::{Api, Unbounded};

/// An answer shorter than this is not worth paying the question for.
const MIN_ANSWER_TOKENS: u64 = 32;
/// Anthropic's smallest `thinking.budget_tokens`.
const MIN_THINKING_TOKENS: u64 = 1_024;
/// The Responses API takes no lower limit.
const MIN_RESPONSES_TOKENS: u64 = 16;
/// More than any model writes, and little enough for any server to read as a number.
const MAX_TOKENS: u64 = 1_000_000_000;
const MAX_CHOICES: u64 = 128;

#[derive(Debug)]
pub(super) struct OutputLimit {
    /// For each of the choices.
    pub asked: u64,
    /// How many answers the request asks for.
    pub choices: u64,
    thinking_budget: Option<u64>,
    /// The members into which the limit is written.
    spellings: Vec<&'static str>,
}

/// The names of the limit. Where a request has two, the first counts.
fn spellings(api: Api) -> &'static [&'static str] {
    match api {
        Api::Messages => &["max_tokens"],
        Api::ChatCompletions => &["max_completion_tokens", "max_tokens"],
        Api::Responses => &["max_output_tokens"],
    }
}

/// Takes `1e6` and `10.0` too, and a number that is too large as the largest.
fn whole_number(value: &Value) -> Option<u64> {
    let number: f64 = value.as_number()?.to_string().parse().ok()?;
    (number >= 0.0 && number.floor() == number).then_some(number as u64)
}

impl OutputLimit {
    /// Some servers read a limit of 0 or -1 as none, so only Messages, where 0 warms the cache, may have 0.
    pub fn check(api: Api, body: &Value) -> Result<(), Unbounded> {
        for name in spellings(api) {
            let is_valid = whole_number(&body[*name]).is_some_and(|limit| limit > 0 || api == Api::Messages);
            if !is_valid && !body[*name].is_null() {
                return Err(Unbounded::malformed(name, "a whole number above 0"));
            }
        }
        if !body["n"].is_null() && !whole_number(&body["n"]).is_some_and(|n| (1..=MAX_CHOICES).contains(&n)) {
            return Err(Unbounded::malformed("n", "a whole number from 1 to 128"));
        }
        let budget = &body["thinking"]["budget_tokens"];
        if !budget.is_null() && whole_number(budget).is_none() {
            return Err(Unbounded::malformed("thinking.budget_tokens", "a whole number"));
        }
        Ok(())
    }

    pub fn of(api: Api, model: &ModelName, body: &Value) -> Self {
        let mut given: Vec<_> =
            spellings(api).iter().copied().filter(|name| !body[*name].is_null()).collect();
        let asked = given.first().and_then(|name| whole_number(&body[*name]));
        if given.is_empty() {
            let mut names = spellings(api).iter().copied();
            given.extend(if model.heeds_max_completion_tokens() { names.next() } else { names.next_back() });
        }
        let least = if api == Api::Responses { MIN_RESPONSES_TOKENS } else { 1 };
        Self {
            asked: asked.unwrap_or(model.default_output_limit(api)).clamp(least, MAX_TOKENS),
            choices: whole_number(&body["n"]).unwrap_or(1).max(1),
            thinking_budget: whole_number(&body["thinking"]["budget_tokens"]),
            spellings: given,
        }
    }

    /// Keeps a caller from escaping the limit by a spelling that the server ignores.
    pub fn add_heeded_spelling(&mut self, model: &ModelName) {
        if self.spellings == ["max_completion_tokens"] && !model.heeds_max_completion_tokens() {
            self.spellings.push("max_tokens");
        }
    }

    /// The lowest limit with which the request is still valid and of use.
    pub fn least(&self) -> u64 {
        let thinking = if self.thinking_budget.is_some() { MIN_THINKING_TOKENS } else { 0 };
        self.asked.min(thinking + MIN_ANSWER_TOKENS)
    }

    pub fn write(&self, limit: u64, body: &mut Map<String, Value>) {
        for name in &self.spellings {
            body.insert((*name).to_owned(), limit.into());
        }
        // The budget must stay below the limit, and should leave room for the answer.
        if let Some(budget) = self.thinking_budget.filter(|_| limit < self.asked)
            && let Some(Value::Object(thinking)) = body.get_mut("thinking")
        {
            let lowered = budget.min((limit - limit / 4).max(MIN_THINKING_TOKENS));
            thinking.insert("budget_tokens".to_owned(), lowered.into());
        }
    }
}
