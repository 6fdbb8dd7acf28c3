//! The one comment that tells whoever asked how their request stands.

mod faults;
mod gitea;
mod replicas;
mod silence;
mod stages;

use std::time::Duration;

use super::*;

const FIRST_RETRY: Duration = Duration::from_secs(10);

fn approval() -> Value {
    json!({ "id": "ask", "kind": "approval", "message": "Go on?" })
}

fn note(body: &str) -> Value {
    json!({ "id": "say", "kind": "github.comment", "name": "status", "number": "{{number}}", "body": body })
}

/// Waits until the server has had its last word on every request.
#[track_caller]
fn all_written(app: &TestApp) {
    eventually("every status comment", || {
        (app.database.rows("status_comments WHERE is_watched") == 0).then_some(())
    });
}

impl Scene {
    #[track_caller]
    fn on(&self, source: &str, steps: Value, members: Value) -> String {
        let template = self.app.template(json!({ "steps": steps }));
        listening(&self.app, &self.repository.id, source, with(json!({ "templateId": template }), members))
    }

    /// Has the member label an issue, and returns the run.
    #[track_caller]
    fn ask(&self, issue: u64, second: u32) -> String {
        text(&label(&self.repository, &self.member, (issue, second), "agent").is(202)["runId"]).to_owned()
    }

    #[track_caller]
    fn approve(&self, run: &str) {
        self.app.waiting(run, "APPROVAL");
        self.app.steer(run, "approve").is(200);
    }

    fn comments(&self, number: u64) -> Vec<String> {
        let (state, on) = (self.github.state(), format!("issues/{number}/comments"));
        let there = state.comments.iter().filter(|comment| comment["on"] == on);
        there.map(|comment| text(&comment["body"]).to_owned()).collect()
    }

    /// Waits until the last comment says this, and returns them all.
    #[track_caller]
    fn told(&self, number: u64, words: &str) -> Vec<String> {
        let says = |all: &Vec<String>| all.last().is_some_and(|last| last.contains(words));
        eventually(words, || Some(self.comments(number)).filter(says))
    }

    /// Like `told`, where there must be just one comment.
    #[track_caller]
    pub(super) fn told_once(&self, number: u64, words: &str) -> String {
        let mut all = self.told(number, words);
        assert_eq!(all.len(), 1, "{all:#?}");
        all.remove(0)
    }

    /// Waits until the run's page says why its comment could not be written.
    #[track_caller]
    fn trouble(&self, run: &str) -> Value {
        let shown = || Some(self.app.run(run)["statusComment"].clone());
        eventually("a failed write", || shown().filter(|comment| comment["error"].is_string()))
    }
}
