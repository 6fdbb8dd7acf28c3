//! Issues, comments and reviews: what people saw of one, and the marker that ours end with.

mod command;
mod html;
mod shown;

use pulldown_cmark::{Options, Parser};
use serde_json::Value;

pub use self::command::gives_command;
use super::HostKind;
use crate::domain::ids::RunId;
use crate::domain::invisible::without_invisible;
use crate::domain::placeholder::{Escaping, MAX_VALUE_CHARS, UNTRUSTED_BANNER};
use crate::domain::text::{clip, single_spaced};

pub const MAX_BODY_CHARS: usize = 4_000;
const MAX_TITLE_CHARS: usize = 300;
const MAX_ADDRESS_CHARS: usize = 500;
/// No host takes a longer body.
const MAX_PARSED_BYTES: usize = 1 << 20;
/// Leaves room for the banner and the fence, which a placeholder would otherwise cut off.
pub const MAX_FENCED_CHARS: usize = MAX_VALUE_CHARS - 500;
const MARKER_START: &str = "<!-- X-Sluicegate-Cause: ";

/// A body without what the host's page does not show, and so nobody has read. It is cut only after that.
pub fn visible_on(host: HostKind, body: &str) -> String {
    let body = body[..body.floor_char_boundary(MAX_PARSED_BYTES)].replace("\r\n", "\n").replace('\r', "\n");
    let text = without_invisible(&shown::shown(&body, host));
    // Spaces at the start stay, since they may make the first line code.
    clip(text.trim_end().trim_start_matches('\n'), MAX_BODY_CHARS)
}

/// A title as it is shown. Hosts print titles as plain text, so only invisible characters are hidden in one.
pub fn visible_title(title: &str) -> String {
    clip(&single_spaced(&without_invisible(title)), MAX_TITLE_CHARS)
}

fn options_of_every_host() -> Options {
    Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
}

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(source, options_of_every_host())
}

/// Some hosts also have lists of terms, in which a link's definition is hidden as in any other list. They need a
/// space after the colon and the parser does not, so a text without such a line is read without them.
fn parser_for(source: &str, host: HostKind) -> Parser<'_> {
    let describes_a_term = |line: &str| {
        line.trim_start_matches([' ', '\t', '>'])
            .strip_prefix(':')
            .is_some_and(|rest| rest.starts_with([' ', '\t']))
    };
    let has_terms = host.profile().has_definition_lists && source.lines().any(describes_a_term);
    let mut options = options_of_every_host();
    options.set(Options::ENABLE_DEFINITION_LIST, has_terms);
    Parser::new_ext(source, options)
}

/// Where a link leads, unless that is words or data and not an address.
fn shown_address(address: &str) -> Option<String> {
    let is_data = address.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"));
    let is_address = !address.is_empty() && !is_data && !address.contains(char::is_whitespace);
    is_address.then(|| clip(address, MAX_ADDRESS_CHARS))
}

/// Leaves every `title` in a delivery as it is shown.
pub fn show_titles(payload: &mut Value) {
    match payload {
        Value::Array(items) => items.iter_mut().for_each(show_titles),
        Value::Object(members) => {
            for (name, member) in members {
                match member {
                    Value::String(title) if name == "title" => *title = visible_title(title),
                    other => show_titles(other),
                }
            }
        }
        _ => {}
    }
}

/// Prepares outsiders' text for a model: fenced, under the warning banner.
pub fn fenced(text: &str) -> String {
    format!("{UNTRUSTED_BANNER}\n{}", Escaping::Fenced.escape(clip(text, MAX_FENCED_CHARS)))
}

/// Builds the hidden line that ends our comments. `name` tells one run's comments apart.
pub fn marker(cause: &str, name: &str) -> String {
    format!("{MARKER_START}{cause} {name} -->")
}

/// The run that a body says wrote it. Only the last line counts, so that quoting one of ours is not ours.
pub fn written_by(body: &str) -> Option<RunId> {
    body.trim_end().lines().next_back()?.strip_prefix(MARKER_START)?.split_once('.')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Pieces of markup, of which any sequence is some text.
    const MARKUP: &str = r#"(\n|\n\n|  |\t|> |- |\n: |1\. |# |\||\|-\|\n|`|```|\*|\\|\[|\]|\]\(|\)|!\[|\[\^a\]|\[a\]|: |<!--|-->|<b|</b>|<video>|>|="|"|&#x200b;|\{#a\}|é|a){0,24}"#;

    proptest! {
        #![proptest_config(Config { cases: 1_500, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_word_that_the_parser_finds_in_no_text_never_survives(before in MARKUP, after in MARKUP) {
            let body = format!("{before}WORD{after}");
            let is_used = parser(&body).any(|event| format!("{event:?}").contains("WORD"));
            let shown = visible_on(HostKind::Gitea, &body);
            prop_assert!(is_used || !shown.contains("WORD"), "{:?}", shown);
            gives_command(&shown, "a");
        }

        #[test]
        fn without_html_images_or_footnotes_no_text_is_lost(before in MARKUP, after in MARKUP) {
            let body = format!("{before}WORD{after}").replace(['<', '!', '^', '{'], "");
            let holds = |event| matches!(event, pulldown_cmark::Event::Text(text) | pulldown_cmark::Event::Code(text) if text.contains("WORD"));
            let shown = visible_on(HostKind::GitHub, &body);
            prop_assert!(!parser(&body).any(holds) || shown.contains("WORD"), "{:?}", shown);
        }
    }

    #[test]
    fn a_quoted_marker_is_not_ours() {
        let ours = format!("Done.\n\n{}\r\n", marker("run_1.abc", "reply"));
        assert_eq!(written_by(&ours).unwrap().as_str(), "run_1");
        assert_eq!(written_by(&format!("{ours}\nNot quite.")), None);
    }
}
