//! What is different on GitLab. The stories that every host shares run on it too.

mod connecting;
mod notes;
mod pipelines;
mod publishing;

use super::{FEEDBACK, LABELS, agent, decided, listening, output, run_of, succeeded};
use crate::support::gitlab::{FakeGitlab, PROJECT, PROJECT_ID, ROBOT};
use crate::support::test_host::{DEVELOPER, TestHost};
use crate::support::*;

/// A server that has imported the fake's project, with the developer's account linked to the cast's member.
struct Project {
    app: TestApp,
    gitlab: FakeGitlab,
    connection: String,
}

impl Project {
    fn imported() -> Self {
        let (app, gitlab) = (TestApp::start(), FakeGitlab::start());
        let connection = gitlab.import(&app);
        Self { app, gitlab, connection }
    }

    fn start(&self, steps: Value, payload: Value) -> String {
        let automation = self.app.doing(steps, json!({ "targetConnectionId": self.connection }));
        self.app.start_run(&automation, json!({ "payload": payload }))
    }

    #[track_caller]
    fn run(&self, steps: Value) -> Value {
        self.app.finished(&self.start(steps, json!({})))
    }
}
