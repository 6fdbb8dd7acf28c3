//! Puts a provider's answer together, from its whole body or from its stream's events.

use std::collections::BTreeMap;

use serde_json::Value;

use super::excerpt::{DETAIL_BYTES, TEXT_BYTES, passage};
use super::{ToolCall, TurnStatus, items, string};
use crate::domain::metering::Api;
use crate::domain::redactor::Redactor;
use crate::domain::text::{digest, plain};

const MOST_TOOL_CALLS: usize = 50;
/// Both are far more than a model's longest answer holds.
const MOST_BYTES: usize = 4 * 1024 * 1024;
const MOST_PARTS: usize = 10_000;

#[derive(Default)]
enum Kind {
    #[default]
    Text,
    Thinking,
    Call {
        id: String,
        tool: String,
    },
}

#[derive(Default)]
struct Part {
    kind: Kind,
    /// A call's arguments, or else the words.
    text: String,
    is_whole: bool,
}

/// Which of a request's choices a part is in, and its place there.
type Place = (u64, u64);

/// It holds the text unmasked, since a secret may be split between events.
pub struct AnswerReader {
    api: Api,
    parts: BTreeMap<Place, Part>,
    streamed_bytes: usize,
    ending: Option<TurnStatus>,
}

/// An answer so far, masked and cut to size.
pub struct Answer {
    pub(super) thinking: Option<String>,
    pub(super) text: Option<String>,
    /// Each with the digest of its id.
    pub(super) calls: Vec<(String, ToolCall)>,
    pub(super) calls_left_out: usize,
    /// The digest of its last text, by which a request that repeats it is known to go on from it.
    pub(super) mark: Option<String>,
    pub(super) ending: Option<TurnStatus>,
}

impl Part {
    fn whole(kind: Kind, text: String) -> Self {
        Self { kind, text, is_whole: true }
    }

    /// An unfinished text is without its last word, which may be the start of a secret.
    fn readable_text(&self) -> &str {
        if self.is_whole { &self.text } else { self.text.trim_end_matches(|c: char| !c.is_whitespace()) }
    }
}

fn call(id: &Value, tool: &str) -> Kind {
    Kind::Call { id: string(id).to_owned(), tool: tool.to_owned() }
}

fn index(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn ending(reason: &str) -> TurnStatus {
    match reason {
        "max_tokens" | "model_context_window_exceeded" | "length" | "max_output_tokens" => {
            TurnStatus::OutOfTokens
        }
        "refusal" | "content_filter" => TurnStatus::Declined,
        _ => TurnStatus::Answered,
    }
}

/// A content block of Messages.
fn block(block: &Value) -> Part {
    match string(&block["type"]) {
        "thinking" => Part::whole(Kind::Thinking, plain(&block["thinking"])),
        kind if kind.ends_with("tool_use") => {
            Part::whole(call(&block["id"], string(&block["name"])), plain(&block["input"]))
        }
        _ => Part::whole(Kind::Text, plain(&block["text"])),
    }
}

/// An output item of Responses.
fn output_item(item: &Value) -> Part {
    let pieces = items(&item["summary"]).iter().chain(items(&item["content"]));
    let words =
        Vec::from_iter(pieces.filter_map(|piece| piece["text"].as_str().or(piece["refusal"].as_str())));
    match string(&item["type"]).strip_suffix("_call") {
        Some(kind) => {
            let input =
                ["arguments", "input", "action", "operation"].iter().find_map(|member| item.get(*member));
            let tool = item["name"].as_str().unwrap_or(kind);
            Part::whole(call(&item["call_id"], tool), input.map(plain).unwrap_or_default())
        }
        None if item["type"] == "reasoning" => Part::whole(Kind::Thinking, words.join("\n\n")),
        None => Part::whole(Kind::Text, words.join("\n\n")),
    }
}

impl AnswerReader {
    pub fn new(api: Api) -> Self {
        Self { api, parts: BTreeMap::new(), streamed_bytes: 0, ending: None }
    }

    pub fn read_whole(&mut self, answer: &Value) {
        match self.api {
            Api::Messages => {
                self.put_all(items(&answer["content"]).iter().map(block));
                self.end(string(&answer["stop_reason"]));
            }
            Api::ChatCompletions => {
                for (number, choice) in (0..).zip(items(&answer["choices"])) {
                    self.read_chat_message(number, &choice["message"]);
                    self.end_choice(number, string(&choice["finish_reason"]));
                }
            }
            Api::Responses => {
                self.put_all(items(&answer["output"]).iter().map(output_item));
                self.end(string(&answer["incomplete_details"]["reason"]));
            }
        }
    }

    /// Returns whether the event finished a part, so that there is more to show.
    pub fn read_event(&mut self, event: &Value) -> bool {
        match self.api {
            Api::Messages => self.read_messages_event(event),
            Api::ChatCompletions => self.read_chat_chunk(event),
            Api::Responses => self.read_responses_event(event),
        }
    }

    fn read_messages_event(&mut self, event: &Value) -> bool {
        let (place, delta) = ((0, index(&event["index"])), &event["delta"]);
        match string(&event["type"]) {
            "content_block_start" => {
                let mut part = Part { is_whole: false, ..block(&event["content_block"]) };
                // A call begins with empty arguments, which its deltas replace.
                if part.text == "{}" {
                    part.text.clear();
                }
                self.put(place, part);
                false
            }
            "content_block_delta" => {
                let piece =
                    ["text", "thinking", "partial_json"].iter().find_map(|member| delta[*member].as_str());
                self.append(place, || Kind::Text, piece.unwrap_or_default());
                false
            }
            "content_block_stop" => {
                self.parts.entry(place).and_modify(|part| part.is_whole = true);
                self.has_room_to_show()
            }
            "message_delta" => delta["stop_reason"].as_str().inspect(|reason| self.end(reason)).is_some(),
            _ => false,
        }
    }

    fn read_chat_chunk(&mut self, chunk: &Value) -> bool {
        let mut has_ended = false;
        for choice in items(&chunk["choices"]) {
            let number = index(&choice["index"]);
            self.read_chat_message(number, &choice["delta"]);
            if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
                self.end_choice(number, reason);
                has_ended = true;
            }
        }
        has_ended
    }

    /// Reads a whole message or a delta, which have the same members.
    fn read_chat_message(&mut self, choice: u64, message: &Value) {
        let thinking = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
        self.append((choice, 0), || Kind::Thinking, thinking.unwrap_or_default());
        for member in ["content", "refusal"] {
            self.append((choice, 1), || Kind::Text, string(&message[member]));
        }
        for made in items(&message["tool_calls"]) {
            let calls = (choice, 2)..=(choice, u64::MAX);
            let latest = self.parts.range(calls).next_back().map(|((_, place), _)| *place);
            let tool = made.get("function").unwrap_or(&made["custom"]);
            // Without an index, a name begins the next call, and anything else adds to the latest.
            let place = match (made["index"].as_u64(), latest) {
                (Some(index), _) => index.saturating_add(2),
                (None, Some(latest)) => latest.saturating_add(u64::from(tool["name"].is_string())),
                (None, None) => 2,
            };
            let input = plain(tool.get("arguments").unwrap_or(&tool["input"]));
            self.append((choice, place), || call(&made["id"], string(&tool["name"])), &input);
        }
    }

    fn read_responses_event(&mut self, event: &Value) -> bool {
        let place = (0, index(&event["output_index"]));
        match string(&event["type"]) {
            "response.output_item.added" => {
                self.put(place, Part { is_whole: false, ..output_item(&event["item"]) });
                false
            }
            "response.output_item.done" => {
                // Not every server numbers its items.
                let unfinished = self.parts.values().next_back().is_some_and(|last| !last.is_whole);
                let next = self.parts.len() as u64 - u64::from(unfinished);
                self.put((0, event["output_index"].as_u64().unwrap_or(next)), output_item(&event["item"]));
                self.has_room_to_show()
            }
            "response.completed" | "response.incomplete" => {
                self.read_whole(&event["response"]);
                true
            }
            kind if kind.ends_with(".delta") => {
                self.append(place, || Kind::Text, string(&event["delta"]));
                false
            }
            _ => false,
        }
    }

    /// Past this many parts, nothing more is shown before the answer's end.
    fn has_room_to_show(&self) -> bool {
        self.parts.len() <= MOST_TOOL_CALLS
    }

    fn put(&mut self, place: Place, part: Part) {
        if self.parts.len() < MOST_PARTS {
            self.parts.insert(place, part);
        }
    }

    fn put_all(&mut self, parts: impl Iterator<Item = Part>) {
        (0..).zip(parts).for_each(|(index, part)| self.put((0, index), part));
    }

    fn append(&mut self, place: Place, kind: impl FnOnce() -> Kind, piece: &str) {
        self.streamed_bytes += piece.len();
        if self.streamed_bytes <= MOST_BYTES && self.parts.len() < MOST_PARTS {
            self.parts.entry(place).or_insert_with(|| Part { kind: kind(), ..Part::default() }).text += piece;
        }
    }

    fn end(&mut self, reason: &str) {
        self.ending = Some(ending(reason));
    }

    fn end_choice(&mut self, choice: u64, reason: &str) {
        self.parts.range_mut((choice, 0)..=(choice, u64::MAX)).for_each(|(_, part)| part.is_whole = true);
        self.end(reason);
    }

    pub fn answer(&self, redactor: &Redactor) -> Answer {
        let (mut thinking, mut said, mut calls, mut calls_left_out) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for part in self.parts.values() {
            let text = part.readable_text();
            match &part.kind {
                Kind::Text | Kind::Thinking if text.is_empty() => {}
                Kind::Text => said.push(text),
                Kind::Thinking => thinking.push(text),
                Kind::Call { .. } if calls.len() == MOST_TOOL_CALLS => calls_left_out += 1,
                Kind::Call { id, tool } => {
                    calls.push((digest(id.trim()), ToolCall::new(redactor, tool, text)))
                }
            }
        }
        Answer {
            thinking: passage(redactor, &thinking.join("\n\n"), DETAIL_BYTES),
            text: passage(redactor, &said.join("\n\n"), TEXT_BYTES),
            mark: said.last().map(|text| digest(text.trim())),
            ending: self.ending,
            calls,
            calls_left_out,
        }
    }
}
