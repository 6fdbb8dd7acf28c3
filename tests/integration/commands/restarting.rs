//! A contained command that is interrupted is tried again by itself, and any other waits for a person.

use std::fs;
use std::os::unix::net::UnixListener;

use rustix::process::Signal;
use sluicegate::domain::integration::Provider;
use tempfile::TempDir;

use super::*;
use crate::support::model_api::FakeModel;

/// Keeps sandboxed commands running, through a directory that they can only read.
pub struct Hold(TempDir);

impl Hold {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("hold"), "").unwrap();
        Self(directory)
    }

    /// The script and the members of a command that runs `before`, waits to be released, and prints the file `notes`.
    pub fn command(&self, before: &str) -> (String, Value) {
        let path = self.0.path().display();
        let script = format!(
            "{before}\necho edit >>notes; echo holding >&2\n\
             for _ in $(seq 1200); do [ -e {path}/hold ] || break; sleep 0.05; done; cat notes"
        );
        (script, json!({ "unsandboxed": false, "mounts": [{ "path": self.0.path() }] }))
    }

    pub fn step(&self, gate: &Gate, before: &str, members: Value) -> Value {
        let (script, base) = self.command(before);
        gate.script(&script, with(base, members))
    }

    pub fn release(&self) {
        fs::remove_file(self.0.path().join("hold")).unwrap();
    }
}

#[track_caller]
pub fn await_attempts(gate: &Gate, run: &str, count: usize) {
    eventually("the command to start", || {
        (gate.run_log(run).matches("holding").count() >= count).then_some(())
    });
}

/// Without waiting out the dead server's leases, as a server on PostgreSQL would.
fn crash(server: &mut Process) {
    server.kill();
    server.database.execute("UPDATE open_runs SET due_at = 0 WHERE leased");
    server.crash_and_restart();
}

fn change(gate: &Gate, step: &Value, members: Value) {
    let command = gate.admin().items(COMMANDS).into_iter().find(|command| command["name"] == step["command"]);
    gate.admin().patch(&format!("{COMMANDS}/{}", id(&command.unwrap())), members).is(200);
}

fn preparing(gate: &Gate) -> Value {
    let script =
        "echo earlier >notes; mkdir -p cache/deep; ln -s ../../notes cache/deep/link; chmod -R a-w cache";
    with(gate.script(script, json!({})), json!({ "id": "prepare" }))
}

#[test]
#[ignore = "needs bubblewrap"]
fn after_a_kill_it_starts_again_from_the_files_that_it_first_had() {
    let (mut server, hold) = (Process::quiet(), Hold::start());
    let alone = server.start_steps(json!([hold.step(&server, "", json!({}))]), json!({}));
    let reading = hold.step(&server, "cat cache/deep/link", json!({}));
    let after = with(server.script("cat notes", json!({})), json!({ "id": "after" }));
    let second = server.start_steps(json!([preparing(&server), reading, after]), json!({}));
    [&alone, &second].into_iter().for_each(|run| await_attempts(&server, run, 1));

    crash(&mut server);
    hold.release();

    let step = server.finished(&alone)["steps"][0].clone();
    assert_eq!(json!([step["attempts"], step["restarts"], step["output"]["stdout"]]), json!([2, 1, "edit"]));
    let steps = server.finished(&second)["steps"].clone();
    assert_eq!(steps[1]["output"]["stdout"], "earlier\nearlier\nedit");
    assert_eq!(steps[2]["output"]["stdout"], "earlier\nedit");
    assert_eq!(server.open_alerts(), [""; 0]);
    let page = Tab::of(&server, "lead@example.com").open(&format!("/runs/{alone}"));
    assert_says(&page.text("main"), &["It was interrupted, and was tried again by itself"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn one_that_could_have_had_another_effect_waits_however_it_is_edited_since() {
    let (mut server, hold, outside) = (Process::quiet(), Hold::start(), TempDir::new().unwrap());
    let _socket = UnixListener::bind(outside.path().join("service.sock")).unwrap();
    server.set("limits.concurrentSteps", json!(10));
    server.set("grants.workspaces", json!(["*"]));
    server.admin().post("/api/v1/workspaces", json!({ "name": "lasting" })).is(201);
    let contained =
        with(hold.command("").1, json!({ "network": false, "allowedHosts": [], "maxCostUsd": null }));
    let mut steps = Vec::from(
        [
            json!({ "network": true }),
            json!({ "allowedHosts": ["registry.invalid"] }),
            json!({ "mounts": [{ "path": hold.0.path(), "writable": true }] }),
            json!({ "mounts": [{ "path": hold.0.path() }, { "path": outside.path() }] }),
            json!({ "maxCostUsd": 1 }),
        ]
        .map(|members| hold.step(&server, "", members)),
    );
    for members in [json!({ "workspace": "lasting" }), json!({ "retry": { "attempts": 1 } })] {
        steps.push(with(hold.step(&server, "", json!({})), members));
    }
    let runs = Vec::from_iter(steps.iter().map(|step| server.start_steps(json!([step]), json!({}))));
    runs.iter().for_each(|run| await_attempts(&server, run, 1));
    steps.iter().for_each(|step| change(&server, step, contained.clone()));

    crash(&mut server);

    for run in &runs {
        assert_eq!(server.waiting(run, "OUTCOME_UNKNOWN")["steps"][0]["attempts"], 1);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_third_interruption_goes_to_a_person_and_a_failing_exit_is_not_repeated() {
    let (mut server, hold) = (Process::quiet(), Hold::start());
    let run = server.start_steps(json!([hold.step(&server, "trap 'exit 3' EXIT", json!({}))]), json!({}));
    for attempt in 1..=3 {
        await_attempts(&server, &run, attempt);
        crash(&mut server);
    }
    assert_mentions(&server.waiting(&run, "OUTCOME_UNKNOWN")["steps"][0]["error"], "3 times in a row");

    hold.release();
    server.steer(&run, "retry-step").is(200);

    let ended = server.finished(&run);
    assert_mentions(&ended["error"], "exited with code 3");
    assert_eq!(ended["steps"][0]["attempts"], 4);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_server_that_lacks_its_files_asks_a_person() {
    let (mut server, hold) = (Process::quiet(), Hold::start());
    let alone = server.start_steps(json!([hold.step(&server, "", json!({}))]), json!({}));
    let second =
        server.start_steps(json!([preparing(&server), hold.step(&server, "", json!({}))]), json!({}));
    [&alone, &second].into_iter().for_each(|run| await_attempts(&server, run, 1));

    server.kill();
    for folder in ["runs", "checkouts"] {
        let data = server.database.directory();
        fs::rename(data.join(folder), data.join(format!("elsewhere-{folder}"))).unwrap();
    }
    crash(&mut server);
    hold.release();

    assert_eq!(server.finished(&alone)["status"], "SUCCESS");
    assert_mentions(&server.waiting(&second, "OUTCOME_UNKNOWN")["steps"][1]["error"], "not on this server");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_later_step_refuses_the_half_edited_files_of_a_server_that_did_not_finish() {
    let (mut server, hold) = (Process::quiet(), Hold::start());
    let after = with(server.script("cat notes", json!({})), json!({ "id": "after" }));
    let steps = json!([hold.step(&server, "", json!({})), { "id": "ask", "kind": "approval" }, after]);
    let run = server.start_steps(steps, json!({}));
    await_attempts(&server, &run, 1);
    let data = server.database.directory().to_owned();
    let swap = |from: &str, to: &str| {
        for folder in ["runs", "checkouts"] {
            fs::remove_dir_all(data.join(format!("{to}{folder}"))).ok();
            fs::rename(data.join(format!("{from}{folder}")), data.join(format!("{to}{folder}"))).unwrap();
        }
    };
    server.kill();
    swap("", "first-");
    crash(&mut server);
    hold.release();
    server.waiting(&run, "APPROVAL");

    swap("first-", "");
    server.steer(&run, "approve").is(200);

    assert_mentions(&server.finished(&run)["error"], "only the files of an interrupted attempt");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_lost_lease_is_an_interruption_too() {
    let (app, hold) = (TestApp::start(), Hold::start());
    let run = app.start_steps(json!([hold.step(&app, "", json!({}))]), json!({}));
    await_attempts(&app, &run, 1);

    app.database.execute("UPDATE open_runs SET fence = fence + 1, due_at = 0");

    await_attempts(&app, &run, 2);
    hold.release();
    let step = app.finished(&run)["steps"][0].clone();
    assert_eq!(json!([step["restarts"], step["output"]["stdout"]]), json!([1, "edit"]));
}

/// The server gives a step 5 seconds before it stops, so this test takes that long.
#[test]
#[ignore = "needs bubblewrap and curl"]
fn after_a_gentle_stop_an_agent_goes_on_with_the_money_that_is_left() {
    let (mut server, hold, model) = (Process::quiet(), Hold::start(), FakeModel::start(Provider::Anthropic));
    server.connect("anthropic", with(model.config(), json!({ "secret": FakeModel::KEY })));
    let prices = json!({ FakeModel::MODEL: { "input": 100, "output": 1000 } });
    server.set("ai.prices", prices.clone());
    let question = json!({ "model": FakeModel::MODEL, "max_tokens": 300, "messages": [{ "role": "user", "content": "Hi" }] });
    let ask = format!(
        r#"cat; echo; curl -sf -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
        -H 'anthropic-version: 2023-06-01' -H 'content-type: application/json' -d '{question}' || exit"#
    );
    let step = hold.step(&server, &ask, json!({ "modelProvider": "anthropic", "maxCostUsd": 2 }));
    let run = server.start_steps(json!([step]), json!({}));
    await_attempts(&server, &run, 1);
    let spent = model.billed(&prices);

    server.running.signal(Signal::TERM);
    server.running.end();
    crash(&mut server);
    hold.release();

    let ended = server.finished(&run);
    assert_eq!(json!([ended["status"], ended["steps"][0]["restarts"]]), json!(["SUCCESS", 1]), "{ended}");
    let given: Value = text(&ended["steps"][0]["output"]["stdout"]).lines().next().unwrap().parse().unwrap();
    let is_near = |amount: &Value, expected: f64| (amount.as_f64().unwrap() - expected).abs() < 0.05;
    assert!(spent > 0.2 && is_near(&given["maxCostUsd"], 2.0 - spent), "{spent}: {given}");
    assert!(is_near(&ended["costUsd"], model.billed(&prices)), "{ended}");
}
