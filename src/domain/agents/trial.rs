//! The test of the coding agent. It is an ordinary run, of an automation and a template that are not stored.

use serde_json::{Value, json};

use crate::domain::ids::AutomationId;
use crate::domain::money::Usd;
use crate::domain::prices::Price;

pub const AUTOMATION: &str = "aut_00000000000000agenttest";
pub const TEMPLATE: &str = "tpl_00000000000000agenttest";
pub const NAME: &str = "Coding agent test";
/// The file that the agent finds in its working directory.
pub const FILE: &str = "greeting.txt";
pub const FILE_TEXT: &str = "Hello, wrold.\n";

const TIMEOUT_SECONDS: u32 = 300;
const USUAL_BUDGET: Usd = Usd::from_micros(1_000_000);
/// An agent sends up to 50 KB with each request, and the gateway reserves a token for each byte.
const TOKENS_TO_AFFORD: i64 = 100_000;

pub fn is_trial(automation: &AutomationId) -> bool {
    automation.as_str() == AUTOMATION
}

pub fn steps() -> Value {
    json!([{
        "id": "agent",
        "kind": "command",
        "command": "$agent",
        "input": format!("Correct the misspelled word in {FILE} and change nothing else. Answer in one sentence."),
        "timeoutSeconds": TIMEOUT_SECONDS,
    }])
}

/// The most that a test may cost: a dollar, or more for a model that a dollar could not ask, but never over `limit`.
pub fn budget(limit: Usd, price: Option<Price>) -> Usd {
    let needed = price.map_or(0, |price| price.input.micros() / (1_000_000 / TOKENS_TO_AFFORD));
    USUAL_BUDGET.max(Usd::from_micros(needed)).min(limit)
}
