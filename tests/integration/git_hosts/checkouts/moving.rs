//! A run's change goes with it to a server that has none of its files, and back to one that has old ones.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;
use crate::support::test_host::TestHost;

/// The disk of a second replica. Swapping it in moves every run to that replica, and swapping again moves them back.
struct OtherDisk {
    data: PathBuf,
    aside: TempDir,
}

impl OtherDisk {
    fn beside(data: &Path) -> Self {
        Self { data: data.to_owned(), aside: TempDir::new_in(data).unwrap() }
    }

    fn swap(&self) {
        for folder in ["runs", "checkouts"] {
            let [here, there, between] =
                [self.data.join(folder), self.aside.path().join(folder), self.aside.path().join("between")];
            for (from, to) in [(&here, &between), (&there, &here), (&between, &there)] {
                std::fs::create_dir_all(from).and_then(|()| std::fs::rename(from, to)).unwrap();
            }
        }
    }
}

/// Runs a command on one replica, the next on another, and the last on the first again.
pub fn there_and_back(gate: &Gate, data: &Path) {
    let (github, other) = (FakeGithub::start(), OtherDisk::beside(data));
    github.fill();
    github.push("main", "docs/old.txt", "old\n");
    let first = r"echo first >app.txt; printf '\0\1\377' >logo.bin; echo 'exit 0' >run.sh; chmod +x run.sh
        rm -r docs; echo file >docs; echo odd >$(printf 'caf\351'); mkdir build; echo cached >build/cache";
    let second = r"test -x run.sh; test ! -e build; printf '\0\1\377' | cmp - logo.bin; rm caf?
        echo second >>app.txt; git rev-list --count HEAD";
    let steps = json!([
        checkout(),
        shell(gate, "first", first, json!({})),
        ask("there"),
        shell(gate, "second", second, json!({})),
        ask("back"),
        shell(gate, "third", "echo third >>app.txt", json!({})),
        ask("again"),
        publish(),
    ]);
    let run = start_on(gate, &github.registered(gate), steps);

    for waiting_at in [2, 4, 6] {
        eventually("the approval", || {
            (gate.waiting(&run, "APPROVAL")["steps"][waiting_at]["status"] == "WAITING").then_some(())
        });
        other.swap();
        gate.steer(&run, "approve").is(200);
    }

    let ended = succeeded(gate.finished(&run));
    let branch = text(&ended["workBranch"]);
    assert_eq!(output(&ended, "second")["stdout"], "2");
    assert_eq!(published(&github, &ended), "M\tapp.txt\nA\tdocs\nD\tdocs/old.txt\nA\tlogo.bin\nA\trun.sh");
    assert_eq!(github.git(&["show", &format!("{branch}:app.txt")]), "first\nsecond\nthird");
    assert!(github.git(&["ls-tree", branch, "run.sh"]).starts_with("100755"));
    gate.lead().get(&format!("/api/v1/runs/{run}/change")).is(404);
}

#[test]
#[ignore = "needs git"]
fn a_change_goes_to_another_replica_and_back() {
    let app = TestApp::start();
    there_and_back(&app, app.database.directory());
    assert_eq!(app.database.rows("run_change_parts"), 0);
}

#[test]
#[ignore = "needs git"]
fn a_commit_that_was_not_pushed_is_made_again_where_the_run_is_resumed() {
    let Scene { app, github, repository, .. } = &filled();
    let after = shell(app, "after", "git log --format=%s; git status --short", json!({}));
    let edit = shell(app, "edit", "echo more >>app.txt", json!({}));
    github.git(&["config", "http.receivepack", "false"]);
    let run = start_on(app, repository, json!([checkout(), edit, publish(), after]));
    let failed = app.finished(&run);
    assert_mentions(&failed["error"], "git push failed");
    github.git(&["config", "http.receivepack", "true"]);
    OtherDisk::beside(app.database.directory()).swap();

    app.steer(&run, "resume").is(200);

    let ended = succeeded(app.finished(&run));
    assert_eq!(published(github, &ended), "M\tapp.txt");
    assert_mentions(&failed["steps"][2]["action"], &text(&output(&ended, "publish")["commit"])[..7]);
    assert_eq!(output(&ended, "after")["stdout"], "Mend the app\nBegin");
}

#[test]
#[ignore = "needs git"]
fn a_change_that_was_too_large_to_store_is_never_published_in_part() {
    let Scene { app, github, repository, .. } = &filled();
    let edit = shell(app, "edit", "echo more >>app.txt; truncate -s 65M core", json!({}));
    let run = start_on(app, repository, json!([checkout(), edit, publish()]));
    assert_mentions(&app.finished(&run)["error"], "over 50 MB");

    OtherDisk::beside(app.database.directory()).swap();

    // A server on PostgreSQL cannot know that no other has the files.
    if app.steer(&run, "resume").status == 200 {
        assert_mentions(&app.finished(&run)["error"], "too many to store");
    }
    assert_eq!(github.branches(), ["main"]);
    assert!(app.lead().get(&format!("/api/v1/runs/{run}/patch")).text.contains("+more"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs git and bubblewrap"]
fn an_interrupted_command_starts_again_from_the_stored_change_on_any_replica() {
    use crate::commands::restarting::{Hold, await_attempts};
    let (Scene { app, github, repository, .. }, hold) = (&filled(), Hold::start());
    let prepare =
        shell(app, "prepare", "echo earlier >notes; mkdir build; echo cached >build/cache", json!({}));
    let held = hold.step(app, "cat build/cache >&2", json!({}));
    let run = start_on(app, repository, json!([checkout(), prepare, held, publish()]));
    let interrupt = || app.database.execute("UPDATE open_runs SET fence = fence + 1, due_at = 0");

    await_attempts(app, &run, 1);
    interrupt();
    await_attempts(app, &run, 2);
    let other = OtherDisk::beside(app.database.directory());
    other.swap();
    interrupt();
    await_attempts(app, &run, 3);
    hold.release();

    let ended = succeeded(app.finished(&run));
    assert_eq!(github.git(&["show", &format!("{}:notes", text(&ended["workBranch"]))]), "earlier\nedit");
    // The first replica also had the ignored files to put back.
    assert_eq!(app.run_log(&run).matches("cached").count(), 2);
}

#[test]
#[ignore = "needs git"]
fn a_run_that_was_open_before_changes_were_stored_publishes_what_is_on_its_disk() {
    let Scene { app, github, repository, .. } = &filled();
    let edit = shell(app, "edit", "echo more >>app.txt", json!({}));
    let run = start_on(app, repository, json!([checkout(), edit, ask("ask"), publish()]));
    app.waiting(&run, "APPROVAL");
    app.database.execute("DELETE FROM run_changes; DELETE FROM run_change_parts");
    std::fs::remove_file(app.database.directory().join(format!("checkouts/{run}/git/sluicegate-mark")))
        .unwrap();

    app.steer(&run, "approve").is(200);

    assert_eq!(published(github, &succeeded(app.finished(&run))), "M\tapp.txt");
}
