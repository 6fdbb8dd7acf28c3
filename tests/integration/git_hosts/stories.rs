//! From a failed run or a label to a verified draft, or to none: the same stories on every kind of host.

use super::*;
use crate::support::forgejo::FakeForgejo;
use crate::support::gitea::Gitea;
use crate::support::gitlab::FakeGitlab;
use crate::support::test_host::{RunOf, SeenPullRequest, TestHost};

const CI: &str = "github.workflow_run.failed";

/// It does what its task says, and always claims success.
const AGENT: &str = r#"case $(cat) in
    *'Never mend it'*) echo worse >>app.txt ;;
    *'Keep the key'*) echo mended >app.txt; printf 'debug=1\nkey=%s\n' "$AGENT_KEY" >settings.ini ;;
    *'app.txt is not mended'* | *'expected a mended app'*) echo mended >app.txt ;;
    *) echo worse >app.txt ;;
esac
echo All tests pass."#;
const CHECK: &str =
    "touch left-by-the-check; grep -qx mended app.txt || { echo app.txt is not mended >&2; exit 1; }";

struct Stage<'a> {
    app: TestApp,
    host: &'a dyn TestHost,
    key: String,
    check: String,
}

impl<'a> Stage<'a> {
    fn set(host: &'a dyn TestHost) -> Self {
        let (app, key) = (TestApp::start(), format!("made-up-{:032x}", rand::random::<u128>()));
        let repository = host.import(&app);
        agent(&app, AGENT, json!({ "unsandboxed": false, "secrets": { "AGENT_KEY": key } }));
        let check = text(&app.script(CHECK, json!({ "unsandboxed": false }))["command"]).to_owned();
        let labels = json!({ "templateId": null, "inputs": { "verifyCommand": check } });
        listening(&app, &repository, LABELS, labels);
        let inputs = json!({ "mode": "fix", "verifyCommand": check });
        for filters in [
            json!({ "branchPatterns": ["main"] }),
            json!({ "branchPatterns": ["feature"], "events": ["pull_request"] }),
        ] {
            listening(
                &app,
                &repository,
                CI,
                json!({ "templateId": null, "filters": filters, "inputs": inputs }),
            );
        }
        Self { app, host, key, check }
    }

    /// Does something on the host, and returns its result with the run that it leads to, once that has ended.
    #[track_caller]
    fn run_after<T>(&self, act: impl FnOnce() -> T) -> (T, Value) {
        let (before, done) = (self.app.runs().len(), act());
        let runs = eventually("a run to start", || Some(self.app.runs()).filter(|runs| runs.len() > before));
        (done, self.app.finished(&id(&runs[0])))
    }

    fn draft_of(&self, run: &Value) -> Option<SeenPullRequest> {
        let mut own = self.host.pull_requests();
        own.retain(|pull| run["workBranch"] == pull.branch);
        assert!(own.len() <= 1, "{own:?}");
        own.pop()
    }

    #[track_caller]
    fn assert_verified_draft(&self, run: &Value, verdict: &str) -> SeenPullRequest {
        assert_eq!(run["status"], "SUCCESS", "{run:#}");
        let draft = self.draft_of(run).unwrap();
        assert!(draft.draft && draft.open, "{draft:?}");
        for part in ["**Verified**", &format!("`{}` {verdict}", self.check), &format!("/runs/{}", id(run))] {
            assert!(draft.body.contains(part), "{} lacks {part}", draft.body);
        }
        assert_eq!(self.host.file(&draft.branch, "app.txt").as_deref(), Some("mended\n"));
        assert_eq!(self.host.file(&draft.branch, "left-by-the-check"), None);
        draft
    }

    #[track_caller]
    fn assert_nothing_published(&self, run: &Value) {
        assert_eq!(run["status"], "FAILED", "{run:#}");
        assert!(self.draft_of(run).is_none());
        assert!(!self.host.branches().contains(&text(&run["workBranch"]).to_owned()));
    }
}

/// The only comment that there is, once it has these words.
#[track_caller]
fn only_comment(words: &str, comments: impl Fn() -> Vec<String>) -> String {
    let mut all =
        eventually(words, || Some(comments()).filter(|all| all.iter().any(|one| one.contains(words))));
    assert_eq!(all.len(), 1, "{all:?}");
    all.remove(0)
}

fn a_failed_run_leads_to_a_verified_draft(stage: &Stage<'_>) {
    stage.host.push("main", "readme.txt", "A shop.\n");

    let ((), run) =
        stage.run_after(|| stage.host.fail_run(RunOf::Branch("main"), "Error: expected a mended app"));

    assert_eq!(stage.assert_verified_draft(&run, "passed.").base, "main");
}

fn so_does_that_of_a_pull_request_which_gets_the_diagnosis(stage: &Stage<'_>) {
    let host = stage.host;
    host.push("feature", "notes.txt", "Soon.\n");
    let pull = host.open_pull_request("feature");

    let ((), run) =
        stage.run_after(|| host.fail_run(RunOf::PullRequest(pull), "Error: expected a mended app"));

    let draft = stage.assert_verified_draft(&run, "passed.");
    assert_eq!(draft.base, "feature");
    let diagnosis = only_comment("changes 1 file", || host.pull_request_comments(pull));
    assert!(diagnosis.contains("All tests pass."), "{diagnosis}");
}

fn an_agent_that_breaks_and_then_mends_opens_one_draft(stage: &Stage<'_>) {
    let host = stage.host;

    let (issue, run) = stage.run_after(|| host.label_issue("Mend the app", "It is broken.", "agent"));

    let draft = stage.assert_verified_draft(&run, "passed after 1 repair.");
    assert!(draft.body.contains(&format!("Closes #{issue}.")), "{}", draft.body);
    let told = only_comment("All tests pass.", || host.issue_comments(issue));
    assert!(told.contains(&format!("/runs/{}", id(&run))), "{told}");
    let done = only_comment("**Done.** The change is in", || host.issue_comments(issue));
    assert!(done.contains(". Verified at "), "{done}");
}

fn an_agent_that_never_mends_opens_nothing_and_the_issue_is_told(stage: &Stage<'_>) {
    let host = stage.host;

    let (issue, run) = stage.run_after(|| host.label_issue("Speed the app up", "Never mend it.", "agent"));

    stage.assert_nothing_published(&run);
    assert_mentions(&run["error"], &format!("still failed its check, {}, after 3 rounds", stage.check));
    let told = only_comment("**Failed.**", || host.issue_comments(issue));
    assert!(told.contains("did not pass its checks") && told.contains("The change is kept"), "{told}");
    assert!(!told.contains("All tests pass") && !told.contains(&stage.check), "{told}");
    let patch = stage.app.lead().get(&format!("/api/v1/runs/{}/patch", id(&run))).text;
    assert_eq!(patch.matches("+worse").count(), 3, "the work of every round is kept: {patch}");
}

fn an_agent_that_writes_its_key_into_a_file_publishes_nothing(stage: &Stage<'_>) {
    let host = stage.host;

    let (issue, run) = stage.run_after(|| host.label_issue("Add settings", "Keep the key.", "agent"));

    stage.assert_nothing_published(&run);
    assert_mentions(&run["error"], "settings.ini");
    let told = only_comment("**Failed.**", || host.issue_comments(issue));
    assert!(told.contains("looks like a secret"), "{told}");
    assert!(!told.contains(&stage.key) && !run.to_string().contains(&stage.key));
}

fn tell_the_stories(host: &dyn TestHost) {
    let stage = Stage::set(host);
    a_failed_run_leads_to_a_verified_draft(&stage);
    so_does_that_of_a_pull_request_which_gets_the_diagnosis(&stage);
    an_agent_that_breaks_and_then_mends_opens_one_draft(&stage);
    an_agent_that_never_mends_opens_nothing_and_the_issue_is_told(&stage);
    an_agent_that_writes_its_key_into_a_file_publishes_nothing(&stage);
    assert_eq!(stage.app.runs().len(), 5, "nothing that the runs did has started another");
}

#[test]
#[ignore = "needs Gitea, git and bubblewrap"]
fn on_a_real_gitea() {
    tell_the_stories(&Gitea::start());
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn on_github() {
    tell_the_stories(&FakeGithub::start());
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn on_forgejo() {
    tell_the_stories(&FakeForgejo::start());
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn on_gitlab() {
    tell_the_stories(&FakeGitlab::start());
}
