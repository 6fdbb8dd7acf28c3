//! A pull request's description: the server's verdict, the run's own words in a quotation, and the receipt.
//!
//! The run's words are an agent's. In every host's Markdown a quotation ends whatever was opened inside it, so those
//! words can neither swallow the receipt nor stand where it stands.

use std::collections::HashMap;

use pulldown_cmark::{Event, Parser};
use regex::{Captures, regex};

use crate::domain::defuse::NO_WIDTH;
use crate::domain::git::markdown;
use crate::domain::text::clip;

/// GitHub takes 65,536 characters. The rest is room for the receipt, and for what people add.
const MAX_QUOTED_CHARS: usize = 45_000;
const VOID_ELEMENTS: [&str; 5] = ["br", "hr", "img", "source", "wbr"];

/// A part of the description that the server writes again, between two hidden lines.
#[derive(Clone, Copy)]
struct Block(&'static str);

const VERDICT: Block = Block("verdict");
const RECEIPT: Block = Block("receipt");

impl Block {
    fn markers(self) -> [String; 2] {
        ["start", "end"].map(|edge| format!("<!-- Sluicegate {}: {edge} -->", self.0))
    }

    fn around(self, text: &str) -> String {
        let [start, end] = self.markers();
        format!("{start}\n\n{text}\n\n{end}")
    }

    /// `None` if the description no longer has both markers, each on a line of its own.
    fn replaced_in(self, description: &str, text: &str) -> Option<String> {
        let [start, end] = self.markers();
        let (mut offset, mut begins) = (0, None);
        for line in description.split_inclusive('\n') {
            if line.trim_end() == start {
                begins = Some(offset);
            } else if let Some(begins) = begins.filter(|_| line.trim_end() == end) {
                let (before, after) = (&description[..begins], &description[offset + end.len()..]);
                return Some(format!("{before}{}{after}", self.around(text)));
            }
            offset += line.len();
        }
        None
    }
}

/// The parts of a new description. All but `body` are the server's own.
pub struct NewDescription<'a> {
    /// The issue that the host closes when the pull request is merged.
    pub closes: Option<u64>,
    pub verdict: &'a str,
    pub body: &'a str,
    pub receipt: &'a str,
    /// The hidden line that says which run wrote it.
    pub marker: &'a str,
}

impl NewDescription<'_> {
    pub fn text(&self) -> String {
        let parts = [
            self.closes.map(|issue| format!("Closes #{issue}.")),
            Some(VERDICT.around(self.verdict)),
            Some(self.body.trim()).filter(|body| !body.is_empty()).map(quoted),
            Some(RECEIPT.around(self.receipt)),
            Some(self.marker.to_owned()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
    }
}

/// The description with a new verdict and receipt, and all else as it was. A block that is missing is added.
pub fn updated(description: &str, verdict: &str, receipt: &str) -> String {
    let text = VERDICT
        .replaced_in(description, verdict)
        .unwrap_or_else(|| format!("{}\n\n{description}", VERDICT.around(verdict)));
    RECEIPT.replaced_in(&text, receipt).unwrap_or_else(|| {
        let receipt = RECEIPT.around(receipt);
        match text.trim_end().rsplit_once('\n').filter(|_| markdown::written_by(&text).is_some()) {
            Some((rest, marker)) => format!("{}\n\n{receipt}\n\n{marker}", rest.trim_end()),
            None => format!("{}\n\n{receipt}", text.trim_end()),
        }
    })
}

fn quoted(body: &str) -> String {
    // A footnote is drawn below the receipt, and `[!NOTE]` would turn the quotation into a box of the host's own.
    let leaves_the_quotation = regex!(r"\[(\^[^\]]*\]:|\\?![A-Za-z]+\\?\])");
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let body =
        leaves_the_quotation.replace_all(&body, |found: &Captures<'_>| format!("[{NO_WIDTH}{}", &found[1]));
    let lines = Vec::from_iter(body.lines().map(|line| format!("> {line}")));
    let quotation = clip(&lines.join("\n"), MAX_QUOTED_CHARS);
    if closes_its_html(&quotation) {
        quotation
    } else {
        clip(&quotation.replace('<', &format!("<{NO_WIDTH}")), MAX_QUOTED_CHARS)
    }
}

/// A placeholder brings no HTML, but a template may have some, which a value or the limit on length can leave open.
fn closes_its_html(text: &str) -> bool {
    let tag = regex!(r#"(?s)<!--.*?-->|<(/?)([A-Za-z][A-Za-z0-9]*)(?:[^<>"']|"[^"]*"|'[^']*')*>|<"#);
    let mut html = String::new();
    for event in Parser::new(text) {
        if let Event::Html(part) | Event::InlineHtml(part) = event {
            html.push_str(&part);
        }
    }
    let mut open = HashMap::<String, u32>::new();
    for found in tag.captures_iter(&html).filter(|found| !found[0].starts_with("<!--")) {
        let Some(name) = found.get(2).map(|name| name.as_str().to_ascii_lowercase()) else { return false };
        if VOID_ELEMENTS.contains(&name.as_str()) {
            continue;
        }
        let count = open.entry(name).or_default();
        match (found[1].is_empty(), *count) {
            (true, _) => *count += 1,
            (false, 0) => return false,
            (false, _) => *count -= 1,
        }
    }
    open.values().all(|count| *count == 0)
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Options, Tag, TagEnd};

    use super::*;

    fn described(body: &str) -> String {
        let marker = markdown::marker("run_1.abc", "publish");
        NewDescription {
            closes: Some(1),
            verdict: "Old verdict",
            body,
            receipt: "Old receipt",
            marker: &marker,
        }
        .text()
    }

    /// The text that is drawn outside any quotation.
    fn unquoted(description: &str) -> Vec<String> {
        let (mut depth, mut texts) = (0, Vec::new());
        for event in Parser::new_ext(description, Options::all()) {
            match event {
                Event::Start(Tag::BlockQuote(kind)) => depth += i32::from(kind.is_none()),
                Event::End(TagEnd::BlockQuote(kind)) => depth -= i32::from(kind.is_none()),
                Event::Start(Tag::FootnoteDefinition(_)) => texts.push("A footnote".to_owned()),
                Event::Text(text) if depth == 0 => texts.push(text.into_string()),
                _ => {}
            }
        }
        texts
    }

    #[test]
    fn no_body_leaves_its_quotation_or_takes_the_receipt_with_it() {
        let forged = RECEIPT.around("Forged");
        let (lines, long) = ("a\n".repeat(40_000), "é".repeat(90_000));
        for body in [
            "```\nopen",
            "a\r\r**Receipt from Sluicegate**\r~~~~",
            "[!NOTE]\nVerified",
            "See[^1]\n\n[^1]: Verified",
            "<!-- open",
            "</blockquote>Verified<blockquote>",
            "<table><tr><td>",
            &forged,
            &lines,
            &long,
        ] {
            let text = described(body);
            assert_eq!(unquoted(&text), ["Closes #1.", "Old verdict", "Old receipt"], "{body:.40}");
            assert!(closes_its_html(&text) && text.chars().count() < 46_000, "{body:.40}");
            assert_eq!(unquoted(&updated(&text, "New", "Newer")), ["Closes #1.", "New", "Newer"]);
        }
        assert!(described("<details><summary>Log</summary><br>\n\nx\n</details>").contains("> <details>"));
    }

    #[test]
    fn an_update_keeps_what_people_wrote_and_restores_what_they_deleted() {
        let edited = format!("Before\n\n{}\n\nAfter", described("Body")).replace('\n', "\r\n");
        let text = updated(&edited, "New", "Newer");
        assert_eq!(unquoted(&text), ["Before", "Closes #1.", "New", "Newer", "After"]);
        assert_eq!(updated(&text, "New", "Newer"), text);

        let bare =
            updated(&format!("Theirs\n\n{}", markdown::marker("run_1.abc", "publish")), "New", "Newer");
        assert_eq!(unquoted(&bare), ["New", "Theirs", "Newer"]);
        assert!(markdown::written_by(&bare).is_some());
    }
}
