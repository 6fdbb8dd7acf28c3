//! Finding the provider's own usage in an answer, or in the events of a stream.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::counts::TokenCount;
use super::model_name::ModelName;
use super::opening::Opening;
use super::usage::CacheLifetime;
use super::{Api, Request, Usage};
use crate::domain::money::Usd;
use crate::domain::prices::Price;

#[derive(Debug, Clone)]
pub struct UsageReader {
    api: Api,
    model_name: ModelName,
    choices: u64,
    /// Cache writes whose lifetime the provider does not report are taken to have this one.
    cache_lifetime: CacheLifetime,
    /// The digests of the request's preamble and conversation, if the provider counts all of both.
    digests: Option<(String, String)>,
    /// The latest value of each member of the provider's `usage`.
    reported: Map<String, Value>,
    finished_choices: BTreeSet<u64>,
    /// A `message_delta` has counted all the output so far.
    is_output_counted: bool,
    /// Nothing was written after `reported`, and nothing more will be.
    is_final: bool,
    reached_limit: bool,
    opening: Opening,
}

fn count(value: &Value) -> u64 {
    value.as_u64().or_else(|| value.as_f64().map(|tokens| tokens.ceil() as u64)).unwrap_or_default()
}

impl UsageReader {
    pub(super) fn new(request: &Request) -> Self {
        let input = &request.input;
        let digests = (input.preamble_digest.clone(), input.conversation_digest.clone());
        Self {
            api: request.api,
            model_name: request.model_name.clone(),
            choices: request.output.choices,
            cache_lifetime: input.cache_lifetime,
            digests: (!input.may_be_shortened).then_some(digests),
            reported: Map::new(),
            finished_choices: BTreeSet::new(),
            is_output_counted: false,
            is_final: false,
            reached_limit: false,
            opening: Opening::Pending,
        }
    }

    /// Takes a whole answer, or the data of one event.
    pub fn read(&mut self, json: &Value) {
        self.opening = self.opening.after(json);
        match self.api {
            Api::Messages => self.read_message(json),
            Api::ChatCompletions => self.read_completion(json),
            Api::Responses => self.read_response(json),
        }
    }

    fn read_message(&mut self, json: &Value) {
        match json["type"].as_str() {
            Some("message_start") => self.note(&json["message"]["usage"]),
            Some("content_block_start" | "content_block_delta") => {
                (self.is_output_counted, self.is_final) = (false, false)
            }
            Some("message_delta") => {
                self.note(&json["usage"]);
                let stop_reason = &json["delta"]["stop_reason"];
                self.is_output_counted = json["usage"]["output_tokens"].is_number();
                self.is_final = self.is_output_counted && !stop_reason.is_null();
                self.reached_limit |= stop_reason == "max_tokens";
            }
            Some("message_stop") => self.is_final = self.is_output_counted,
            Some("message") | None if json["usage"].is_object() => {
                self.note(&json["usage"]);
                (self.is_final, self.reached_limit) = (true, json["stop_reason"] == "max_tokens");
            }
            _ => {}
        }
    }

    /// Some servers put the usage so far in every chunk, so it is final only once the choices have ended.
    fn read_completion(&mut self, json: &Value) {
        let choices = json["choices"].as_array().map(Vec::as_slice).unwrap_or_default();
        let has_ended = |choice: &&Value| choice["finish_reason"].as_str().is_some_and(|why| !why.is_empty());
        for choice in choices.iter().filter(has_ended) {
            self.finished_choices.insert(count(&choice["index"]));
            self.reached_limit |= choice["finish_reason"] == "length";
        }
        let have_ended = self.finished_choices.len() as u64 >= self.choices;
        if json["usage"].is_object() {
            self.note(&json["usage"]);
            let is_whole =
                choices.iter().any(|choice| choice["message"].is_object() && choice["delta"].is_null());
            let is_last_chunk = choices.is_empty() && count(&json["usage"]["completion_tokens"]) > 0;
            self.is_final = have_ended || is_whole || is_last_chunk;
        } else if !choices.is_empty() && !have_ended {
            self.is_final = false;
        }
    }

    fn read_response(&mut self, json: &Value) {
        let response = match json["type"].as_str() {
            Some("response.completed" | "response.incomplete" | "response.failed") => &json["response"],
            None if !matches!(json["status"].as_str(), Some("queued" | "in_progress")) => json,
            _ => return,
        };
        if response["usage"].is_object() {
            self.note(&response["usage"]);
            self.is_final = true;
        }
        self.reached_limit |= response["incomplete_details"]["reason"] == "max_output_tokens";
    }

    /// Counts in a stream are cumulative, so a later one replaces an earlier one. Some servers write 0 for a
    /// count that they gave before.
    fn note(&mut self, usage: &Value) {
        for (name, value) in usage.as_object().into_iter().flatten() {
            let adds_nothing = value.is_null() || (value == 0 && self.reported.contains_key(name));
            if !adds_nothing {
                self.reported.insert(name.clone(), value.clone());
            }
        }
    }

    /// What the provider bills, or nothing if it has not said: then the whole stake stays spent.
    pub fn usage(&self) -> Option<Usage> {
        let reported = Value::Object(self.reported.clone());
        let (input, output) = match self.api {
            Api::ChatCompletions => ("prompt_tokens", "completion_tokens"),
            Api::Messages | Api::Responses => ("input_tokens", "output_tokens"),
        };
        let is_count = |name: &str| reported[name].as_f64().is_some_and(|tokens| tokens >= 0.0);
        let has_ended = self.is_final || self.opening == Opening::Refused;
        if !has_ended || !is_count(input) || !is_count(output) {
            return None;
        }
        let usage = match self.api {
            Api::Messages => {
                // The members at the top leave out some kinds of iteration.
                let iterations = reported["iterations"].as_array().into_iter().flatten();
                let all = iterations.fold(Usage::default(), |sum, one| sum + self.anthropic_usage(one));
                self.anthropic_usage(&reported).combine(all, u64::max)
            }
            Api::ChatCompletions | Api::Responses => self.openai_usage(&reported, input, output),
        };
        // No call is without tokens, so zeros come from a server that does not count.
        (usage != Usage::default()).then_some(usage)
    }

    /// Input, cache reads and cache writes are separate amounts.
    fn anthropic_usage(&self, reported: &Value) -> Usage {
        let by_lifetime = &reported["cache_creation"];
        let known = Usage {
            input: count(&reported["input_tokens"]),
            output: count(&reported["output_tokens"]),
            cache_read: count(&reported["cache_read_input_tokens"]),
            cache_write: count(&by_lifetime["ephemeral_5m_input_tokens"]),
            cache_write_1h: count(&by_lifetime["ephemeral_1h_input_tokens"]),
            cache_write_12h: 0,
        };
        self.with_writes(known, count(&reported["cache_creation_input_tokens"]))
    }

    /// Input includes cache reads and writes.
    fn openai_usage(&self, reported: &Value, input: &str, output: &str) -> Usage {
        let details = &reported[format!("{input}_details")];
        let by_lifetime = &details["cache_write_tokens_details"];
        let input = count(&reported[input]);
        let known = Usage {
            input: 0,
            // Gemini's thinking shows only in the total.
            output: count(&reported[output]).max(count(&reported["total_tokens"]).saturating_sub(input)),
            // DeepSeek has a name of its own.
            cache_read: count(&details["cached_tokens"]).max(count(&reported["prompt_cache_hit_tokens"])),
            cache_write: count(&by_lifetime["ttl_30m_tokens"]),
            cache_write_1h: 0,
            cache_write_12h: count(&by_lifetime["ttl_12h_tokens"]),
        };
        let writes =
            count(&details["cache_write_tokens"]).max(count(&reported["cache_creation_input_tokens"]));
        let cached = self.with_writes(known, writes);
        // A server that reports more cached tokens than input counts them apart.
        Usage { input: input.checked_sub(cached.total_input()).unwrap_or(input), ..cached }
    }

    fn with_writes(&self, known: Usage, all_writes: u64) -> Usage {
        known + Usage::written(all_writes.saturating_sub(known.cache_writes()), self.cache_lifetime)
    }

    /// The cost of `usage`, or zero if the provider refused the request and reported none.
    pub fn cost(&self, price: Price) -> Option<Usd> {
        let usage = self.usage().or((self.opening == Opening::Refused).then(Usage::default));
        usage.map(|usage| usage.cost(self.model_name.price_at(usage.total_input(), price)))
    }

    /// Whether the answer was cut short by its output limit.
    pub fn reached_limit(&self) -> bool {
        self.reached_limit
    }

    pub(super) fn token_count(&self) -> Option<TokenCount> {
        let tokens = self.usage()?.total_input();
        let (preamble, conversation) = self.digests.clone().filter(|_| tokens > 0)?;
        Some(TokenCount { preamble, conversation, tokens })
    }
}
