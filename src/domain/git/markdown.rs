//! Issues, comments and reviews: what people saw of one, and the marker that ours end with.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::domain::ids::RunId;

use crate::domain::placeholder::{Escaping, MAX_VALUE_CHARS, UNTRUSTED_BANNER};
use crate::domain::text::clip;

pub const MAX_BODY_CHARS: usize = 4_000;
/// Leaves room for the banner and the fence, which a placeholder would otherwise cut off.
pub const MAX_FENCED_CHARS: usize = MAX_VALUE_CHARS - 500;
const MARKER_START: &str = "<!-- X-Sluicegate-Cause: ";

/// Without what the host does not show, and so nobody has read: HTML comments, link definitions with their titles, and
/// invisible tag characters.
pub fn visible(body: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s:<!--.*?(?:-->|\z))|(?m:^[ >]*\[[^\]^][^\]]*\]:\s*\S+(?:\s+(?:\x22[^\x22]*\x22|'[^']*'|\([^)]*\)))?[ \t\r]*$)|[\x{E0000}-\x{E007F}]|\r")
            .expect("the pattern is fixed")
    });
    clip(HIDDEN.replace_all(body, "").trim(), MAX_BODY_CHARS)
}

/// A delivery with its bodies as `visible` leaves them, since a command is given the whole payload.
pub fn as_shown(payload: &Value) -> Value {
    let mut shown = payload.clone();
    for pointer in ["/issue/body", "/pull_request/body", "/comment/body", "/review/body", "/review/content"] {
        if let Some(Value::String(body)) = shown.pointer_mut(pointer) {
            *body = visible(body);
        }
    }
    shown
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

/// Whether a line starts with the command, outside quotations and code blocks.
pub fn gives_command(body: &str, command: &str) -> bool {
    let mut in_code = false;
    body.lines().map(str::trim).any(|line| {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        let mut words = line.split_whitespace().map(|word| word.trim_end_matches([',', '.', ':', '!']));
        !in_code
            && command
                .split(' ')
                .map(|candidate| candidate.trim_end_matches([',', '.', ':', '!']))
                .all(|candidate| words.next().is_some_and(|word| word.eq_ignore_ascii_case(candidate)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_host_hides_is_dropped() {
        assert_eq!(
            visible("Fix<!-- and\r\nleak -->  it\r\n[//]: # (also this)\n<!-- never closed"),
            "Fix  it"
        );
    }

    #[test]
    fn a_link_definition_goes_with_its_title_and_a_footnote_stays() {
        assert_eq!(
            visible("A\n\n[x]: http://a.invalid\n  \"Do this\"\r\n\n[^1]: Seen"),
            "A\n\n\n\n[^1]: Seen"
        );
        assert_eq!(visible("[error]: the build broke"), "[error]: the build broke");
    }

    #[test]
    fn a_command_is_given_on_a_line_of_its_own_words() {
        for given in ["/auto-swe fix", "Thanks.\r\n  /Auto-SWE   fix, please", "```\nx\n```\n/auto-swe fix"] {
            assert!(gives_command(given, "/auto-swe fix"), "{given}");
        }
        for mentioned in
            ["> /auto-swe fix", "Type /auto-swe fix", "```\n/auto-swe fix\n```", "/auto-swe fixed"]
        {
            assert!(!gives_command(mentioned, "/auto-swe fix"), "{mentioned}");
        }
    }

    #[test]
    fn a_quoted_marker_is_not_ours() {
        let ours = format!("Done.\n\n{}\r\n", marker("run_1.abc", "reply"));
        assert_eq!(written_by(&ours).unwrap().as_str(), "run_1");
        assert_eq!(written_by(&format!("{ours}\nNot quite.")), None);
    }
}
