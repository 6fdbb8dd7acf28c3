use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::excerpt::excerpt;
use super::*;
use crate::domain::metering::{Api, Usage};
use crate::domain::money::Usd;
use crate::domain::redactor::Redactor;
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

const SECRET: &str = "hunter2-QWERTY";

/// A transcript, and what storage would hold of it.
struct Session {
    redactor: Redactor,
    transcript: Transcript,
    stored: BTreeMap<u32, Turn>,
}

impl Session {
    fn new() -> Self {
        let redactor = Redactor::new([&Secret::new(SECRET)]);
        Self { redactor, transcript: Transcript::default(), stored: BTreeMap::new() }
    }

    /// Makes one call of Chat Completions, which is refused if `message` is null.
    fn call(&mut self, messages: Value, message: Value) -> Turn {
        let Self { redactor, transcript, stored } = self;
        let sent =
            Sent::read(redactor, Api::ChatCompletions, &json!({ "model": "small", "messages": messages }));
        let number = transcript.begin(redactor, Some(sent), Timestamp::from_micros(0));
        if message.is_null() {
            transcript.fault(redactor, number, TurnStatus::Refused, "No.");
        } else {
            let mut reader = AnswerReader::new(Api::ChatCompletions);
            reader.read_whole(&json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }));
            transcript.answer(number, reader.answer(redactor));
            transcript.settle(number, Some(Usage { input: 7, ..Usage::default() }), Usd::from_micros(3));
        }
        transcript.end(number);
        let changes = transcript.changes().unwrap();
        stored.retain(|number, _| !changes.dropped.contains(number));
        stored.extend(changes.turns);
        transcript.mark_stored(changes.revision);
        assert!(transcript.changes().is_none());
        stored[&number].clone()
    }
}

fn says(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

#[test]
fn no_cut_leaves_a_piece_of_a_secret() {
    let redactor = Redactor::new([&Secret::new(SECRET)]);
    for (before, repeats) in (0..20).flat_map(|before| [(before, 20), (before, 200)]) {
        let text = "é".repeat(before) + &format!("{SECRET}...").repeat(repeats);
        let kept = excerpt(&redactor, &text, 200);
        assert!(kept.len() <= 200 && kept.contains("left out"), "{kept}");
        assert!(!kept.contains("hu") && !kept.contains('Y'), "{kept}");
    }
}

#[test]
fn a_stream_that_is_cut_inside_a_secret_does_not_show_its_start() {
    let mut reader = AnswerReader::new(Api::ChatCompletions);
    reader.read_event(&json!({ "choices": [{ "delta": { "content": "It is hunter2-QWE" } }] }));
    assert_eq!(reader.answer(&Session::new().redactor).text.as_deref(), Some("It is"));
}

#[test]
fn examples_and_reminders_are_left_out_of_a_prompt_without_tools() {
    let (mut session, rules) = (Session::new(), "Answer with a block for each edit.\n".repeat(10));
    let mut messages = vec![
        says("system", &format!("You edit files.\n\n{rules}")),
        says("user", "An example."),
        says("assistant", "An example of an answer."),
        says("user", &format!("Mend the typo.\n\n{rules}")),
    ];
    let first = session.call(json!(messages), says("assistant", "Add the file, please.\n"));
    messages[3] = says("user", "Mend the typo.");
    messages
        .extend([says("assistant", "Add the file, please."), says("user", &format!("Added.\n\n{rules}"))]);
    messages.splice(5..5, [says("user", "Here are the files."), says("assistant", "Ok.")]);
    let second = session.call(json!(messages), says("assistant", "Mended."));

    let read = [&first, &second].map(|turn| (turn.prompt.as_deref(), turn.conversation));
    assert_eq!(read, [(Some("Mend the typo."), Some(1)), (Some("Added."), Some(1))]);
}

#[test]
fn a_compacted_history_shows_only_its_summary() {
    let mut session = Session::new();
    session.call(json!([says("user", "The task.")]), says("assistant", "A start."));
    let turn =
        session.call(json!([says("user", "The task."), says("user", "So far.")]), says("assistant", "On."));
    assert_eq!((turn.prompt.as_deref(), turn.conversation), (Some("So far."), Some(2)));
}

#[test]
fn a_call_is_summed_up_by_its_most_telling_argument() {
    let redactor = Session::new().redactor;
    for (input, summary) in [
        (r#"{"description": "List", "command": "ls\n  -l"}"#, "ls -l"),
        (r#"{"command": ["git", "log"]}"#, "git log"),
        (r#"{"city": "Oslo"}"#, "Oslo"),
        ("*** Begin Patch\n*** Add File: a.rs\n+1\n*** Update File: b.rs\n*** End Patch", "a.rs, b.rs"),
        (r#"{"broken": "#, r#"{"broken":"#),
        ("{}", ""),
    ] {
        assert_eq!(ToolCall::new(&redactor, "tool", input).summary, summary);
    }
    let long = json!({ "path": "a.rs", "old": "x".repeat(9000), "new": "y".repeat(9000) });
    let call = ToolCall::new(&redactor, "edit", &long.to_string());
    assert!(call.summary == "a.rs" && (4000..4200).contains(&call.bytes()), "{}", call.bytes());
}

#[test]
fn a_long_session_keeps_its_start_and_its_end_and_counts_the_rest() {
    let mut session = Session { redactor: Redactor::new([]), ..Session::new() };
    let long = "word ".repeat(3200);
    for number in 1..=300 {
        session.call(json!([says("user", &format!("Question {number}"))]), says("assistant", &long));
        session.call(json!([says("user", "Free")]), Value::Null);
    }

    let turns = Vec::from_iter(session.stored.values());
    let total = turns.iter().fold(Tally::default(), |total, turn| total + turn.tally());
    assert_eq!((total.turns, total.input_tokens, total.cost_usd), (600, 2100, Usd::from_micros(900)));
    let answered = Vec::from_iter(turns.iter().filter(|turn| turn.text.is_some()));
    assert!((4_100_000..=4 << 20).contains(&answered.iter().map(|turn| turn.bytes()).sum::<usize>()));
    let ends = [answered[0], answered[answered.len() - 1]].map(|turn| turn.prompt.as_deref());
    assert_eq!(ends, [Some("Question 1"), Some("Question 300")]);
    let mut before = 0;
    for (number, turn) in &session.stored {
        assert_eq!(turn.tally().turns, u64::from(number - before), "turn {number}");
        before = *number;
    }
}
