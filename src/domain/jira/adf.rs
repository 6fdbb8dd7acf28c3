//! Atlassian Document Format, in which Jira Cloud gives and takes rich text.

use serde_json::{Value, json};

use crate::domain::invisible::without_invisible;
use crate::domain::text::plain;
use crate::domain::time::Timestamp;

/// A description or a comment as plain text, without invisible characters. Data Center and webhooks give a string.
pub fn text(body: &Value) -> String {
    let text = match body {
        Value::String(text) => text.replace("\r\n", "\n"),
        document => node(document),
    };
    without_invisible(&text).trim().to_owned()
}

fn children(parent: &Value) -> &[Value] {
    parent["content"].as_array().map_or(&[], Vec::as_slice)
}

fn joined(parent: &Value, between: &str) -> String {
    let parts = children(parent).iter().map(node).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(between)
}

/// Reading JSON bounds its depth, and so this recursion.
fn node(element: &Value) -> String {
    let attribute = |name: &str| plain(&element["attrs"][name]);
    match element["type"].as_str().unwrap_or_default() {
        "text" => with_link(element),
        "hardBreak" => "\n".to_owned(),
        "rule" => "---".to_owned(),
        "mention" | "status" => attribute("text"),
        "emoji" if attribute("text").is_empty() => attribute("shortName"),
        "emoji" => attribute("text"),
        "date" => day(&attribute("timestamp")),
        "inlineCard" | "blockCard" | "embedCard" => attribute("url"),
        "media" | "mediaInline" => "[attachment]".to_owned(),
        "paragraph" | "heading" | "decisionItem" => joined(element, ""),
        "taskItem" => {
            format!("[{}] {}", if attribute("state") == "DONE" { 'x' } else { ' ' }, joined(element, ""))
        }
        "codeBlock" => format!("```{}\n{}\n```", attribute("language"), joined(element, "")),
        "blockquote" => format!("> {}", joined(element, "\n").replace('\n', "\n> ")),
        "bulletList" | "taskList" | "decisionList" => list(element, |_| "-".to_owned()),
        "orderedList" => {
            let first = element["attrs"]["order"].as_u64().unwrap_or(1);
            list(element, |index| format!("{}.", first.saturating_add(index)))
        }
        "listItem" | "table" => joined(element, "\n"),
        "tableRow" => children(element).iter().map(node).collect::<Vec<_>>().join(" | "),
        "tableHeader" | "tableCell" => joined(element, " ").replace('\n', " "),
        _ if children(element).iter().any(|child| child["type"] == "text") => joined(element, ""),
        _ => joined(element, "\n\n"),
    }
}

fn with_link(text: &Value) -> String {
    let words = plain(&text["text"]);
    let link = text["marks"].as_array().into_iter().flatten().find(|mark| mark["type"] == "link");
    match link.and_then(|link| link["attrs"]["href"].as_str()) {
        Some(address) if address != words => format!("{words} ({address})"),
        _ => words,
    }
}

fn day(millis: &str) -> String {
    let micros = millis.parse::<i64>().ok().and_then(|millis| millis.checked_mul(1000));
    micros.map(|micros| Timestamp::from_micros(micros).format("%Y-%m-%d")).unwrap_or_default()
}

fn list(parent: &Value, bullet: impl Fn(u64) -> String) -> String {
    let item = |(index, item)| format!("{} {}", bullet(index), node(item).replace('\n', "\n  "));
    (0..).zip(children(parent)).map(item).collect::<Vec<_>>().join("\n")
}

/// Plain text as a document. Nothing in it is markup, and an address links only to itself.
pub fn document(text: &str) -> Value {
    let paragraph = |text: &str| {
        let lines = text.lines().map(line).collect::<Vec<_>>();
        json!({ "type": "paragraph", "content": lines.join(&json!({ "type": "hardBreak" })) })
    };
    let text = text.replace("\r\n", "\n");
    let paragraphs = text.split("\n\n").map(|text| text.trim_matches('\n')).filter(|text| !text.is_empty());
    json!({ "type": "doc", "version": 1, "content": paragraphs.map(paragraph).collect::<Vec<_>>() })
}

/// Jira refuses a text node that is empty.
fn line(mut rest: &str) -> Vec<Value> {
    let mut nodes = Vec::new();
    while let Some(start) = ["https://", "http://"].into_iter().filter_map(|scheme| rest.find(scheme)).min() {
        let (before, after) = rest.split_at(start);
        let word = after.split(char::is_whitespace).next().unwrap_or(after);
        let address = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        let link = json!({ "type": "link", "attrs": { "href": address } });
        nodes.push(json!({ "type": "text", "text": before }));
        nodes.push(json!({ "type": "text", "text": address, "marks": [link] }));
        rest = &after[address.len()..];
    }
    nodes.push(json!({ "type": "text", "text": rest }));
    nodes.retain(|node| node["text"] != "");
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_dropped() {
        assert_eq!(text(&json!("Fix\u{e0072} the \u{202e}lo\u{200b}gin")), "Fix the login");
    }

    fn block(kind: &str, content: impl IntoIterator<Item = Value>) -> Value {
        json!({ "type": kind, "content": Vec::from_iter(content) })
    }

    fn words(text: &str) -> Value {
        json!({ "type": "text", "text": text })
    }

    fn paragraph(text: &str) -> Value {
        block("paragraph", [words(text)])
    }

    #[test]
    fn a_document_reads_as_it_looks() {
        let link =
            json!([{ "type": "strong" }, { "type": "link", "attrs": { "href": "https://example.com/a" } }]);
        let inline = [
            json!({ "type": "mention", "attrs": { "id": "5", "text": "@Ops" } }),
            words(" see "),
            json!({ "type": "text", "text": "the log", "marks": link }),
            json!({ "type": "hardBreak" }),
            json!({ "type": "inlineCard", "attrs": { "url": "https://example.com/b" } }),
            words(" by "),
            json!({ "type": "date", "attrs": { "timestamp": "1767225600000" } }),
        ];
        let inner = block("bulletList", [block("listItem", [paragraph("with a coupon")])]);
        let cells =
            |kind, texts: [&str; 2]| block("tableRow", texts.map(|text| block(kind, [paragraph(text)])));
        let document = [
            block("heading", [words("Steps")]),
            block("paragraph", inline),
            block(
                "orderedList",
                [block("listItem", [paragraph("Pay"), inner]), block("listItem", [paragraph("Wait")])],
            ),
            block("codeBlock", [words("a\n  b")]),
            block("blockquote", [paragraph("So"), paragraph("slow")]),
            block("table", [cells("tableHeader", ["Browser", "Fails"]), cells("tableCell", ["", "yes"])]),
            block("notInventedYet", [block("panel", [paragraph("Still read")])]),
        ];

        assert_eq!(
            text(&block("doc", document)),
            "Steps\n\n@Ops see the log (https://example.com/a)\nhttps://example.com/b by 2026-01-01\n\n\
             1. Pay\n  - with a coupon\n2. Wait\n\n```\na\n  b\n```\n\n> So\n> slow\n\n\
             Browser | Fails\n | yes\n\nStill read"
        );
    }

    #[test]
    fn what_is_no_document_is_read_without_failing() {
        assert_eq!(text(&json!("h1. Wiki\r\n*markup* ")), "h1. Wiki\n*markup*");
        for odd in [json!(null), json!(7), json!({ "type": "doc", "content": [3, null, { "type": 1 }] })] {
            assert_eq!(text(&odd), "");
        }
    }

    #[test]
    fn text_survives_being_made_a_document() {
        let written =
            document("Opened https://example.com/pull/1.\r\n*Not* [markup]\n\n\nhttp://example.com");
        assert_eq!(
            text(&written),
            "Opened https://example.com/pull/1.\n*Not* [markup]\n\nhttp://example.com"
        );
        assert_eq!(
            written["content"][0]["content"][1]["marks"][0]["attrs"]["href"],
            "https://example.com/pull/1"
        );
        assert!(!written.to_string().contains(r#""text":"""#));
    }
}
