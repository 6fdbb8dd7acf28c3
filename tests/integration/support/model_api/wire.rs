//! How an answer is sent: at once, with a wait before its end, or without its end.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use crate::support::{Value, text};

/// The time that every answer gives for its making, in seconds since 1970.
pub(super) const CREATED: u64 = 1_767_225_600;
/// So few that a secret, or a tool call's arguments, is split between events.
const CHARS_IN_A_DELTA: usize = 7;
/// A long text is sent in larger pieces, to keep tests quick.
const MOST_DELTAS: usize = 200;

#[derive(Clone, Copy, Default)]
pub(super) enum Delivery {
    #[default]
    Prompt,
    Held,
    Broken,
}

/// The events of a stream.
pub(super) struct Events {
    pub content: Vec<Value>,
    /// Those that give the reason for stopping and the final usage.
    pub ending: Vec<Value>,
}

pub(super) enum Body {
    Whole(Value),
    /// Each event is named by its `type`.
    NamedEvents(Events),
    /// The events have no names, and `[DONE]` follows the last.
    Chunks(Events),
}

/// Splits a text as a stream's deltas do.
pub(super) fn deltas(text: &str) -> Vec<String> {
    let chars = Vec::from_iter(text.chars());
    chars.chunks(CHARS_IN_A_DELTA.max(chars.len() / MOST_DELTAS)).map(String::from_iter).collect()
}

fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", text(&event["type"]))
}

fn unnamed(event: &Value) -> String {
    format!("data: {event}\n\n")
}

impl Body {
    pub fn send(self, delivery: Delivery, mut releases: watch::Receiver<()>) -> HttpResponse {
        let (content_type, start, end): (_, String, String) = match self {
            Self::Whole(body) => {
                let mut start = body.to_string();
                let end = start.split_off(start.rfind(r#""usage""#).unwrap());
                ("application/json", start, end)
            }
            Self::NamedEvents(Events { content, ending }) => {
                ("text/event-stream", content.iter().map(named).collect(), ending.iter().map(named).collect())
            }
            Self::Chunks(Events { content, ending }) => {
                let end = ending.iter().map(unnamed).chain(["data: [DONE]\n\n".to_owned()]).collect();
                ("text/event-stream", content.iter().map(unnamed).collect(), end)
            }
        };
        let end = async move {
            match delivery {
                Delivery::Prompt => {}
                Delivery::Held => releases.changed().await.unwrap_or_default(),
                Delivery::Broken => {
                    // The server writes what it has only once the body has to wait.
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    return Err(std::io::Error::other("the script breaks this answer"));
                }
            }
            Ok(Bytes::from(end))
        };
        let body = stream::iter([Ok(Bytes::from(start))]).chain(stream::once(end));
        HttpResponse::Ok().content_type(content_type).streaming(body)
    }
}
