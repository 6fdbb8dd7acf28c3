//! Makes a value harmless in what a run writes on a git host.
//!
//! A space of no width breaks whatever the host would act on. That also works inside code, where an escape would show
//! and where GitLab still reads closing keywords.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::{Captures, regex};

/// A reader who copies a value can take it out again.
pub const NO_WIDTH: char = '\u{200b}';
/// Names of standards, which are written as the keys of Jira's issues are.
const NOT_PROJECTS: [&str; 6] = ["AES", "CVE", "ISO", "RFC", "SHA", "UTF"];

/// The value keeps its formatting, but cannot mention anyone, close an issue, hide text, load an image or HTML, or make
/// code of what follows it.
pub fn markdown(value: &str) -> String {
    let live = regex!(r"(?:^|[^A-Za-z0-9])@[\w.]|<[A-Za-z/!?]|!\[|&#|&commat");
    let broken = |found: &Captures<'_>| {
        let after = found[0].find('@').unwrap_or(0) + 1;
        format!("{}{NO_WIDTH}{}", &found[0][..after], &found[0][after..])
    };
    // Twice, since one match can take the character that the next begins with.
    let text = closings(&live.replace_all(&live.replace_all(value, broken), broken));
    with_fence_closed(without_definitions(&text))
}

/// Breaks each word that closes or reopens an issue on any host, if something that names an issue follows it.
pub fn closings(value: &str) -> String {
    let closing = regex!(
        r"(?x) (?i-u: \b (?: (?:clos|resolv)(?:e[sd]?|ing) | fix(?:e[sd]|ing)? | (?:implement|reopen)(?:s|ed|ing)? ) )
            [:\s]+ (?i:issues?\s+)? (?: [\w./-]*[\#!]\d | https?:// | \[issue: | (?i:g[hl]-)\d | ([A-Z][A-Z0-9_]+)-\d )"
    );
    let broken = |found: &Captures<'_>| match found.get(1) {
        Some(project) if NOT_PROJECTS.contains(&project.as_str()) => found[0].to_owned(),
        _ => format!("{}{NO_WIDTH}{}", &found[0][..1], &found[0][1..]),
    };
    closing.replace_all(value, broken).into_owned()
}

/// A definition of a link or a footnote is not shown where it stands. Code keeps what only looks like one.
fn without_definitions(text: &str) -> String {
    let mut events = Parser::new_ext(text, Options::ENABLE_FOOTNOTES);
    let defines = events.reference_definitions().iter().next().is_some()
        || events.any(|event| matches!(event, Event::Start(Tag::FootnoteDefinition(_))));
    if defines { text.replace("]:", &format!("]{NO_WIDTH}:")) } else { text.to_owned() }
}

fn with_fence_closed(text: String) -> String {
    let followed = format!("{text}\n\n.");
    let open = Parser::new(&followed).into_offset_iter().find_map(|(event, range)| match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) if range.end == followed.len() => {
            Some(range.start)
        }
        _ => None,
    });
    let Some(block) = open.and_then(|start| followed.get(start..)).map(str::trim_start) else { return text };
    let first = block.chars().next();
    format!("{text}\n{}\n", String::from_iter(block.chars().take_while(|c| Some(*c) == first)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(value: &str) -> String {
        markdown(value).replace(NO_WIDTH, "|")
    }

    #[test]
    fn no_host_closes_an_issue_for_a_value() {
        for closing in [
            "Fixes #1",
            "closing issues group/sub/project#1",
            "Implements: GL-1",
            "resolved [issue:1]",
            "Fixing https://gitlab.example.com/a/b/-/issues/1",
            "Close PAY-1",
            "reopens !1",
        ] {
            assert_eq!(marked(closing), format!("{}|{}", &closing[..1], &closing[1..]));
        }
        for plain in ["Fix UTF-8 decoding", "prefix #1", "Implements the parser for #1"] {
            assert_eq!(marked(plain), plain);
        }
    }

    #[test]
    fn a_value_hides_nothing_and_leaves_no_fence_open() {
        assert_eq!(marked("- [x]: # (text)"), "- [x]|: # (text)");
        assert_eq!(marked("```ts\n[key: string]: number;\n```"), "```ts\n[key: string]: number;\n```");
        assert_eq!(marked("Cut:\n~~~~sh\nls"), "Cut:\n~~~~sh\nls\n~~~~\n");
    }
}
