//! The search-box language that says which messages an automation wants.

use serde_json::Value;

use crate::domain::clause::Clause;
use crate::domain::invalid::Invalid;
use crate::domain::text::{clip, plain, single_spaced};

const MAX_QUERY_CHARS: usize = 500;
const OPERATORS: &str = "from:, to:, cc:, subject:, filename: and has:attachment";

#[derive(Debug)]
struct QueryTerm {
    typed: String,
    negated: bool,
    /// The operator, such as `from`, or empty for a bare word.
    operator: String,
    /// The text to look for, in lower case.
    value: String,
    /// Whether a star in the value stands for anything.
    has_wildcards: bool,
}

/// A parsed mail search. Every group must hold, and a group does if any of its terms does.
#[derive(Debug)]
pub struct MailQuery(Vec<Vec<QueryTerm>>);

fn refuse<T>(message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid::new("query", message))
}

/// One line, with the quotation marks that phones type made plain, and `or` and `and` as the operators.
pub fn tidy(typed: &str) -> Result<String, Invalid> {
    let query = single_spaced(typed).replace(['“', '”', '„'], "\"");
    if query.chars().count() > MAX_QUERY_CHARS || query.contains(char::is_control) {
        return refuse(format!("must be one line of at most {MAX_QUERY_CHARS} characters"));
    }
    let mut depth = 0_i32;
    let unquoted = query.split('"').step_by(2).flat_map(str::chars);
    let closes_early = unquoted.into_iter().any(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth < 0
    });
    if query.matches('"').count() % 2 == 1 || closes_early || depth != 0 {
        return refuse("has a quotation mark or a parenthesis that is not closed");
    }
    let operator = |token: &str| ["OR", "AND"].into_iter().find(|word| word.eq_ignore_ascii_case(token));
    Ok(tokens(&query).map(|token| operator(token).unwrap_or(token)).collect::<Vec<_>>().join(" "))
}

/// Splits at the spaces that are outside quotation marks.
fn tokens(query: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let ends_a_token = move |character: char| {
        quoted ^= character == '"';
        character == ' ' && !quoted
    };
    query.split(ends_a_token).filter(|token| !token.is_empty())
}

/// Whether a Gmail query says itself where to look, in place of the inbox.
pub fn names_a_label(query: &str) -> bool {
    let tokens = tokens(query).map(|token| token.trim_start_matches(['(', '{']).to_lowercase());
    tokens.into_iter().any(|token| token.starts_with("label:") || token.starts_with("in:"))
}

impl MailQuery {
    /// Refuses what only Gmail's own search understands.
    pub fn parse(tidy: &str) -> Result<Self, Invalid> {
        let (mut groups, mut joins) = (Vec::<Vec<QueryTerm>>::new(), false);
        let mut tokens = tokens(tidy).filter(|token| *token != "AND");
        while let Some(token) = tokens.next() {
            if token == "OR" {
                joins = true;
                continue;
            }
            let apart = if token.ends_with(':') { tokens.next().unwrap_or_default() } else { "" };
            let term = QueryTerm::parse(format!("{token}{apart}"))?;
            match groups.last_mut().filter(|_| joins) {
                Some(group) => group.push(term),
                None => groups.push(vec![term]),
            }
            joins = false;
        }
        if joins { refuse("ends in OR; add what else may match") } else { Ok(Self(groups)) }
    }

    /// A sentence about terms that no message can meet together.
    pub fn doubt(&self) -> Option<String> {
        let required = Vec::from_iter(
            self.0.iter().filter(|group| group.len() == 1).flatten().filter(|term| !term.negated),
        );
        if let Some(mark) =
            required.iter().find(|term| matches!(term.typed.as_str(), "|" | "||" | "&&" | ","))
        {
            return Some(format!(
                "The query looks for `{}` in the text. Join alternatives with OR.",
                mark.typed
            ));
        }
        let senders = Vec::from_iter(
            required.iter().filter(|term| term.operator == "from" && term.value.contains('@')),
        );
        let has_domain = |term: &QueryTerm| !term.value.ends_with('@');
        let clashes = |one: &QueryTerm, other: &QueryTerm| {
            has_domain(one) == has_domain(other) && !one.is_in(&other.value) && !other.is_in(&one.value)
        };
        match senders.as_slice() {
            [one, other, ..] if clashes(one, other) => Some(format!(
                "A message has one sender, and the query asks for two. Did you mean `{} OR {}`?",
                one.typed, other.typed
            )),
            _ => None,
        }
    }

    /// What a message needs under this operator, if it is to hold by the first term of each group.
    pub fn wanted(&self, operator: &str) -> Vec<&str> {
        let terms = self.0.iter().filter_map(|group| group.first());
        terms
            .filter(|term| !term.negated && term.operator == operator)
            .map(|term| term.value.as_str())
            .collect()
    }

    /// `member` gives a member of the decoded message.
    pub fn check(&self, member: impl Fn(&str) -> Value) -> Vec<Clause> {
        let clause = |group: &Vec<QueryTerm>| {
            let typed: Vec<&str> = group.iter().map(|term| term.typed.as_str()).collect();
            let mut tried: Vec<(bool, String)> = group.iter().map(|term| term.test(&member)).collect();
            tried.dedup();
            let found: Vec<&str> = tried.iter().map(|(_, found)| found.as_str()).collect();
            Clause::new("query", typed.join(" OR "), found.join("; "), tried.iter().any(|(holds, _)| *holds))
        };
        self.0.iter().map(clause).collect()
    }
}

impl QueryTerm {
    fn parse(typed: String) -> Result<Self, Invalid> {
        if typed.split('"').step_by(2).any(|unquoted| unquoted.contains(['(', ')', '{', '}'])) {
            return refuse("only Gmail reads brackets; join alternatives with OR, as in from:a OR from:b");
        }
        let (negated, rest) = typed.strip_prefix('-').map_or((false, typed.as_str()), |rest| (true, rest));
        let (operator, value) =
            rest.split_once(':').filter(|(head, _)| !head.contains('"')).unwrap_or(("", rest));
        let (operator, is_bare) = (operator.to_lowercase(), !value.contains('"'));
        let is_address = matches!(operator.as_str(), "from" | "to" | "cc");
        let mut value = value.replace('"', "").to_lowercase();
        if is_address || operator == "filename" {
            // Any part matches, so `*@example.com` and `<a@example.com>` need neither mark.
            value = value.replace(['<', '>'], "").trim_start_matches("mailto:").trim_matches('*').to_owned();
        }
        match (operator.as_str(), value.as_str()) {
            _ if typed == "NOT" => refuse("leave a term out with a minus, as in -draft, in place of NOT"),
            _ if is_bare && is_address && value.contains([',', ';']) => {
                refuse(format!("give one address in each term, as in {operator}:a@ OR {operator}:b@"))
            }
            _ if is_bare && value.starts_with(['\'', '‘']) => {
                refuse("put a phrase in double quotation marks, as in subject:\"signed copy\"")
            }
            (_, "") => refuse(format!("`{}` needs something to look for", clip(&typed, 40))),
            ("" | "from" | "to" | "cc" | "subject" | "filename", _) | ("has", "attachment") => {
                // Filters mark mail with rows of stars, as in ***SPAM***.
                let has_wildcards = is_bare && !value.contains("**") && value != "*";
                Ok(Self { typed, negated, operator, value, has_wildcards })
            }
            _ => refuse(format!(
                "`{}` is not understood outside Gmail; there are {OPERATORS}, and quotation marks make it plain text",
                clip(&typed, 40)
            )),
        }
    }

    fn is_in(&self, text: &str) -> bool {
        let mut parts = self.value.split(|mark| mark == '*' && self.has_wildcards);
        parts.try_fold(text, |rest, part| rest.split_once(part).map(|(_, after)| after)).is_some()
    }

    /// Whether it holds, and what was there. The text is never quoted, since the trace has more readers than it.
    fn test(&self, member: &impl Fn(&str) -> Value) -> (bool, String) {
        let listed = |name: &str, word: fn(&Value) -> String| {
            member(name).as_array().into_iter().flatten().map(word).collect::<Vec<_>>().join(", ")
        };
        let there = match self.operator.as_str() {
            "from" => format!("{} {}", plain(&member("fromName")), plain(&member("from"))),
            "to" | "cc" => listed(&self.operator, plain),
            "subject" => plain(&member("subject")),
            "filename" => listed("attachments", |file| plain(&file["name"])),
            "has" => listed("attachments", |_| "attachment".to_owned()),
            _ => format!("{} {}", plain(&member("subject")), plain(&member("text"))),
        };
        let there = single_spaced(&there);
        let contains = self.is_in(&there.to_lowercase());
        let found = match self.operator.as_str() {
            "" if contains => "it in the subject or the text".to_owned(),
            "" => "it in neither the subject nor the text".to_owned(),
            _ if there.is_empty() => "none".to_owned(),
            _ => there,
        };
        (contains != self.negated, found)
    }
}
