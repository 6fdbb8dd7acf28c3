//! A message in a mailbox. It is written out and then decoded, as a poll would decode it.

use serde_json::{Value, json};

use super::{Specimen, Surroundings, Typed};
use crate::domain::invalid::{Invalid, read};
use crate::domain::mail::message::Message;
use crate::domain::sources::{self, Facts};
use crate::domain::text::{plain, single_spaced};
use crate::domain::time::Timestamp;

pub(super) fn sample(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let sent = Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1));
    let headers = [
        ("From", typed.field("from", "From", "sender@example.com")),
        ("To", typed.field("to", "To", "inbox@example.com")),
        ("Cc", typed.optional("cc", "Cc", "Nobody").unwrap_or_default()),
        ("Subject", typed.field("subject", "Subject", "An example")),
        ("Reply-To", typed.made_up("", "another@example.com").to_owned()),
        ("Date", sent.format("%a, %d %b %Y %H:%M:%S +0000")),
        ("Message-ID", typed.made_up("<1@example.com>", "<2@example.com>").to_owned()),
        ("Auto-Submitted", if typed.flag("automatic")? { "auto-replied" } else { "no" }.to_owned()),
    ];
    let given = headers.iter().filter(|(_, value)| !value.is_empty());
    let mut lines: Vec<String> =
        given.map(|(name, value)| format!("{name}: {}", single_spaced(value))).collect();
    let text =
        format!("Content-Type: text/plain; charset=utf-8\r\n\r\n{}", typed.field("text", "Text", "Hello."));
    match typed.optional("attachment", "Name of an attached file", "None") {
        None => lines.push(text),
        Some(file) => lines.extend([
            "Content-Type: multipart/mixed; boundary=part-of-a-sample\r\n\r\n--part-of-a-sample".to_owned(),
            text,
            format!(
                "--part-of-a-sample\r\nContent-Type: application/{}",
                typed.made_up("octet-stream", "zip")
            ),
            format!(
                "Content-Disposition: attachment; filename=\"{}\"",
                single_spaced(&file).replace('"', "")
            ),
            format!("\r\n{}\r\n--part-of-a-sample--", typed.made_up("1", "22")),
        ]),
    }
    let message = Message::decode(lines.join("\r\n").as_bytes(), false);
    found(around, &message, json!(message))
}

/// `payload` is a decoded message, as the delivery log shows one.
pub(super) fn pasted(around: &Surroundings<'_>, payload: Value) -> Result<Specimen, Invalid> {
    let (from, subject) = (plain(&payload["from"]), plain(&payload["subject"]));
    found(around, &Message { from, subject, ..Message::default() }, payload)
}

fn found(around: &Surroundings<'_>, message: &Message, payload: Value) -> Result<Specimen, Invalid> {
    let filters: sources::mail::Filters = read(&around.filters)?;
    let facts = sources::mail::Facts::of(&filters.mailbox_id, b"sample", message, None);
    Ok(Specimen::found(Facts::Mail(facts), payload))
}
