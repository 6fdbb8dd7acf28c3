//! A team's JQL, and narrowing it to the projects the team is granted.
//!
//! The query goes between parentheses, after the list of projects. That holds only if Jira agrees with us on
//! where each string and parenthesis ends, so whatever the two could read differently is refused.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::ProjectKey;
use crate::domain::text::string_newtype;

const MAX_CHARS: usize = 4000;

/// A validated JQL query, without its `ORDER BY`, and with single spaces outside its strings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Jql(String);

string_newtype!(Jql);

impl Jql {
    /// Returns the query restricted to these projects, or `None` if there are none.
    pub fn narrowed(&self, projects: &BTreeSet<ProjectKey>) -> Option<String> {
        // Quoted, because a key may be a reserved word.
        let keys =
            projects.iter().map(|key| format!("\"{key}\"")).reduce(|list, key| format!("{list}, {key}"))?;
        Some(format!("project in ({keys}) AND ({}) ORDER BY key ASC", self.0))
    }
}

impl FromStr for Jql {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        if typed.chars().count() > MAX_CHARS {
            return Err(format!(
                "must be at most {MAX_CHARS} characters; save it as a filter, and give filter = <id>"
            ));
        }
        let (mut tidy, mut depth, mut order_at) = (String::new(), 0_usize, None);
        let mut characters = typed.char_indices();
        while let Some((at, character)) = characters.next() {
            let starts_word = tidy.is_empty() || tidy.ends_with([' ', ')', '"', '\'']);
            if depth == 0 && starts_word && is_order_by(&typed[at..]) {
                order_at.get_or_insert(tidy.len());
            }
            match character {
                '"' | '\'' => {
                    let end = string_end(character, &mut characters)?;
                    tidy.push_str(&typed[at..=end]);
                    continue;
                }
                _ if character.is_whitespace() => {
                    tidy.extend((!tidy.is_empty() && !tidy.ends_with(' ')).then_some(' '));
                    continue;
                }
                '(' => depth += 1,
                ')' => depth = depth.checked_sub(1).ok_or("has a `)` that closes nothing")?,
                '\\' => return Err("has a backslash outside quotes; put the value in quotes".to_owned()),
                '“' | '”' | '‘' | '’' => {
                    return Err("has curly quotes; type straight ones".to_owned());
                }
                _ if character.is_control() => return Err("must not contain control characters".to_owned()),
                _ => {}
            }
            tidy.push(character);
        }
        match tidy[..order_at.unwrap_or(tidy.len())].trim_end() {
            _ if depth > 0 => Err("has a `(` that is never closed".to_owned()),
            "" => Err("must say which issues, such as labels = agent".to_owned()),
            selection => Ok(Self(selection.to_owned())),
        }
    }
}

fn is_order_by(text: &str) -> bool {
    let mut words = text.split(char::is_whitespace);
    words.next().is_some_and(|word| word.eq_ignore_ascii_case("order"))
        && words.find(|word| !word.is_empty()).is_some_and(|word| word.eq_ignore_ascii_case("by"))
}

/// Where the string that `quote` opened is closed.
fn string_end(quote: char, rest: &mut impl Iterator<Item = (usize, char)>) -> Result<usize, String> {
    let mut escaped = false;
    for (at, character) in rest.take_while(|(_, character)| !character.is_control()) {
        if character == quote && !escaped {
            return Ok(at);
        }
        escaped = character == '\\' && !escaped;
    }
    Err(format!("has a {quote} that is not closed on its line"))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use regex::Regex;

    use super::*;

    fn projects() -> BTreeSet<ProjectKey> {
        ["pay", "OPS"].map(|key| key.parse().unwrap()).into()
    }

    /// A second reading of JQL, by recursive descent over tokens: can it hold for an issue of another project?
    /// Every term but the list of projects holds or not as `others` says.
    struct Reader<'a> {
        tokens: std::iter::Peekable<std::vec::IntoIter<&'a str>>,
        others: u64,
    }

    impl Reader<'_> {
        /// `None` is a syntax error, which selects nothing.
        fn selects_a_stranger(query: &str, others: u64) -> Option<bool> {
            static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
                Regex::new(r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[()]|(?:\\.|[^\s()"'\\])+|\S"#).unwrap()
            });
            let tokens: Vec<&str> = TOKEN.find_iter(query).map(|token| token.as_str()).collect();
            let mut reader = Reader { tokens: tokens.into_iter().peekable(), others };
            let selects = reader.either()?;
            (reader.tokens.peek().is_none() || reader.takes("order")).then_some(selects)
        }

        fn takes(&mut self, word: &str) -> bool {
            self.tokens.next_if(|token| token.eq_ignore_ascii_case(word)).is_some()
        }

        fn either(&mut self) -> Option<bool> {
            let mut holds = self.both()?;
            while self.takes("or") {
                holds |= self.both()?;
            }
            Some(holds)
        }

        fn both(&mut self) -> Option<bool> {
            let mut holds = self.term()?;
            while self.takes("and") {
                holds &= self.term()?;
            }
            Some(holds)
        }

        fn term(&mut self) -> Option<bool> {
            if self.takes("not") {
                return self.term().map(|holds| !holds);
            }
            if self.takes("(") {
                return self.either().filter(|_| self.takes(")"));
            }
            if self.takes("project") {
                return self.tokens.any(|token| token == ")").then_some(false);
            }
            let ends = ["(", ")", "and", "or", "order", "\"", "'", "\\"];
            let is_value = |token: &&str| !ends.iter().any(|end| token.eq_ignore_ascii_case(end));
            self.tokens.next_if(is_value)?;
            while self.tokens.next_if(is_value).is_some() {}
            self.others = self.others.rotate_right(1);
            Some(self.others & 1 == 1)
        }
    }

    /// Terms joined by what could end the narrowing, and by what could hide that it does.
    fn typed() -> impl Strategy<Value = String> {
        let values = [
            "b", "\"(\"", "')'", "\"", "'", "\\\"", "\\'", "\"\\\"\"", "\"\\\\\"", "\"\\\"", "\"'\"", "'\"'",
            "“(”", "\"\n\"",
        ];
        let joints = [
            " OR ",
            " and ",
            ") OR (",
            " OR (",
            ") OR ",
            " OR NOT ",
            " ORDER BY ",
            "\norder\tby ",
            ")",
            "(",
            "",
        ];
        let piece = (prop::sample::select(values.to_vec()), prop::sample::select(joints.to_vec()));
        prop::collection::vec(piece, 0..5).prop_map(|pieces| {
            pieces
                .iter()
                .map(|(value, joint)| format!("a = {value}{joint}"))
                .chain(["z = 1".to_owned()])
                .collect()
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_accepted_query_escapes_the_narrowing(typed in typed(), others: u64) {
            if let Ok(jql) = typed.parse::<Jql>() {
                let query = jql.narrowed(&projects()).unwrap();
                for others in [0, u64::MAX, others] {
                    prop_assert_ne!(Reader::selects_a_stranger(&query, others), Some(true), "{}", query);
                }
                prop_assert_eq!(jql.as_str().parse::<Jql>(), Ok(jql.clone()));
            }
        }
    }

    #[test]
    fn the_second_reading_sees_the_escapes_that_are_refused() {
        for escape in [
            "a = b) OR (z = 1",
            r#"a = \" ) OR ( z = \""#,
            r#"a = "\\") OR (z = "\\""#,
            "a = '\"') OR (z = '\"'",
        ] {
            let naive = format!("project in (\"PAY\") AND ({escape})");
            assert_eq!(Reader::selects_a_stranger(&naive, u64::MAX), Some(true), "{escape}");
            assert!(escape.parse::<Jql>().is_err(), "{escape}");
        }
    }

    #[test]
    fn spacing_and_order_do_not_change_the_query() {
        for typed in
            ["a = \"x  (\" OR b = 'order by'", " a =\u{a0}\"x  (\"\r\n OR b = 'order by'order  BY rank DESC "]
        {
            assert_eq!(
                typed.parse::<Jql>().unwrap().narrowed(&projects()).unwrap(),
                "project in (\"OPS\", \"PAY\") AND (a = \"x  (\" OR b = 'order by') ORDER BY key ASC"
            );
        }
        assert_eq!("border by = 1".parse::<Jql>().unwrap().as_str(), "border by = 1");
        assert!("ORDER BY created".parse::<Jql>().is_err());
        assert_eq!("a = 1".parse::<Jql>().unwrap().narrowed(&BTreeSet::new()), None);
    }
}
