//! Tells a value that a machine drew at random from one that a person typed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// What people write into a placeholder, in lower case.
const PLACEHOLDER_WORDS: [&str; 9] =
    ["example", "placeholder", "redacted", "changeme", "sample", "dummy", "fake", "your", "xxxxx"];

/// How the examples start that issuers print without marking them: GitHub's tokens, the key of Azure's storage
/// emulator, and the signing secret of Standard Webhooks.
const DOCUMENTED: [&str; 4] =
    ["16C7e42F292c6912", "1B4a2e77838347a7", "Eby8vdM02xNOcqFl", "MfKQ9r8GKYqrTwjU"];

/// So many characters in a row that repeat or count up, as in `0000000` and `abcdefg`, are no accident.
const TYPED_RUN: usize = 7;
const MIN_DISTINCT_CHARS: usize = 6;

/// Whether the part of a credential that should be random is plainly not.
pub(super) fn is_placeholder(value: &str) -> bool {
    // Mixed case is left out, since a long random value spells a short word that way too often.
    let has_word = |word: &&str| {
        let capitalized = word[..1].to_uppercase() + &word[1..];
        [*word, &word.to_uppercase(), &capitalized].into_iter().any(|spelled| value.contains(spelled))
    };
    let steps_by = |run: &[u8], step| run.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
    let typed_runs = value.as_bytes().windows(TYPED_RUN).filter(|run| steps_by(run, 0) || steps_by(run, 1));
    // Some long tokens encode a structure, whose zeros make a run or two.
    typed_runs.count() > value.len() / 64
        || PLACEHOLDER_WORDS.iter().any(has_word)
        || DOCUMENTED.iter().any(|start| value.starts_with(start))
        || BTreeSet::from_iter(value.bytes()).len() < MIN_DISTINCT_CHARS
        || is_phrase(value)
}

/// Whether it is three or more words, as in `put-the-key-here`.
fn is_phrase(value: &str) -> bool {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        let word = "(?:[A-Z]?[a-z]+|[A-Z]+|[0-9]{1,4})";
        Regex::new(&format!("^{word}(?:[_.-]+{word}){{2,}}[_.-]*$")).expect("the pattern is fixed")
    });
    PHRASE.is_match(value)
}

/// Whether digits, capitals and small letters take turns far more often than they do in names and words.
pub(super) fn looks_random(value: &str) -> bool {
    let is_turn = |pair: &&[u8]| match (pair[0], pair[1]) {
        (first, second) if !first.is_ascii_alphanumeric() || !second.is_ascii_alphanumeric() => false,
        (first, second) if first.is_ascii_digit() != second.is_ascii_digit() => true,
        (first, second) => first.is_ascii_lowercase() && second.is_ascii_uppercase(),
    };
    let turns = value.as_bytes().windows(2).filter(is_turn).count();
    turns >= 3 && turns * 5 >= value.len()
}
