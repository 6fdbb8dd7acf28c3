//! A run's directories go, whatever a command made of them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sluicegate::domain::ids::RunId;

use super::*;
use crate::support::github::FakeGithub;

/// Read-only directories as Go leaves them, unreadable ones, a path too long to name, and links that lead outside.
const MESS: &str = r#"
    mkdir -p mod/cache locked/inner; echo text | tee mod/cache/file >locked/inner/file
    ln -s "$OUTSIDE" mod/outside; ln -s "$OUTSIDE/file" locked/outside
    mkdir -p "$(seq -f '%099g' 60 | tr '\n' /)"
    chmod -R a-w mod; chmod 0 locked/inner locked; chmod 500 ."#;

fn entries(directory: &Path) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_leaves_nothing_and_no_link_is_followed() {
    let server = OrdinaryServer::start_after(|data| {
        fs::create_dir(data.join("outside")).unwrap();
        fs::write(data.join("outside/file"), "kept").unwrap();
        fs::set_permissions(data.join("outside"), fs::Permissions::from_mode(0o500)).unwrap();
    });
    let outside = server.path("outside");
    let members = json!({ "unsandboxed": false, "env": { "OUTSIDE": outside } });
    let step =
        server.script(&format!("set -e; for place in /tmp /workspace; do cd $place; {MESS}; done"), members);

    assert_succeeded(&server.run_steps(json!([step]), json!({})));

    eventually("the run's directories to go", || {
        (entries(&server.path("runs")) + entries(&server.path("checkouts")) == 0).then_some(())
    });
    assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "kept");
    assert_eq!(outside.metadata().unwrap().permissions().mode() & 0o777, 0o500);
    fs::set_permissions(outside, fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_failed_run_keeps_its_files_but_not_its_tmp() {
    let app = TestApp::start();
    let run = app.run_steps(json!([limited(&app, &json!({}), "touch kept /tmp/cache; exit 1")]), json!({}));
    let directories = app.engine.app_state.directories_of(&id(&run).parse().unwrap());
    assert_eq!(directories.map(|directory| entries(&directory)), [1, 0]);
}

#[test]
fn what_could_not_be_deleted_before_is_swept() {
    let now = Clock::system().now();
    let [old, young] = [DAY * 8, DAY].map(|age| format!("runs/{}", RunId::new(now - age)));
    let server = OrdinaryServer::start_after(|data| {
        fs::create_dir_all(data.join(&young)).unwrap();
        for place in ["trash/0123456789abcdef", old.as_str()] {
            fs::create_dir_all(data.join(place)).unwrap();
            let mut mess = Command::new("sh");
            mess.args(["-ec", MESS]).env("OUTSIDE", "/nonexistent").current_dir(data.join(place));
            assert!(mess.status().unwrap().success());
        }
    });

    eventually("the sweep", || {
        (!server.path(&old).exists() && entries(&server.path("trash")) == 0).then_some(())
    });
    assert!(server.path(&young).exists());
}

#[test]
#[ignore = "needs git"]
fn locked_directories_stop_neither_a_second_checkout_nor_publishing() {
    let (server, github) = (OrdinaryServer::start(), FakeGithub::start());
    github.fill();
    let repository = github.registered(&server);
    let shell = |id: &str, script: &str| with(server.script(script, json!({})), json!({ "id": id }));
    let steps = json!([
        { "id": "first", "kind": "git.checkout" },
        shell("litter", "mkdir -p mod/cache; touch mod/cache/file; chmod -R a-w mod"),
        { "id": "second", "kind": "git.checkout" },
        shell("edit", "[ ! -e mod ] && mkdir locked && echo text >locked/new && chmod 0 locked"),
        { "id": "publish", "kind": "git.publish", "title": "Add a file" },
    ]);
    let automation = server.doing(steps, json!({ "targetConnectionId": repository.id }));

    let run = server.finished(&server.start_run(&automation, json!({})));

    assert_succeeded(&run);
    assert_eq!(run["steps"][4]["output"]["files"], 1);
}
