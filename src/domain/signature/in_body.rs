//! Proofs that travel inside a JSON body: Mailgun's signature, and Microsoft Graph's clientState.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Scheme, SignatureError, SignedCall};
use crate::domain::invalid::Invalid;
use crate::domain::json;
use crate::domain::problem::Code;
use crate::domain::text::plain;

/// The members of Mailgun's `signature`.
pub(super) struct MailgunSignature {
    pub stamp: String,
    pub token: String,
    /// The account's own signature, and for a subaccount that of its parent too.
    pub macs: Vec<String>,
}

/// The body must say that it is JSON, or it could be read as something that its proof is no part of. Whoever sent it is
/// a stranger yet, so it may hold only as many values as the smallest endpoint takes.
fn parsed(call: &SignedCall<'_>) -> Result<Value, SignatureError> {
    let text = str::from_utf8(call.body).ok().filter(|_| call.headers.content_type() == "application/json");
    let text = text.ok_or(SignatureError::Missing)?.trim_start_matches('\u{feff}');
    json::parse(text, 0, Code::InvalidEvent).map_err(|_| SignatureError::Malformed)
}

pub(super) fn mailgun_signature(call: &SignedCall<'_>) -> Result<MailgunSignature, SignatureError> {
    let body = parsed(call)?;
    let signature = body.get("signature").ok_or(SignatureError::Missing)?;
    let text = |name: &str| signature[name].as_str().map(str::to_owned);
    Ok(MailgunSignature {
        stamp: plain(&signature["timestamp"]),
        token: text("token").filter(|token| !token.trim().is_empty()).ok_or(SignatureError::Malformed)?,
        macs: ["signature", "parent-signature"].into_iter().filter_map(text).collect(),
    })
}

/// The different clientStates of a call's notifications. Every notification must have one.
pub(super) fn client_states(call: &SignedCall<'_>) -> Result<Vec<String>, SignatureError> {
    let body = parsed(call)?;
    let notifications =
        body["value"].as_array().filter(|list| !list.is_empty()).ok_or(SignatureError::Missing)?;
    let states: Option<BTreeSet<&str>> =
        notifications.iter().map(|item| item["clientState"].as_str()).collect();
    Ok(states.ok_or(SignatureError::Missing)?.into_iter().map(str::to_owned).collect())
}

impl Scheme {
    /// The body with the proof written into it, if that is where the scheme has it.
    pub(super) fn with_proof_in_body(
        &self,
        body: &[u8],
        stamp: &str,
        id: &str,
        proof: &str,
    ) -> Result<Option<String>, Invalid> {
        if !matches!(self, Self::Mailgun | Self::MicrosoftGraph) {
            return Ok(None);
        }
        let json = serde_json::from_slice::<Value>(body).ok().filter(Value::is_object);
        let mut json =
            json.ok_or_else(|| Invalid::new("body", "must be a JSON object, to hold the proof"))?;
        if *self == Self::Mailgun {
            json["signature"] = json!({ "timestamp": stamp, "token": id, "signature": proof });
        } else {
            let notifications = json.get_mut("value").and_then(Value::as_array_mut);
            let notifications = notifications
                .ok_or_else(|| Invalid::new("body", "must have a list of notifications in value"))?;
            for notification in notifications.iter_mut().filter_map(Value::as_object_mut) {
                notification.insert("clientState".to_owned(), proof.into());
            }
        }
        Ok(Some(json.to_string()))
    }
}
