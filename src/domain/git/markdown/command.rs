//! Finds the command in a comment that gives it, and not in one that quotes it or shows it as code.

use std::ops::Range;

use pulldown_cmark::{Event, Tag};
use regex::regex;

use super::parser;

/// Whether a line starts with the command, outside quotations and code. `body` is as `visible_on` leaves it.
pub fn gives_command(body: &str, command: &str) -> bool {
    let (cited, mut end, mut in_long_quote) = (cited(body), 0, false);
    body.split_inclusive('\n').any(|line| {
        end += line.len();
        let start = end - line.trim_start().len();
        // GitLab quotes the lines between two of these.
        in_long_quote ^= line.trim() == ">>>";
        !in_long_quote && starts_with(line, command) && !cited.iter().any(|range| range.contains(&start))
    })
}

fn starts_with(line: &str, command: &str) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split_whitespace().map(|word| word.trim_end_matches([',', '.', ':', '!']))
    }
    let mut typed = words(line);
    words(command).all(|wanted| typed.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
}

/// The parts of the text that are quotations or code, in Markdown or in HTML.
fn cited(body: &str) -> Vec<Range<usize>> {
    let citing_tag = regex!("</?(?:blockquote|code|kbd|pre|q|samp|tt)>");
    let (mut cited, mut open) = (Vec::new(), Vec::new());
    for (event, range) in parser(body).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) | Event::Code(_) => cited.push(range),
            Event::Html(html) | Event::InlineHtml(html) => {
                for tag in citing_tag.find_iter(&html) {
                    let at = range.start + tag.start();
                    match tag.as_str().starts_with("</") {
                        true => cited.extend(open.pop().map(|start| start..at)),
                        false => open.push(at),
                    }
                }
            }
            _ => {}
        }
    }
    cited.extend(open.first().map(|start| *start..body.len()));
    cited
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_given_on_a_line_of_its_own_words() {
        for given in [
            "/auto-swe fix",
            "Thanks.\r\n  /Auto-SWE   fix, please",
            "```\nx\n```\n/auto-swe fix",
            "````\n```\n````\n/auto-swe fix",
            "```x``` is wrong\n/auto-swe fix",
            "> Why?\n\n/auto-swe fix",
            "<pre>x</pre>\n\n/auto-swe fix",
        ] {
            assert!(gives_command(given, "/auto-swe fix"), "{given}");
        }
        for mentioned in [
            "> /auto-swe fix",
            "> They said\n/auto-swe fix",
            ">>>\n\n/auto-swe fix\n\n>>>",
            "Type /auto-swe fix",
            "```\n/auto-swe fix\n```",
            "~~~\n```\n/auto-swe fix\n~~~",
            "- ```\n  /auto-swe fix\n  ```",
            "    /auto-swe fix",
            "Type `\n/auto-swe fix\n`",
            "<blockquote>\n\n/auto-swe fix\n\n</blockquote>",
            "/auto-swe fixed",
        ] {
            assert!(!gives_command(mentioned, "/auto-swe fix"), "{mentioned}");
        }
    }
}
