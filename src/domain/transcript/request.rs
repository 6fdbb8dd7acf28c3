//! What is new in a request, which repeats its whole conversation: the part after the model's last message.

use serde_json::Value;

use super::excerpt::{DETAIL_BYTES, PROMPT_BYTES, excerpt, name};
use super::{items, string};
use crate::domain::metering::Api;
use crate::domain::redactor::Redactor;
use crate::domain::text::digest;

/// Of the new texts and results in one request, the last this many are read.
const MOST_PIECES: usize = 64;
/// Agents wrap what they add to a person's words in these.
const BOILERPLATE: [(&str, &str); 4] = [
    ("<system-reminder>", "</system-reminder>"),
    ("<environment_context>", "</environment_context>"),
    ("<user_instructions>", "</user_instructions>"),
    ("# AGENTS.md instructions", "</INSTRUCTIONS>"),
];
/// A prompt that ends with this much of the system prompt's end is repeating it, as aider's do.
const REMINDER_BYTES: usize = 200;

/// One part of a conversation, in any of the three APIs.
enum Item<'a> {
    Instructions(&'a str),
    Text(&'a str),
    Result { call: &'a str, content: &'a Value, failed: bool },
    ModelText(&'a str),
    ModelCall(&'a str),
    ModelThinking,
}

/// The new part of a request, masked and cut to size.
pub struct Sent {
    pub(super) model: String,
    pub(super) texts: Vec<SentText>,
    pub(super) results: Vec<SentResult>,
    /// Digests of the latest texts and calls' ids that its history gives as the model's, the newest first.
    pub(super) follows: Vec<String>,
    /// Whether it ends with the model's own text, for the model to go on with.
    pub(super) is_prefilled: bool,
    /// A request that is sent again has the same.
    pub(super) fingerprint: String,
}

pub(super) struct SentText {
    pub digest: String,
    pub text: String,
}

pub(super) struct SentResult {
    /// The digest of the call's id.
    pub call: String,
    pub text: String,
    pub failed: bool,
}

impl Item<'_> {
    fn is_the_models(&self) -> bool {
        matches!(self, Self::ModelText(_) | Self::ModelCall(_) | Self::ModelThinking)
    }
}

impl Sent {
    pub fn read(redactor: &Redactor, api: Api, request: &Value) -> Self {
        let all = conversation(api, request);
        let prefill = all.iter().rev().take_while(|item| matches!(item, Item::ModelText(_))).count();
        let asked = &all[..all.len() - prefill];
        let fresh = &asked[asked.iter().rposition(Item::is_the_models).map_or(0, |last| last + 1)..];
        let system_prompt = all.iter().rev().find_map(|item| match item {
            Item::Instructions(text) => Some(text.trim_end()),
            _ => None,
        });
        let system_prompt = system_prompt.unwrap_or_default();

        let (mut texts, mut results) = (Vec::new(), Vec::new());
        for item in &fresh[fresh.len().saturating_sub(MOST_PIECES)..] {
            match item {
                Item::Text(text) => texts.extend(own_words(text, system_prompt).map(|words| SentText {
                    digest: digest(words),
                    text: excerpt(redactor, words, PROMPT_BYTES),
                })),
                Item::Result { call, content, failed } => results.push(SentResult {
                    call: digest(call.trim()),
                    text: excerpt(redactor, result_text(content).trim_end(), DETAIL_BYTES),
                    failed: *failed,
                }),
                _ => {}
            }
        }
        let follows = all.iter().rev().filter_map(|item| match item {
            Item::ModelText(mark) | Item::ModelCall(mark) => Some(digest(mark.trim())),
            _ => None,
        });
        let model = name(redactor, string(&request["model"]));
        let mut fingerprint = format!("{model} {} {}", all.len(), digest(system_prompt));
        fingerprint.extend(texts.iter().map(|text| text.digest.as_str()));
        fingerprint.extend(results.iter().flat_map(|result| [result.call.as_str(), result.text.as_str()]));
        Self {
            model,
            texts,
            results,
            follows: follows.take(MOST_PIECES).collect(),
            is_prefilled: prefill > 0,
            fingerprint: digest(fingerprint),
        }
    }
}

/// The text without what an agent adds to every prompt, if anything is left.
fn own_words<'a>(text: &'a str, system_prompt: &str) -> Option<&'a str> {
    let mut words = text.trim();
    while let Some((_, rest)) =
        BOILERPLATE.iter().find_map(|(opening, closing)| words.strip_prefix(*opening)?.split_once(*closing))
    {
        words = rest.trim_start();
    }
    let shared =
        words.bytes().rev().zip(system_prompt.bytes().rev()).take_while(|(own, its)| own == its).count();
    if shared >= REMINDER_BYTES {
        let start = words.ceil_char_boundary(words.len() - shared);
        // The two may also agree in the last characters before the reminder, which begins on a line of its own.
        words = words[..words[start..].find('\n').map_or(start, |line| start + line)].trim_end();
    }
    Some(words).filter(|words| !words.is_empty())
}

/// A block's text, or a few words in place of what is not text.
fn block_text(block: &Value) -> &str {
    match (block["text"].as_str().or(block["tool_name"].as_str()), string(&block["type"])) {
        (Some(text), _) => text,
        (None, "image" | "image_url" | "input_image") => "[An image]",
        (None, _) => "[Something that is not text]",
    }
}

/// The texts of a member that is a string or a list of blocks.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(items(content).iter().map(block_text))
}

fn result_text(content: &Value) -> String {
    Vec::from_iter(texts(content)).join("\n")
}

fn conversation(api: Api, request: &Value) -> Vec<Item<'_>> {
    let (instructions, messages) = match api {
        Api::Messages | Api::ChatCompletions => (&request["system"], &request["messages"]),
        Api::Responses => (&request["instructions"], &request["input"]),
    };
    let mut all = Vec::from_iter(texts(instructions).map(Item::Instructions));
    all.extend(messages.as_str().map(Item::Text));
    for message in items(messages) {
        let (kind, content) = (string(&message["type"]), &message["content"]);
        match string(&message["role"]) {
            "system" | "developer" => all.extend(texts(content).map(Item::Instructions)),
            "assistant" => {
                all.extend(content.as_str().map(Item::ModelText));
                all.extend(items(content).iter().map(model_block));
                all.extend(
                    items(&message["tool_calls"]).iter().map(|call| Item::ModelCall(string(&call["id"]))),
                );
            }
            "tool" => {
                all.push(Item::Result { call: string(&message["tool_call_id"]), content, failed: false })
            }
            _ if kind == "reasoning" => all.push(Item::ModelThinking),
            _ if kind.ends_with("_call") => all.push(Item::ModelCall(string(&message["call_id"]))),
            _ if kind.ends_with("_output") => {
                all.push(Item::Result {
                    call: string(&message["call_id"]),
                    content: &message["output"],
                    failed: false,
                });
            }
            _ => {
                all.extend(content.as_str().map(Item::Text));
                all.extend(items(content).iter().map(user_block));
            }
        }
    }
    all
}

fn model_block(block: &Value) -> Item<'_> {
    match (block["text"].as_str(), block["id"].as_str()) {
        (Some(text), _) => Item::ModelText(text),
        (None, Some(id)) => Item::ModelCall(id),
        (None, None) => Item::ModelThinking,
    }
}

fn user_block(block: &Value) -> Item<'_> {
    match block["tool_use_id"].as_str() {
        Some(call) => Item::Result { call, content: &block["content"], failed: block["is_error"] == true },
        None => Item::Text(block_text(block)),
    }
}
