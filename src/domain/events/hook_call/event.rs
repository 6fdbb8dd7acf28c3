//! A call as an event's payload: the request itself, the text that the rule compares, and what the command is given.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Map, Value, json};

use super::call::{Call, Found};
use super::node::{Absence, lossy};
use super::parameter::{Parameter, PassedAs, PassedValue, Source};
use super::{HookRequest, Reading};
use crate::domain::headers::{REDACTED, names_a_credential};
use crate::domain::hook_secrets::{ExactValue, HookSecrets, NOT_SENT, STAND_IN, is_stand_in};
use crate::domain::json;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Result};
use crate::domain::text::plain;

/// The member of the payload with the text of each parameter that the rule compares.
pub const VALUES: &str = "values";
/// The member with the verdict of each match whose text is not there.
pub const MATCHES: &str = "matches";
/// The member that lists the rule's parameters which the call lacks.
pub const MISSING: &str = "missing";
/// The member with each value for the command, or the text that stands in for it.
pub const PASSED: &str = "passed";
/// The member that says why the body has no fields.
pub const UNREAD: &str = "unread";

/// Bounds the copies that a hook makes of one body.
const MAX_COPIED_BYTES: usize = 52 * 1024 * 1024;

fn pointer(place: &[String]) -> String {
    place.iter().map(|member| format!("/{}", member.replace('~', "~0").replace('/', "~1"))).collect()
}

impl Reading {
    /// The text of one parameter, for a proof. Only a parameter of the body needs the body.
    pub fn text_of(&self, parameter: &Parameter, sent: HookRequest<'_>, limit: usize) -> Option<String> {
        let read = if parameter.source == Source::Payload { Call::read } else { Call::without_body };
        String::from_utf8(read(self, sent, limit).ok()?.get(parameter).ok()?.text).ok()
    }

    /// The call's method, headers, query and body, without `proofs` and without the credentials that it passes on.
    pub fn request(&self, sent: HookRequest<'_>, proofs: &[Parameter], limit: usize) -> Result<Value> {
        let call = Call::read(self, sent, limit)?;
        json::admit(self.masked(&call, proofs, &self.find_passed(&call)?).0, Code::InvalidEvent)
    }

    /// The event's payload, and what must be sealed into it.
    pub fn payload(
        &self,
        sent: HookRequest<'_>,
        proofs: &[Parameter],
        limit: usize,
    ) -> Result<(Value, HookSecrets)> {
        let call = Call::read(self, sent, limit)?;
        let found = self.find_passed(&call)?;
        let (mut payload, mut secrets) = self.masked(&call, proofs, &found);
        // The command may print a body that has no fields here, so its credentials are found as at other endpoints.
        let is_whole =
            |passed: &PassedValue| matches!(passed.parameter.source, Source::RawBody | Source::EntirePayload);
        if call.unread.is_some()
            && self.passed.iter().any(is_whole)
            && let Ok(body) = Payload::decode(sent.headers, sent.body, limit)
        {
            secrets.take_from(&mut body.json().clone(), "/body".to_owned(), false);
        }
        let mut shown = Map::new();
        for (passed, found) in found {
            let text =
                found.map_or(NOT_SENT.to_owned(), |found| show(passed, found, &call, &payload, &mut secrets));
            shown.insert(passed.key(), text.into());
        }
        self.add_tested(&call, &mut payload)?;
        payload[PASSED] = shown.into();
        Ok((json::admit(payload, Code::InvalidEvent)?, secrets))
    }

    /// Whether a header, named in lower case, holds a credential that the command is given.
    pub fn passes_secret_in(&self, name: &str) -> bool {
        let header = Parameter { source: Source::Header, name: name.to_owned() };
        let is_parsed = self.parse_as_json.iter().any(|parsed| parsed.covers(&header));
        self.passed.iter().any(|passed| {
            let overlaps = passed.parameter.covers(&header) || header.covers(&passed.parameter);
            overlaps && (passed.is_secret() || header.may_be_secret() || is_parsed)
        })
    }

    fn find_passed(&self, call: &Call<'_>) -> Result<Vec<(&PassedValue, Option<Found>)>> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for passed in &self.passed {
            let found = call.get(&passed.parameter).ok();
            let text = found.as_ref().map_or(&[][..], |found| &found.text);
            count_copy(&mut bytes, text)?;
            // Such bytes were replaced when the request arrived.
            if passed.parameter.source.part() == Some("headers") && lossy(text).contains('\u{fffd}') {
                let message = format!("The command is given {}, which is not UTF-8.", passed.key());
                return Err(Code::InvalidEvent.because(message));
            }
            all.push((passed, found));
        }
        Ok(all)
    }

    /// A credential is sealed if the command is given it, and otherwise a proof or a credential's header is dropped.
    fn masked(
        &self,
        call: &Call<'_>,
        proofs: &[Parameter],
        passed: &[(&PassedValue, Option<Found>)],
    ) -> (Value, HookSecrets) {
        let headers = match call.headers.to_json() {
            Value::Object(headers) => {
                headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect()
            }
            other => other,
        };
        let mut request = json!({ "method": call.sent.method });
        let body = if call.is_garbled { Value::Null } else { call.body.to_json() };
        (request["headers"], request["query"], request["body"]) = (headers, call.query.to_json(), body);
        if let Some(cause) = &call.unread {
            request[UNREAD] = cause.as_str().into();
        }
        let passed =
            passed.iter().filter_map(|(passed, found)| Some((passed.is_secret(), &found.as_ref()?.place)));
        let passed = Vec::from_iter(passed.filter(|(_, place)| !place.is_empty()));
        let withheld = call.sent.headers.iter().filter(|(name, _)| names_a_credential(name));
        let withheld = withheld.map(|(name, _)| vec!["headers".to_owned(), name.to_owned()]);
        let mut secrets = HookSecrets::default();
        for place in withheld.chain(proofs.iter().filter_map(|proof| Some(call.get(proof).ok()?.place))) {
            let is_passed =
                passed.iter().any(|(_, other)| place.starts_with(other) || other.starts_with(&place));
            match request.pointer_mut(&pointer(&place)) {
                Some(value) if is_passed => secrets.take_from(value, pointer(&place), true),
                Some(value) => *value = REDACTED.into(),
                None => {}
            }
        }
        for (is_secret, place) in passed {
            if let Some(value) = request.pointer_mut(&pointer(place)) {
                secrets.take_from(value, pointer(place), is_secret);
            }
        }
        (request, secrets)
    }

    fn add_tested(&self, call: &Call<'_>, payload: &mut Value) -> Result<()> {
        let Some(rule) = &self.rule else { return Ok(()) };
        let (mut values, mut matches, mut missing, mut bytes) = (Map::new(), Map::new(), Vec::new(), 0);
        for one in rule.matches() {
            let key = one.parameter.key();
            match call.get(&one.parameter) {
                Ok(found) if one.verdict_only => {
                    drop(matches.insert(one.key(), one.holds_for(&found.text).into()))
                }
                Ok(found) => {
                    let masked = masked_text(payload, &found);
                    if masked
                        .as_ref()
                        .is_some_and(|text| one.holds_for(text.as_bytes()) != one.holds_for(&found.text))
                    {
                        let message = format!(
                            "The hook's rule depends on a credential inside {key}, which only its command is given."
                        );
                        return Err(Code::InvalidEvent.because(message));
                    }
                    if !values.contains_key(&key) {
                        count_copy(&mut bytes, &found.text)?;
                        values.insert(key, masked.unwrap_or_else(|| lossy(&found.text).into_owned()).into());
                    }
                }
                Err(Absence::UnderNull) if let Some(parameter) = rule.fails_at(call) => {
                    return Err(Code::InvalidEvent.because(format!(
                        "The hook's rule reads {}, and what should hold that is null. As in webhook, nothing starts.",
                        parameter.key()
                    )));
                }
                Err(_) if !missing.contains(&key) => missing.push(key),
                Err(_) => {}
            }
        }
        (payload[VALUES], payload[MATCHES], payload[MISSING]) =
            (values.into(), matches.into(), missing.into());
        Ok(())
    }
}

fn count_copy(bytes: &mut usize, text: &[u8]) -> Result<()> {
    *bytes += text.len();
    if *bytes > MAX_COPIED_BYTES {
        let message = format!("The values that the hook reads come to over {} MB.", MAX_COPIED_BYTES >> 20);
        return Err(Code::PayloadTooLarge.because(message));
    }
    Ok(())
}

/// A value as it stands in the request, if credentials have been taken out of it.
fn masked_text(request: &Value, found: &Found) -> Option<String> {
    let value = request.pointer(&pointer(&found.place)).filter(|_| !found.place.is_empty());
    value.map(plain).filter(|text| text.contains(STAND_IN))
}

/// The text under which a value travels as a run's input. Where that is not the value itself, the value is added to
/// `secrets`: it holds a credential, it is a file, the raw body or part of a garbled one, or an input could not hold its bytes.
fn show(
    passed: &PassedValue,
    found: Found,
    call: &Call<'_>,
    request: &Value,
    secrets: &mut HookSecrets,
) -> String {
    let source = passed.parameter.source;
    let is_unsearched = source == Source::RawBody || (call.is_garbled && source.part() == Some("body"));
    let is_plain = passed.passed_as == PassedAs::Text && !is_unsearched;
    let masked = if is_plain { masked_text(request, &found) } else { None };
    if let (true, None, Ok(text)) = (is_plain, &masked, str::from_utf8(&found.text))
        && !(is_stand_in(text) || text == NOT_SENT || text.contains('\0'))
    {
        return text.to_owned();
    }
    let exact = match passed.passed_as {
        PassedAs::Text => ExactValue::Text(found.text),
        PassedAs::File => ExactValue::File(found.text),
        PassedAs::Base64File => ExactValue::File(decode_base64(&found.text)),
    };
    secrets.keep_exact(masked, &passed.key(), &exact)
}

/// webhook passes over line ends, and writes the groups of four characters that come before the first fault.
fn decode_base64(text: &[u8]) -> Vec<u8> {
    let text = Vec::from_iter(text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')));
    let digits =
        text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')).count();
    let is_padded = digits % 4 >= 2 && text[digits..].starts_with(&b"=="[..4 - digits % 4]);
    // Zeros complete the last group, since its spare bits may be set.
    let taken = if is_padded { digits } else { digits - digits % 4 };
    let mut whole = text[..taken].to_vec();
    whole.resize(taken.next_multiple_of(4), b'A');
    let mut bytes = STANDARD_NO_PAD.decode(whole).unwrap_or_default();
    bytes.truncate(taken * 3 / 4);
    bytes
}
