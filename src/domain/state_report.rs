//! Bodies that say what state something is in, as a monitor's do. Only these are said again and meant again within
//! minutes, once another has taken them back.

use serde_json::Value;

use super::query::Query;

const STATES: &str = "up down ok offline online on off open closed critical warning problem recovery recovered \
    alarm alerting firing triggered resolved cleared healthy unhealthy reachable unreachable available unavailable \
    connected disconnected failed failing failure error passed passing success succeeded started stopped";
/// These differ between "went down" and "is back up", and name nothing.
const FILLERS: &str = "is was went has been now again back still the";
/// A member of such a name may give the state as a number or a flag.
const STATE_MEMBERS: &str = "status state";
/// Whatever says more is no monitor's fixed text.
const MAX_WORDS: usize = 300;

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// The words of a call's query and body, in lower case and without the names of members.
#[derive(Debug, Default)]
pub struct StateReport {
    states: Vec<String>,
    others: Vec<String>,
    /// How many of `others` come before the first state.
    leading: usize,
}

impl StateReport {
    /// Returns `None` if the call names no state.
    pub fn of(query: &Query, body: &Value) -> Option<Self> {
        let mut report = Self::default();
        report.add("", &query.to_json())?;
        report.add("", body)?;
        (!report.states.is_empty()).then_some(report)
    }

    /// Returns `None` once there are too many words.
    fn add(&mut self, name: &str, value: &Value) -> Option<()> {
        let is_state = || is_among(STATE_MEMBERS, name) || is_among(STATES, name);
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add(name, item)),
            Value::Object(members) => members.iter().try_for_each(|(name, member)| self.add(name, member)),
            Value::String(text) => {
                let words = text.split(|c: char| !c.is_alphanumeric());
                words.filter(|word| !word.is_empty()).try_for_each(|word| {
                    let is_code = word.len() == 1 && text.len() == 1 && is_state();
                    self.add_word(word, is_code || is_among(STATES, word))
                })
            }
            Value::Number(_) | Value::Bool(_) => self.add_word(&value.to_string(), is_state()),
            Value::Null => Some(()),
        }
    }

    fn add_word(&mut self, word: &str, is_state: bool) -> Option<()> {
        if is_state {
            self.states.push(word.to_lowercase());
        } else if !is_among(FILLERS, word) {
            self.others.push(word.to_lowercase());
            self.leading += usize::from(self.states.is_empty());
        }
        (self.states.len() + self.others.len() <= MAX_WORDS).then_some(())
    }

    /// Whether this gives another state to the thing that `other` is about.
    pub fn takes_back(&self, other: &Self) -> bool {
        self.states != other.states && !self.names_another_thing(other)
    }

    /// The two share no word, open with different names, or are one sentence with another name or number in it. A reason
    /// that follows the state, as in `shop down: timeout` and `shop up: 200 OK`, may differ.
    fn names_another_thing(&self, other: &Self) -> bool {
        let pairs = || self.others.iter().zip(&other.others);
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let is_same_sentence = self.others.len() == other.others.len()
            && pairs().all(|(own, theirs)| is_number(own) == is_number(theirs));
        let compared = if is_same_sentence { self.others.len() } else { self.leading.min(other.leading) };
        let is_unrelated =
            pairs().next().is_some() && !self.others.iter().any(|word| other.others.contains(word));
        is_unrelated || pairs().take(compared).any(|(own, theirs)| own != theirs)
    }
}
