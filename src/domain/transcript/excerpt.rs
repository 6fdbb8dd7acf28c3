//! Text from a command or a model, with its secrets masked and then cut to size.

use crate::domain::redactor::Redactor;
use crate::domain::text::{clip, readable, single_spaced};

pub(super) const PROMPT_BYTES: usize = 8 * 1024;
pub(super) const TEXT_BYTES: usize = 16 * 1024;
/// For a turn's thinking, for all the arguments of one tool call, and for its result.
pub(super) const DETAIL_BYTES: usize = 4 * 1024;
pub(super) const ERROR_BYTES: usize = 1024;
const NAME_CHARS: usize = 80;

const GAP: &str = "\n[The middle is left out.]\n";

fn first(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most `most` bytes of the text: all of it, or else its start and its end.
pub(super) fn excerpt(redactor: &Redactor, text: &str, most: usize) -> String {
    let safe = |text: &str| readable(redactor.text(text).as_bytes());
    let (half, margin) = (most.saturating_sub(GAP.len()) / 2, redactor.longest());
    if text.len() <= most + 2 * margin {
        let whole = safe(text);
        return if whole.len() <= most {
            whole
        } else {
            [first(&whole, half), GAP, last(&whole, half)].concat()
        };
    }
    // Masking megabytes is slow, so only the two ends are masked. The margins, which may hold half a secret, are dropped.
    let (start, end) = (safe(first(text, half + margin)), safe(last(text, half + margin)));
    let room = |masked: &str| half.min(masked.len().saturating_sub(margin));
    [first(&start, room(&start)), GAP, last(&end, room(&end))].concat()
}

/// An excerpt without outer white space, or `None` if nothing else is in it.
pub(super) fn passage(redactor: &Redactor, text: &str, most: usize) -> Option<String> {
    Some(excerpt(redactor, text.trim(), most)).filter(|passage| !passage.is_empty())
}

/// The name of a model, a tool or an argument.
pub(super) fn name(redactor: &Redactor, text: &str) -> String {
    clip(&single_spaced(&excerpt(redactor, text, ERROR_BYTES)), NAME_CHARS)
}
