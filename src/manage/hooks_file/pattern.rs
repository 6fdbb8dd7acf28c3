//! Respelling a regular expression of Go's, so that it means the same here.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Go's `\d`, `\w`, `\s` and `\b` know only ASCII. It has `\Q…\E`, and takes as themselves some characters that have
/// a meaning here: `\<`, `\>`, a `{` that counts nothing, and in a class `[`, `&&`, `~~` and `--`.
pub fn respell(pattern: &str) -> String {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let class = r"\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\]";
        Regex::new(&format!(
            r"(?s)\\Q(.*?)(?:\\E|\z)|({class})|\\[pPx]\{{[^}}]*\}}|\\.|\{{[0-9]+,?[0-9]*\}}|\{{"
        ))
        .expect("the pattern is fixed")
    });
    let part = |found: &Captures<'_>| match (found.get(1), found.get(2), &found[0]) {
        (Some(quoted), ..) => regex::escape(quoted.as_str()),
        (_, Some(class), _) => respell_class(class.as_str()),
        (.., "{") => r"\{".to_owned(),
        (.., other) => respell_escape(other).to_owned(),
    };
    PARTS.replace_all(pattern, part).into_owned()
}

fn respell_class(class: &str) -> String {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\[:\^?[a-z]+:\]|\\[dDwWsS]-|\\.|[\[&~]|--").expect("the pattern is fixed")
    });
    let part = |found: &Captures<'_>| match &found[0] {
        literal @ ("[" | "&" | "~") => format!(r"\{literal}"),
        "--" => r"-\-".to_owned(),
        // No range can start at a class, so that dash is itself.
        escape if escape.len() == 3 && escape.ends_with('-') => {
            format!(r"{}\-", respell_escape(&escape[..2]))
        }
        other => respell_escape(other).to_owned(),
    };
    format!("[{}", PARTS.replace_all(&class[1..], part))
}

fn respell_escape(escape: &str) -> &str {
    match escape {
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        r"\s" => r"[\t\n\f\r\x20]",
        r"\S" => r"[^\t\n\f\r\x20]",
        r"\b" => r"(?-u:\b)",
        r"\B" => r"(?-u:\B)",
        r"\<" => "<",
        r"\>" => ">",
        other => other,
    }
}
