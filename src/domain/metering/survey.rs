//! One pass over a request, which measures its input and notes the first thing whose cost has no bound.
//! The file of each API says what may appear where.

use serde_json::{Value, json};

use super::Unbounded;
use super::counts::{InputSize, Prefix};
use super::model_name::ModelName;
use super::tally::Tally;
use super::usage::CacheLifetime;

/// What a provider may add to any request.
const FRAMING_TOKENS: u64 = 600;
/// The instructions that a provider adds when there are tools, or a format for the answer.
const INSTRUCTION_TOKENS: u64 = 600;
/// The tags that a provider may print around one argument of a tool call.
const ARGUMENT_TOKENS: u64 = 12;
/// Agents move these from message to message, so they are kept out of the digests.
const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];
const IMAGE_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp"];

pub(super) struct Survey {
    model: ModelName,
    /// The preamble until `begin_conversation`, and then the conversation.
    pub tally: Tally,
    thinking: u64,
    /// What `thinking` was when the latest message ended, and whether that message added to it.
    thinking_before: u64,
    ends_with_thinking: bool,
    is_instructed: bool,
    size: InputSize,
    refusal: Option<Unbounded>,
}

/// The `type` of a block, a tool or an item.
pub(super) fn type_of(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

impl Survey {
    pub fn new(model: ModelName) -> Self {
        let size = InputSize { rest: FRAMING_TOKENS, ..InputSize::default() };
        Self {
            model,
            tally: Tally::default(),
            thinking: 0,
            thinking_before: 0,
            ends_with_thinking: false,
            is_instructed: false,
            size,
            refusal: None,
        }
    }

    pub fn begin_conversation(&mut self, model: &Value) {
        let preamble = std::mem::replace(&mut self.tally, Tally::of(model));
        (self.size.preamble, self.size.preamble_digest) = (preamble.tokens, preamble.digest());
    }

    pub fn end_message(&mut self) {
        (self.ends_with_thinking, self.thinking_before) =
            (self.thinking > self.thinking_before, self.thinking);
        let prefix = Prefix { tokens: self.tally.tokens, thinking: self.thinking };
        self.size.prefixes.insert(self.tally.digest(), prefix);
    }

    pub fn finish(mut self) -> (InputSize, Option<Unbounded>) {
        (self.size.conversation, self.size.conversation_digest) = (self.tally.tokens, self.tally.digest());
        // A provider may leave out thinking that nothing follows, and count it once something does.
        self.size.may_be_shortened |= self.ends_with_thinking;
        self.size.rest += if self.is_instructed { INSTRUCTION_TOKENS } else { 0 };
        (self.size, self.refusal)
    }

    pub fn refuse(&mut self, cause: Unbounded) {
        self.refusal.get_or_insert(cause);
    }

    /// Refuses a member unless its value turns it off.
    pub fn refuse_if_set(&mut self, value: &Value, cause: Unbounded) {
        if !is_empty(value) && value != false {
            self.refuse(cause);
        }
    }

    /// Refuses a member that chooses how the request is served, unless it is one of the `standard` words.
    pub fn standard_rate(&mut self, name: &str, value: &Value, standard: &[&str]) {
        if !value.is_null() && !value.as_str().is_some_and(|word| standard.contains(&word)) {
            self.refuse(Unbounded::DearerTier(name.to_owned()));
        }
    }

    /// Refuses any member of `object` that is neither `known` nor a cache marker. Libraries that repeat a message
    /// write out its empty members too, so those pass.
    pub fn only_members(&mut self, object: &Value, known: &[&str]) {
        let mut members = object.as_object().into_iter().flatten();
        let is_known = |name: &str| known.contains(&name) || CACHE_MARKERS.contains(&name);
        if let Some((name, _)) = members.find(|(name, value)| !is_known(name) && !is_empty(value)) {
            self.refuse(Unbounded::Unknown(name.clone()));
        }
    }

    /// The items of a member that must be a list if it is there.
    pub fn list<'a>(&mut self, name: &str, value: &'a Value) -> &'a [Value] {
        if !value.is_array() && !value.is_null() {
            self.refuse(Unbounded::malformed(name, "a list"));
        }
        value.as_array().map(Vec::as_slice).unwrap_or_default()
    }

    /// Counts a member that does not change what the model reads, and may differ in every request.
    pub fn aside(&mut self, name: &str, value: &Value) {
        self.size.rest += name.len() as u64 + Tally::of(value).tokens;
    }

    pub fn cache_marker(&mut self, name: &str, marker: &Value) {
        self.aside(name, marker);
        let lifetime = match marker["ttl"].as_str() {
            Some("1h") => CacheLifetime::OneHour,
            Some("12h") => CacheLifetime::TwelveHours,
            Some("5m" | "30m") => CacheLifetime::Minutes,
            _ if marker["ttl"].is_null() => CacheLifetime::Minutes,
            _ => return self.refuse(Unbounded::DearerTier(format!("{name}.ttl"))),
        };
        self.size.cache_lifetime = self.size.cache_lifetime.max(lifetime);
    }

    /// Notes tools or a format for the answer, which the provider explains to the model.
    pub fn instructions_for(&mut self, value: &Value) {
        self.is_instructed |= !is_empty(value);
    }

    pub fn may_be_shortened(&mut self) {
        self.size.may_be_shortened = true;
    }

    /// Counts a message, a block or a tool, but for the `nested` members, which the caller goes through itself.
    pub fn object(&mut self, object: &Value, nested: &[&str]) {
        let Some(members) = object.as_object() else {
            self.tally.add(object);
            return self.refuse(Unbounded::malformed(&object.to_string(), "an object"));
        };
        self.tally.mark(b'{');
        for (name, value) in members {
            if CACHE_MARKERS.contains(&name.as_str()) {
                self.cache_marker(name, value);
            } else if !nested.contains(&name.as_str()) {
                self.tally.member(name, value);
            }
        }
        self.tally.mark(b'}');
    }

    /// Goes through text or a list of blocks. Text is taken as one block, since agents turn it into one to
    /// give it a cache marker, and back again in the next request.
    pub fn content(&mut self, name: &str, content: &Value, mut each: impl FnMut(&mut Self, &Value)) {
        self.tally.mark(b'[');
        match content {
            Value::Null => {}
            Value::String(text) => self.tally.add(&json!({ "type": "text", "text": text })),
            Value::Array(blocks) => blocks.iter().for_each(|block| each(self, block)),
            other => {
                self.tally.add(other);
                self.refuse(Unbounded::malformed(name, "text or a list"));
            }
        }
        self.tally.mark(b']');
    }

    /// Notes that something already counted is the model's earlier thinking.
    pub fn thinking(&mut self, value: &Value) {
        self.thinking += Tally::of(value).tokens;
    }

    pub fn arguments(&mut self, arguments: &Value) {
        self.tally.tokens +=
            ARGUMENT_TOKENS * arguments.as_object().map_or(0, |members| members.len() as u64);
    }

    /// Puts an image's tokens in place of its `data`, which has been counted as text.
    pub fn image(&mut self, media_type: &str, data: &str, detail: Option<&str>) {
        if !IMAGE_TYPES.contains(&media_type) {
            return self.refuse(Unbounded::Document);
        }
        self.tally.tokens =
            self.tally.tokens.saturating_sub(data.len() as u64) + self.model.image_tokens(detail);
    }

    /// The same for an image that is given as a URL, which must hold the data itself.
    pub fn image_url(&mut self, url: &Value, detail: &Value) {
        let inline = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
        match inline {
            Some((media_type, data)) => self.image(media_type, data, detail.as_str()),
            None => self.refuse(Unbounded::Url),
        }
    }
}
