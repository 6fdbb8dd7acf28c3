//! Finding typed text in columns, whatever its case.
//!
//! SQLite's `lower` knows only ASCII, and so does PostgreSQL's under the C locale. So a query first replaces the other
//! spellings of just those letters that were typed.

use std::collections::BTreeMap;

use diesel::sql_types::Text;

use crate::domain::text::clip;

diesel::define_sql_function!(fn lower(text: Text) -> Text);
diesel::define_sql_function!(fn replace(text: Text, from: Text, to: Text) -> Text);

const MAX_CHARS: usize = 200;

/// A LIKE pattern that finds the typed text anywhere, taking its wildcards literally.
pub(super) fn containing(typed: &str) -> String {
    let literal = clip(typed.trim(), MAX_CHARS).replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    format!("%{literal}%")
}

fn capital(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    if capitals.len() == 1 { capitals.next().unwrap_or(letter) } else { letter }
}

fn folded(letter: char) -> char {
    capital(letter).to_lowercase().next().unwrap_or(letter)
}

/// Typed text, ready for `mentions!`.
pub(super) struct Search {
    pub pattern: String,
    /// Each spelling beyond ASCII of a typed letter, and that letter as the pattern has it.
    pub spellings: BTreeMap<char, char>,
}

impl Search {
    pub fn new(typed: &str) -> Self {
        let typed = clip(typed.trim(), MAX_CHARS);
        let spellings = typed.chars().flat_map(|letter| {
            // Greek has a second small sigma, for the end of a word.
            let other = if folded(letter) == 'σ' { 'ς' } else { letter };
            [letter, capital(letter), other].map(|spelling| (spelling, folded(letter)))
        });
        Self {
            pattern: containing(&String::from_iter(typed.chars().map(folded))),
            spellings: spellings.filter(|(from, to)| from != to && !from.is_ascii()).collect(),
        }
    }
}

/// The condition that a text expression of the table holds the `Search`.
macro_rules! mentions {
    ($table:ident, $text:expr, $search:expr) => {{
        use $crate::store::ledger::search::{lower, replace};
        let mut text: Box<dyn BoxableExpression<$table::table, _, SqlType = diesel::sql_types::Text>> =
            Box::new($text);
        for (from, to) in &$search.spellings {
            text = Box::new(replace(text, from.to_string(), to.to_string()));
        }
        lower(text).like($search.pattern.clone()).escape('\\')
    }};
}

pub(super) use mentions;
