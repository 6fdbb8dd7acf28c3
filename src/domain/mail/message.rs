//! A message as it came over the wire, decoded into what automations read.

use std::sync::LazyLock;

use mail_parser::{Address, MessageParser, MimeHeaders};
use regex::bytes::Regex;
use serde::Serialize;

use crate::domain::chain;
use crate::domain::text::{clip, single_spaced};
use crate::domain::time::Timestamp;

/// How much of a message is fetched. Its text comes before its attachments.
pub const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
const MAX_TEXT_CHARS: usize = 64_000;
const MAX_LINE_CHARS: usize = 500;
const MAX_LISTED: usize = 50;
const MAX_MULTIPARTS: usize = 200;
/// The mask is letters only, and a multiple of four long, so that base64 that happens to be masked still decodes.
const MASK: &str = "xsluicegateshutx";

/// A received email, decoded.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// The address, in lower case.
    pub from: String,
    pub from_name: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub reply_to: Vec<String>,
    pub subject: String,
    /// Its plain text, or else its HTML as text.
    pub text: String,
    pub date: Option<Timestamp>,
    pub message_id: Option<String>,
    pub attachments: Vec<Attachment>,
    /// Whether it says that a program sent it, as an out-of-office reply does.
    pub automatic: bool,
    /// Whether only its beginning was read.
    pub truncated: bool,
    /// The marker of the run that sent it, not yet verified.
    #[serde(skip)]
    pub cause: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Attachment {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub bytes: usize,
}

/// The parser opens enclosed messages to any depth, and a few thousand overflow the stack. So whatever it could
/// take for the subtype of one is masked, and it sees a plain attachment. The mask is removed from all that is kept.
fn mask_enclosed_messages(raw: &[u8]) -> Vec<u8> {
    static SUBTYPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)([/)][\s"\\]*)(rfc822|global|digest)"#).expect("the pattern is fixed")
    });
    SUBTYPE.replace_all(raw, format!("${{1}}{MASK}${{2}}").as_bytes()).into_owned()
}

/// The parser searches the rest of the message for each multipart's boundary, so their number is bounded.
fn within_bounds(raw: &[u8]) -> &[u8] {
    let words = raw.windows("multipart".len()).enumerate();
    let mut starts = words.filter(|(_, word)| word.eq_ignore_ascii_case(b"multipart"));
    starts.nth(MAX_MULTIPARTS).map_or(raw, |(start, _)| &raw[..start])
}

fn line(text: &str) -> String {
    clip(&single_spaced(&text.replace(MASK, "")), MAX_LINE_CHARS)
}

fn addresses(header: Option<&Address<'_>>) -> Vec<String> {
    let all = header.into_iter().flat_map(|header| header.iter()).filter_map(|one| one.address());
    all.take(MAX_LISTED).map(|address| line(address).to_lowercase()).collect()
}

impl Message {
    /// Never fails: what cannot be read is left empty, so that one broken message holds up no other.
    pub fn decode(raw: &[u8], truncated: bool) -> Self {
        let kept = within_bounds(raw);
        let (truncated, raw) = (truncated || kept.len() < raw.len(), mask_enclosed_messages(kept));
        let Some(mail) = MessageParser::default().parse(&raw) else {
            return Self { truncated, ..Self::default() };
        };
        let header = |name: &'static str| mail.header_raw(name).map(str::trim);
        let text = mail.body_text(0).unwrap_or_default().replace("\r\n", "\n").replace(MASK, "");
        let attachments = mail.attachments().take(MAX_LISTED).map(|part| {
            let kind = part
                .content_type()
                .map(|kind| format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()));
            Attachment {
                name: line(part.attachment_name().unwrap_or_default()),
                kind: line(&kind.unwrap_or_default()),
                bytes: part.len(),
            }
        });
        Self {
            from: addresses(mail.from()).into_iter().next().unwrap_or_default(),
            from_name: line(mail.from().and_then(|from| from.first()?.name()).unwrap_or_default()),
            to: addresses(mail.to()),
            cc: addresses(mail.cc()),
            reply_to: addresses(mail.reply_to()),
            subject: line(mail.subject().unwrap_or_default()),
            truncated: truncated || text.chars().nth(MAX_TEXT_CHARS).is_some(),
            text: clip(text.trim(), MAX_TEXT_CHARS),
            date: mail
                .date()
                .filter(|date| date.is_valid())
                .map(|date| Timestamp::from_seconds(date.to_timestamp())),
            message_id: mail.message_id().map(line),
            attachments: attachments.collect(),
            automatic: header("Auto-Submitted").is_some_and(|how| !how.eq_ignore_ascii_case("no")),
            cause: header(chain::HEADER).map(str::to_owned),
        }
    }
}
