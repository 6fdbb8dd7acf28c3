//! A message in a mailbox. It is written out and then decoded, as a poll would decode it.

use serde_json::{Value, json};

use super::{Specimen, Surroundings, Typed};
use crate::domain::invalid::{Invalid, read};
use crate::domain::mail::message::Message;
use crate::domain::mail::query::MailQuery;
use crate::domain::sources::{self, Facts};
use crate::domain::text::{plain, single_spaced};
use crate::domain::time::Timestamp;

/// An address in which a query finds this part.
fn address_with(part: &str) -> String {
    match part.split_once('@') {
        _ if part.contains(' ') => format!("{part} <someone@example.com>"),
        Some(("", _)) => format!("someone{part}"),
        Some((_, "")) => format!("{part}example.com"),
        Some(_) => part.to_owned(),
        None if part.contains('.') => format!("someone@{part}"),
        None => format!("{part}@example.com"),
    }
}

/// Blank fields count as a message that the query selects.
pub(super) fn sample(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let sent = Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1));
    let query = MailQuery::parse(around.filters["query"].as_str().unwrap_or_default()).ok();
    let wanted = |operator: &str| query.as_ref().map(|query| query.wanted(operator)).unwrap_or_default();
    let or_else = |text: String, usual: &str| if text.is_empty() { usual.to_owned() } else { text };
    let words = |operator: &str, usual: &str| or_else(wanted(operator).join(" "), usual);
    let addresses = |operator: &str, usual: &str| {
        or_else(wanted(operator).into_iter().map(address_with).collect::<Vec<_>>().join(", "), usual)
    };
    let (cc, file) =
        (addresses("cc", ""), words("filename", if wanted("has").is_empty() { "" } else { "example.pdf" }));
    let headers = [
        ("From", typed.field("from", "From", &addresses("from", "sender@example.com"))),
        ("To", typed.field("to", "To", &addresses("to", "inbox@example.com"))),
        ("Cc", typed.optional("cc", "Cc", &or_else(cc.clone(), "Nobody")).unwrap_or(cc)),
        ("Subject", typed.field("subject", "Subject", &words("subject", "An example"))),
        ("Reply-To", typed.made_up("", "another@example.com").to_owned()),
        ("Date", sent.format("%a, %d %b %Y %H:%M:%S +0000")),
        ("Message-ID", typed.made_up("<1@example.com>", "<2@example.com>").to_owned()),
        ("Auto-Submitted", if typed.flag("automatic")? { "auto-replied" } else { "no" }.to_owned()),
    ];
    let given = headers.iter().filter(|(_, value)| !value.is_empty());
    let mut lines: Vec<String> =
        given.map(|(name, value)| format!("{name}: {}", single_spaced(value))).collect();
    let text = format!(
        "Content-Type: text/plain; charset=utf-8\r\n\r\n{}",
        typed.field("text", "Text", &words("", "Hello."))
    );
    let attached = typed.optional("attachment", "Name of an attached file", &or_else(file.clone(), "None"));
    match attached.or(Some(file)).filter(|file| !file.is_empty()) {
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
