//! The steps that steer a run. While one waits, the run holds no slot and its wall clock stands.

use std::time::Duration;

use serde_json::{Value, json};

use crate::domain::placeholder::{Landing, Scope};
use crate::domain::steps::{Action, Approval, OnTimeout, Paths, Wait};
use crate::domain::time::{Timestamp, span_in_words};
use crate::runner::work::{Blame, Executed, Halt, Work};
use crate::store::ledger::runs::{Preview, Ruling};

impl Work<'_> {
    pub(super) fn choose(&mut self, fork: &Paths, scope: &Scope<'_>) -> Value {
        let name = fork.choose(scope).map(|path| &path.name);
        self.describe(
            name.map_or("No path's condition holds".to_owned(), |name| format!("Took the path {name}")),
        );
        json!({ "path": name })
    }

    fn until(&mut self, seconds: u32, now: Timestamp) -> Timestamp {
        *self.record.state.0.until.get_or_insert(now + Duration::from_secs(seconds.into()))
    }

    pub(super) fn wait(&mut self, wait: &Wait, now: Timestamp) -> Executed {
        let until = self.until(wait.seconds, now);
        self.describe(format!("Wait {}", span_in_words(wait.seconds.into())));
        if now < until { Err(Halt::Waiting(until)) } else { Ok(json!({ "until": until })) }
    }

    pub(super) fn seek_approval(&mut self, approval: &Approval, scope: &Scope<'_>) -> Executed {
        let until = self.until(approval.timeout_seconds, scope.now);
        if let Some(Ruling { yes, by, comment, .. }) = self.record.state.ruling.clone() {
            self.describe(format!("{} by {by}", if yes { "Approved" } else { "Rejected" }));
            let remark = comment.as_ref().map_or(".".to_owned(), |comment| format!(": {comment}"));
            return match yes {
                true => Ok(json!({ "by": by, "comment": comment })),
                false => Err(Halt::Cancelled(format!("Rejected by {by}{remark}"))),
            };
        }
        if scope.now < until {
            self.record.state.0.next = self.preview(scope);
            return Err(Halt::Waiting(until));
        }
        let silence = format!("Nobody decided within {}", span_in_words(approval.timeout_seconds.into()));
        self.describe(silence.clone());
        match approval.on_timeout {
            OnTimeout::Approve => Ok(json!({ "by": null, "comment": null })),
            OnTimeout::Reject => Err(Halt::Cancelled(format!("{silence}, which counts as a rejection."))),
            OnTimeout::Fail => Err(Blame::Time.halt(silence)),
        }
    }

    /// The step that an approval would let go, as far as that can be told now.
    fn preview(&self, scope: &Scope<'_>) -> Option<Preview> {
        let mut outputs = scope.steps.clone();
        outputs[&self.record.step_id] = json!({ "by": "[approver]", "comment": "[comment]" });
        let mut ahead = self.context.following(&self.record);
        ahead.reverse();
        while let Some(step) = ahead.pop() {
            let scope = Scope { steps: &outputs, ..*scope };
            outputs[&step.id] = match &step.action {
                _ if step.condition.as_ref().is_some_and(|test| !test.evaluate(&scope).holds) => Value::Null,
                Action::Paths(fork) => {
                    let path = fork.choose(&scope);
                    ahead.extend(path.iter().flat_map(|path| path.steps.iter().rev()));
                    json!({ "path": path.map(|path| &path.name) })
                }
                Action::Note(note) => json!({ "text": note.text.render(&scope, Landing::Text).ok() }),
                Action::Wait(_) => Value::Null,
                _ => {
                    return Some(Preview {
                        id: step.id.clone(),
                        kind: step.kind(),
                        input: step.shown(&scope),
                    });
                }
            };
        }
        None
    }
}
