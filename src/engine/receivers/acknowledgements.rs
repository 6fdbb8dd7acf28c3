//! The answer to a call that an event endpoint has taken, in the form that its sender needs.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use serde_json::json;

use super::answers;
use crate::domain::events::Acknowledgement;
use crate::engine::Receipt;
use crate::engine::prelude::*;

const EMPTY_TWIML: &str = r#"<?xml version="1.0" encoding="UTF-8"?><Response></Response>"#;

/// Discord's numbers for an answer that is a message, and for a message that only the person who asked sees.
const DISCORD_MESSAGE: u8 = 4;
const DISCORD_EPHEMERAL: u8 = 64;

pub(super) fn answer(wanted: Acknowledgement, receipt: &Receipt, payload: Option<&Payload>) -> HttpResponse {
    let is_interaction = || payload.is_some_and(|payload| payload.json()["event"].is_null());
    match wanted {
        Acknowledgement::Accepted => answers::for_events(receipt, StatusCode::ACCEPTED),
        // Discord shows the person any other status as a bare failure, so a refusal is told in words too.
        Acknowledgement::Discord if is_interaction() => HttpResponse::Ok().json(json!({
            "type": DISCORD_MESSAGE,
            "data": { "content": in_words(receipt), "flags": DISCORD_EPHEMERAL },
        })),
        _ if answers::quota_problem(receipt).is_some() => answers::for_events(receipt, StatusCode::OK),
        Acknowledgement::Ok => answers::for_events(receipt, StatusCode::OK),
        Acknowledgement::Twiml => {
            HttpResponse::Ok().content_type("text/xml; charset=utf-8").body(EMPTY_TWIML)
        }
        Acknowledgement::Discord => no_content(),
    }
}

/// Discord wants a content type even where there is no content.
pub(super) fn no_content() -> HttpResponse {
    HttpResponse::NoContent().content_type(ContentType::json()).finish()
}

/// Anyone in a Discord server may be reading, so it names no automation and gives no reason.
fn in_words(receipt: &Receipt) -> &'static str {
    let any = |outcome: Outcome| receipt.decisions.iter().any(|decided| decided.outcome == outcome);
    if receipt.decisions.iter().any(|decided| decided.run_id.is_some()) {
        "Started."
    } else if any(Outcome::Held) {
        "Held. It starts by itself, so there is no need to send it again."
    } else {
        "Not started. The endpoint's delivery log says why."
    }
}
