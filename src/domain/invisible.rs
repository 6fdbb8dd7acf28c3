//! Characters that take no room on a page, and that a model reads all the same.

use regex::{Captures, Match, regex};

/// What may follow a letter or an emoji and change how it is drawn: one joiner, one choice of style, or both.
const SHAPING: [&str; 5] = ["\u{200c}", "\u{200d}", "\u{fe0e}", "\u{fe0f}", "\u{fe0f}\u{200d}"];
const KEYCAP: char = '\u{20e3}';

/// Drops control characters, and those that Unicode says are not drawn: tags, marks of direction, spaces of no width.
pub fn without_invisible(text: &str) -> String {
    let invisible = regex!(r"[\p{Default_Ignorable_Code_Point}\x{fff9}-\x{fffb}\p{Cc}&&[^\n\t]]+");
    let kept = |found: &Captures<'_>| {
        let shapes = |run: &Match<'_>| {
            let follows_a_sign = text[..run.start()].ends_with(|c: char| !c.is_ascii());
            SHAPING.contains(&run.as_str()) && (follows_a_sign || text[run.end()..].starts_with(KEYCAP))
        };
        found.get(0).filter(shapes).map_or(String::new(), |run| run.as_str().to_owned())
    };
    invisible.replace_all(text, kept).into_owned()
}
