//! A shell snippet that signs and posts a body, for trying an endpoint by hand.

use serde_json::{Map, Value};

use super::keys::SECRET_PREFIX;
use super::{Encoding, Scheme};
use crate::domain::secret::Secret;
use crate::domain::text::shell_quoted;

/// Surrounds the name of a shell variable in text given to `word`. No header name or prefix can contain it.
const MARK: char = '\0';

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
        let preamble = self.preamble(&stamp, &id);

        let mut lines =
            Vec::from_iter(secret.map(|secret| format!("SECRET={}", shell_quoted(secret.expose()))));
        lines.push(format!("body={}", self.body_word(body)));
        if preamble.contains(&stamp) {
            lines.push("t=$(date +%s)".into());
        }
        if preamble.contains(&id) {
            lines.push("id=msg_$(openssl rand -hex 12)".into());
        }
        lines
            .extend(self.encoding().into_iter().flat_map(|encoding| self.signing_lines(&preamble, encoding)));

        let mut arguments = vec![format!("curl -sS {}", word(url))];
        if !extra_headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            arguments.push("-H 'Content-Type: application/json'".into());
        }
        for (name, value) in extra_headers {
            arguments.push(format!("-H {}", shell_quoted(&format!("{name}: {value}"))));
        }
        let proof = if self.encoding().is_some() { signature } else { plain_secret };
        for (name, value) in self.write_headers(&stamp, &id, &proof) {
            arguments.push(format!("-H {}", word(&format!("{name}: {value}"))));
        }
        arguments.push(r#"--data-raw "$body""#.into());
        lines.push(arguments.join(" \\\n  "));
        lines.join("\n")
    }

    fn signing_lines(&self, preamble: &str, encoding: Encoding) -> Vec<String> {
        let mut lines = Vec::new();
        let key = if *self == Self::StandardWebhooks {
            // openssl drops the end of base64 that lacks its padding.
            let pad = r"sed -e '/^\(....\)*..$/s/$/=/' -e '/^\(....\)*...$/s/$/=/'";
            let decode = r"openssl base64 -d -A | od -An -v -tx1 | tr -d ' \n'";
            lines.push(format!(r#"key=$(printf %s "${{SECRET#{SECRET_PREFIX}}}" | {pad} | {decode})"#));
            r#"-mac HMAC -macopt "hexkey:$key""#
        } else {
            r#"-hmac "$SECRET""#
        };
        let encode = match encoding {
            Encoding::Hex => "| sed 's/^.* //'",
            Encoding::Base64 => "-binary | openssl base64 -A",
        };
        lines.push(format!(
            r#"sig=$(printf %s {}"$body" | openssl dgst -sha256 {key} {encode})"#,
            word(preamble)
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

/// One shell word in which only the marked variables expand.
fn word(marked: &str) -> String {
    let piece = |(index, text): (usize, &str)| match text {
        "" => String::new(),
        name if index % 2 == 1 => format!("\"${name}\""),
        literal => shell_quoted(literal),
    };
    marked.split(MARK).enumerate().map(piece).collect()
}
