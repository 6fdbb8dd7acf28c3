//! `limits.diskMb`.

use super::*;

const OVER: &str = "disk limit of 4 MB";
const FILL: &str = "for n in 1 2 3; do head -c 2M /dev/urandom >part$n; done";

fn limits() -> Value {
    json!({ "diskMb": 4 })
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn files_count_wherever_they_are_kept() {
    let scripts = [
        format!("head -c 3M /dev/urandom | tee here >/tmp/there; sleep {STAY}"),
        format!(
            "for n in 3 4 5; do eval \"exec $n>gone\"; rm gone; head -c 2M /dev/urandom >&$n; done; sleep {STAY}"
        ),
        format!("mkdir -m 300 locked; cd locked; {FILL}; chmod 0 .; sleep {STAY}"),
        python_staying(
            "for _ in range(100):\n os.mkdir('d' * 100)\n os.chdir('d' * 100)\n\
             for name in 'ab': open(name, 'wb').write(os.urandom(2 * MB))",
        ),
        format!("seq 1500 | xargs touch; sleep {STAY}"),
        // It ends at once, and with success.
        FILL.to_owned(),
    ];
    assert_stopped(&OrdinaryServer::start(), &limits(), &scripts, OVER);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_write_that_the_kernel_refuses_is_explained() {
    let server = OrdinaryServer::start();
    let scripts = [python("open('big', 'wb').write(b'x' * 9 * MB)"), "fallocate -l 9M big".to_owned()];
    assert_stopped(&server, &limits(), &scripts, OVER);
    for run in std::fs::read_dir(server.path("runs")).unwrap() {
        assert!(run.unwrap().path().join("big").metadata().unwrap().len() <= (4 << 20) + 1);
    }

    let leaving_no_file = [
        python("import tempfile\ntempfile.TemporaryFile().truncate(9 * MB)"),
        "truncate -s 9M /dev/shm/big || exit 1".to_owned(),
    ];
    assert_stopped(&server, &limits(), &leaving_no_file, OVER);
    assert_stopped(&server, &limits(), &["exit 153".to_owned()], "exited with code 153");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn files_that_are_moved_while_they_are_counted_count_once() {
    let moving = |moves: &str| {
        python(&format!(
            "os.makedirs('a/tree'); os.makedirs('b/tree')\n\
             for name in range(900): open(f'a/tree/{{name}}', 'w').close()\n\
             end = time.time() + 1\n\
             while time.time() < end:\n for here, there in ('a/tree', 'b/tree'), ('b/tree', 'a/tree'):\n  {moves}"
        ))
    };
    let scripts = [
        moving("os.rename(here, there); time.sleep(0.001)"),
        moving("for name in os.listdir(here): os.rename(f'{here}/{name}', f'{there}/{name}')"),
    ];
    assert_allowed(&OrdinaryServer::start(), &limits(), &scripts);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn links_and_holes_take_no_space_and_none_can_be_reserved() {
    let scripts = [
        "head -c 3M /dev/urandom >one; ln one two; ln one three; ln -s /usr system".to_owned(),
        "truncate -s 4M one two three".to_owned(),
        "! fallocate -l 1M one && ! fallocate --keep-size -l 9M one && fallocate --posix -l 1M two && [ -s two ]".to_owned(),
        "mkdir -m 0 locked; sleep 0.3; until [ $(stat -c %a locked) = 0 ]; do :; done".to_owned(),
        // As .NET starts.
        "truncate -s 2T huge; [ $? = 1 ]".to_owned(),
    ];
    assert_allowed(&OrdinaryServer::start(), &limits(), &scripts);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_full_workspace_starts_nothing_but_a_full_run_can_still_report_its_failure() {
    let app = TestApp::start();
    app.set("grants.workspaces", json!(["*"]));
    app.admin().post("/api/v1/workspaces", json!({ "name": "cache" })).is(201);
    let in_workspace = |limits: &Value, script: &str| {
        app.run_steps(
            json!([with(limited(&app, limits, script), json!({ "workspace": "cache" }))]),
            json!({}),
        )
    };
    assert_ended(&in_workspace(&limits(), FILL), "FAILED", OVER);

    let refused = in_workspace(&limits(), "echo started");
    assert_ended(&refused, "FAILED", "workspace already holds more than the command's disk limit of 4 MB");
    assert_eq!(app.run_log(&id(&refused)), "");
    assert_succeeded(&in_workspace(&json!({ "diskMb": 8 }), "rm part*"));
    assert_succeeded(&in_workspace(&limits(), "true"));

    let filling = with(limited(&app, &limits(), FILL), json!({ "id": "fill", "continueOnError": true }));
    let run = app.run_steps(json!([filling, limited(&app, &limits(), "echo told >report")]), json!({}));
    assert_eq!(column(&run["steps"], "status"), json!(["FAILED", "SUCCESS"]));
}
