//! A shell snippet that signs and posts a body, for trying an endpoint by hand.

use serde_json::{Map, Value};

use super::ed25519::{PRIVATE_HEADING, PRIVATE_PREFIX};
use super::keys::{Key, SECRET_PREFIX};
use super::sign::BASIC_USER;
use super::{Encoding, Scheme};
use crate::domain::secret::Secret;
use crate::domain::text::shell_quoted;

/// Surrounds the name of a shell variable in text given to `word`. No header name or prefix can contain it.
const MARK: char = '\0';

const TO_HEX: &str = r"od -An -v -tx1 | tr -d ' \n'";

/// In place of a URL that is itself a secret, makes a snippet read `$URL`.
pub const URL_VARIABLE: &str = "\0URL\0";

/// For an endpoint that asks for no proof.
pub fn unsigned_curl(url: &str, body: &str) -> String {
    format!(
        "curl -sS {} \\\n  -H 'Content-Type: application/json' \\\n  --data-raw {}",
        word(url),
        shell_quoted(body)
    )
}

impl Scheme {
    /// POSIX shell that signs when it is run, so it does not go stale. Without `secret` it reads `$SECRET`.
    pub fn curl(
        &self,
        url: &str,
        secret: Option<&Secret>,
        body: &str,
        extra_headers: &[(String, String)],
    ) -> String {
        let [stamp, id, signature, plain_secret] =
            ["t", "id", "sig", "SECRET"].map(|name| format!("{MARK}{name}{MARK}"));
        let (url, frame) = self.addressed(url, body.as_bytes(), &plain_secret, &stamp, &id);
        let is_signed = |variable: &String| frame.before.contains(variable) || frame.after.contains(variable);
        let uses_key_pair =
            self.uses_key_pair() || secret.is_some_and(|secret| matches!(self.key(secret), Ok(Key::Pair(_))));
        let proof = if self.sends_secret() { &plain_secret } else { &signature };

        let secret = secret.filter(|secret| self.can_sign_with(secret));
        let mut lines =
            Vec::from_iter(secret.map(|secret| format!("SECRET={}", shell_quoted(secret.expose()))));
        let body_with_proof = self.with_proof_in_body(body.as_bytes(), &stamp, &id, proof).ok().flatten();
        if body_with_proof.is_none() {
            lines.push(format!("body={}", self.body_word(body)));
        }
        if is_signed(&stamp) {
            lines.push(match self {
                Self::HubSpot => "t=$(date +%s)000".into(),
                Self::Zendesk => "t=$(date -u +%Y-%m-%dT%H:%M:%SZ)".into(),
                _ => "t=$(date +%s)".into(),
            });
        }
        if is_signed(&id) {
            lines.push("id=msg_$(openssl rand -hex 12)".into());
        }
        let signed_body = if self.signs_body_bytes() { r#""$body""# } else { "" };
        let message = format!("{}{signed_body}{}", word(&frame.before), word(&frame.after));
        match self.encoding() {
            Some(encoding) if uses_key_pair => lines.extend(ed25519_lines(&message, encoding)),
            Some(encoding) => lines.extend(self.hmac_lines(&message, encoding)),
            None => {}
        }
        // JSON has escaped the marks.
        lines.extend(body_with_proof.map(|json| format!("body={}", word(&json.replace(r"\u0000", "\0")))));

        let mut arguments = vec![format!("curl -sS {}", word(&url))];
        if !extra_headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            arguments.push("-H 'Content-Type: application/json'".into());
        }
        for (name, value) in extra_headers {
            arguments.push(format!("-H {}", shell_quoted(&format!("{name}: {value}"))));
        }
        if *self == Self::Basic {
            arguments.push(format!("-u {}", word(&format!("{BASIC_USER}:{proof}"))));
        } else {
            for (name, value) in self.write_headers(&stamp, &id, proof, uses_key_pair) {
                arguments.push(format!("-H {}", word(&format!("{name}: {value}"))));
            }
        }
        arguments.push(r#"--data-raw "$body""#.into());
        lines.push(arguments.join(" \\\n  "));
        lines.join("\n")
    }

    /// Lines that set `sig` to the MAC of `message`, which is a shell word.
    fn hmac_lines(&self, message: &str, encoding: Encoding) -> Vec<String> {
        let mut lines = Vec::new();
        let key = if *self == Self::StandardWebhooks {
            let in_hex = format!("{} | {TO_HEX}", decoded_secret(SECRET_PREFIX));
            lines.push(format!("key=$({in_hex})"));
            r#"-mac HMAC -macopt "hexkey:$key""#
        } else {
            r#"-hmac "$SECRET""#
        };
        let encode = match encoding {
            Encoding::Hex => "| sed 's/^.* //'",
            Encoding::Base64 => "-binary | openssl base64 -A",
        };
        lines.push(format!(
            "sig=$(printf %s {message} | openssl dgst -{} {key} {encode})",
            self.hash().name()
        ));
        lines
    }

    /// Linear's signed time is inside the body, so there the shell writes it.
    fn body_word(&self, body: &str) -> String {
        const MEMBER: &str = "webhookTimestamp";
        match serde_json::from_str::<Map<String, Value>>(body) {
            Ok(mut members) if *self == Self::Linear => {
                members.shift_remove(MEMBER);
                members.insert(MEMBER.into(), Value::Null);
                let json = Value::Object(members).to_string();
                format!(r#"{}"$(date +%s)"'000}}'"#, shell_quoted(json.trim_end_matches("null}")))
            }
            _ => shell_quoted(body),
        }
    }
}

/// A pipeline that prints the bytes of a secret that is `prefix` and base64.
fn decoded_secret(prefix: &str) -> String {
    // openssl drops the end of base64 that lacks its padding.
    let pad = r"sed -e '/^\(....\)*..$/s/$/=/' -e '/^\(....\)*...$/s/$/=/'";
    format!(r#"printf %s "${{SECRET#{prefix}}}" | {pad} | openssl base64 -d -A"#)
}

/// Lines that set `sig` to the signature of `message`. For Ed25519, openssl reads only from files.
fn ed25519_lines(message: &str, encoding: Encoding) -> [String; 5] {
    let heading = PRIVATE_HEADING.map(|byte| format!(r"\{byte:03o}")).concat();
    let encode = match encoding {
        Encoding::Hex => TO_HEX,
        Encoding::Base64 => "openssl base64 -A",
    };
    [
        "dir=$(mktemp -d)".to_owned(),
        format!(r#"(printf '{heading}'; {} | head -c 32) >"$dir/key""#, decoded_secret(PRIVATE_PREFIX)),
        format!(r#"printf %s {message} >"$dir/message""#),
        format!(
            r#"sig=$(openssl pkeyutl -sign -rawin -keyform DER -inkey "$dir/key" -in "$dir/message" | {encode})"#
        ),
        r#"rm -r "$dir""#.to_owned(),
    ]
}

/// One shell word in which only the marked variables expand.
fn word(marked: &str) -> String {
    let piece = |(index, text): (usize, &str)| match text {
        "" => String::new(),
        name if index % 2 == 1 => format!("\"${name}\""),
        literal => shell_quoted(literal),
    };
    marked.split(MARK).enumerate().map(piece).collect()
}
