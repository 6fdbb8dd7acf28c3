//! The sandbox as a `command` step meets it.

use super::*;
use crate::clients::processes::{await_end, await_sleepers, nap};

fn sandboxed() -> Value {
    json!({ "unsandboxed": false })
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_data_directory_the_key_and_other_workspaces_cannot_be_read() {
    let app = TestApp::start();
    let data = app.database.directory().canonicalize().unwrap();
    app.set("grants.workspaces", json!(["*"]));
    for name in ["own", "other"] {
        app.admin().post("/api/v1/workspaces", json!({ "name": name })).is(201);
        let write = with(app.script("echo text >notes", sandboxed()), json!({ "workspace": name }));
        assert_succeeded(&app.run_steps(json!([write]), json!({})));
    }
    let script = r#"for path in notes ../other/notes "$DATA/master.key" "$DATA/workspaces/other/notes"; do
        [ -r "$path" ] && echo "${path##*/}"; done; ls -A "$DATA" 2>/dev/null | grep -x workspaces; true"#;
    let readable = |members: Value| {
        let step = app.script(script, with(json!({ "env": { "DATA": data } }), members));
        let run = app.run_steps(json!([with(step, json!({ "workspace": "own" }))]), json!({}));
        run["steps"][0]["output"]["stdout"].clone()
    };

    assert_eq!(readable(json!({})), "notes\nnotes\nmaster.key\nnotes\nworkspaces");
    assert_eq!(readable(sandboxed()), "notes");

    let mounted = app.script("true", with(sandboxed(), json!({ "mounts": [{ "path": data }] })));
    assert_ended(&app.run_steps(json!([mounted]), json!({})), "FAILED", "the server's own data");
}

#[test]
#[ignore = "needs bubblewrap"]
fn there_is_no_network_unless_it_is_granted() {
    let (app, listener) = (TestApp::start(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());

    let statuses = [false, true].map(|network| {
        let step = app.script(&connect, with(sandboxed(), json!({ "network": network })));
        app.run_steps(json!([step]), json!({}))["status"].clone()
    });

    assert_eq!(statuses, ["FAILED", "SUCCESS"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_process_is_left_after_a_time_out_or_a_cancel() {
    let (app, nap) = (TestApp::start(), nap());
    let script = format!("trap '' TERM; setsid -f sleep {nap}; sleep {nap}");
    let step = app.script(&script, with(sandboxed(), json!({ "timeoutSeconds": 30 })));
    for status in ["TIMED_OUT", "CANCELLED"] {
        let run = app.start_steps(json!([step]), json!({}));
        await_sleepers(&nap, 2);
        if status == "CANCELLED" {
            app.steer(&run, "cancel").is(200);
        } else {
            app.advance_with_runs_open(SECOND * 30);
        }
        assert_eq!(app.finished(&run)["status"], status);
        await_end(&nap);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_200_kb_payload_arrives_whole() {
    commands::a_large_payload_arrives_whole(sandboxed());
}

#[test]
#[ignore = "needs bubblewrap"]
fn secrets_stay_out_of_the_log_and_the_output() {
    commands::secrets_are_masked(sandboxed());
}

#[test]
#[ignore = "needs bubblewrap"]
fn it_works_with_the_binary_in_the_data_directory_and_after_that_was_replaced() {
    let database = Database::create();
    let (cast, usual, binary) =
        (database.seed(), command(&database), database.directory().join("sluicegate"));
    let mut place = std::process::Command::new("sh");
    place.args(["-c", r#"ln "$0" "$1" 2>/dev/null || cp "$0" "$1""#]).arg(usual.get_program()).arg(&binary);
    assert!(place.status().unwrap().success());
    let variables = usual.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut serve = std::process::Command::new(&binary);
    let mut server =
        Running::spawn(serve.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(variables));
    let url = server.printed_after("Sluicegate is listening on ");
    let gate = Gate { url, cast, clock: sluicegate::domain::time::Clock::system() };
    let steps = json!([gate.script("true", sandboxed())]);
    assert_succeeded(&gate.run_steps(steps.clone(), json!({})));

    std::fs::remove_file(&binary).unwrap();
    std::fs::write(&binary, "another version").unwrap();

    assert_succeeded(&gate.run_steps(steps, json!({})));
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_admin_can_test_it() {
    let app = TestApp::start();
    assert_eq!(app.admin().post("/api/v1/sandbox/test", json!({})).is(200)["ok"], true);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_systems_java_finds_its_settings_but_no_passwords() {
    let app = TestApp::start();
    let found = |paths: &str, members: Value| {
        let step = app.script(&format!("ls -dL {paths} 2>/dev/null; true"), members);
        app.run_steps(json!([step]), json!({}))["steps"][0]["output"]["stdout"].clone()
    };
    let needed = "/etc/passwd /usr/lib/jvm/*/conf/security/java.security /usr/share/maven/bin/m2.conf";
    let private = "/etc/passwd /etc/maven/settings.xml /etc/java*/management";

    assert_eq!(found(needed, sandboxed()), found(needed, json!({})));
    assert_eq!(found(private, sandboxed()), "/etc/passwd");
}
