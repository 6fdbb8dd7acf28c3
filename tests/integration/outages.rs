//! A server that cannot store says so at once, and is well again when the cause has gone. One that is
//! stopped or flooded loses nothing. These look at the server through Linux's `/proc`.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use crate::support::*;

/// An endpoint whose every event starts a run, and its numbered events.
fn events(server: &Gate) -> impl Fn(usize) -> Request + use<> {
    server.set("limits.maxRunsPerDay", Value::Null);
    let endpoint = server.event_endpoint(json!({ "ratePerMinute": 0 }));
    server.on_event(&endpoint, json!({}), json!({ "maxRunsPerDay": null }));
    move |n| endpoint.autoswe(json!({ "type": "tick", "n": n }).to_string())
}

#[track_caller]
fn assert_unavailable(reply: &Reply) {
    reply.refuses(503, "UNAVAILABLE");
    assert!(reply.header("retry-after").is_some());
}

#[test]
#[ignore = "needs unshare"]
fn a_full_disk_answers_503_and_recovers() {
    // The server gets a small disk that only it sees, with its log on it.
    let (database, disk) = (Database::at(Place::Sqlite), tempfile::tempdir().unwrap());
    let (cast, plain) = (database.seed(), command(&database));
    let script = r#"mount -t tmpfs -o size=16m disk "$1" && cp "$SLUICEGATE_DATA_DIR"/* "$1" &&
                    exec "$0" --data-dir "$1" 2>"$1/log""#;
    let mut confined = std::process::Command::new("unshare");
    confined
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .arg(plain.get_program())
        .arg(disk.path());
    for (name, value) in plain.get_envs() {
        confined.env_remove(name).envs(value.map(|value| (name, value)));
    }
    let mut running = Running::spawn(&mut confined);
    let url = running.printed_after("Sluicegate is listening on ");
    let server = Gate { url, cast, clock: sluicegate::domain::time::Clock::system() };
    let event = events(&server);
    event(0).send().is(202);
    server.settle();
    server.nobody().get("/readyz").is(200);

    let ballast = format!("/proc/{}/root{}/ballast", running.id(), disk.path().display());
    let full = std::fs::write(&ballast, vec![1; 16 << 20]).unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);

    // Enough of them to fill the log's last block too.
    (1..=100).for_each(|n| assert_unavailable(&event(n).send()));
    assert_mentions(&server.nobody().get("/readyz").refuses(503, "UNAVAILABLE")["detail"], "disk");
    server.nobody().get("/healthz").is(200);
    assert_eq!(server.decisions().len(), 1);

    std::fs::remove_file(ballast).unwrap();
    server.nobody().get("/readyz").is(200);
    assert_eq!([event(0).send().outcome(), event(1).send().outcome()], ["duplicate", "STARTED"]);
    assert_eq!(column(&server.settle().into(), "status"), json!(["SUCCESS", "SUCCESS"]));
}

/// In a module of this name, it is left out of runs on SQLite alone.
mod replicas {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_database_that_is_lost_or_takes_no_writes_answers_503_and_recovers() {
        let cluster = Cluster::create();
        let server = Process::on(cluster.database());
        let (event, ready) = (events(&server), server.nobody().request("GET", "/readyz", Value::Null));
        let await_ready =
            || eventually("the server to be ready", || (ready.send().status == 200).then_some(()));
        event(0).send().is(202);
        server.settle();

        cluster.crash();
        // Past the time for which the configuration is taken as known.
        std::thread::sleep(SECOND);
        let began = std::time::Instant::now();
        let asked = (1..=20)
            .map(&event)
            .chain([ready.clone(), server.admin().request("GET", "/api/v1/runs", Value::Null)]);
        send_together(asked).iter().for_each(assert_unavailable);
        assert!(began.elapsed() < SECOND * 40, "the callers waited for the database one after another");
        server.nobody().get("/healthz").is(200);
        cluster.start();
        await_ready();
        assert_eq!([event(0).send().outcome(), event(1).send().outcome()], ["duplicate", "STARTED"]);
        server.settle();

        // As after a failover that leaves it talking to a standby.
        let take_writes = |yes: bool| {
            server.database.execute(&format!("ALTER SYSTEM SET default_transaction_read_only = {}", !yes));
            server.database.execute("SELECT pg_reload_conf()");
        };
        take_writes(false);
        eventually("the server to be unready", || (ready.send().status == 503).then_some(()));
        assert_unavailable(&event(2).send());
        assert_eq!(server.decisions().len(), 2);
        take_writes(true);
        await_ready();
        assert_eq!(event(2).send().outcome(), "STARTED");
        assert_eq!(column(&server.settle().into(), "status"), json!(vec!["SUCCESS"; 3]));
    }
}

/// A request with its head and all but `withheld` bytes of its body sent.
fn begun(request: &Request, withheld: usize) -> TcpStream {
    let (address, bytes) = request.on_the_wire();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(MINUTE)).unwrap();
    stream.write_all(&bytes[..bytes.len() - withheld]).unwrap();
    stream
}

/// Waits for it. None if the connection ends first.
fn status(mut stream: &TcpStream) -> Option<u16> {
    let mut line = [0; 12];
    stream.read_exact(&mut line).ok()?;
    str::from_utf8(&line[9..]).unwrap().parse().ok()
}

/// What has come of the answer, which stays unread.
fn so_far(stream: &TcpStream) -> String {
    let mut answer = [0; 1024];
    stream.set_nonblocking(true).unwrap();
    let size = stream.peek(&mut answer).unwrap_or(0);
    stream.set_nonblocking(false).unwrap();
    String::from_utf8_lossy(&answer[..size]).into_owned()
}

#[test]
fn sigterm_answers_what_has_begun_ends_the_step_in_progress_and_begins_no_other() {
    let mut server = Process::start();
    let (recorder, event) = (server.recorder(), events(&server));
    recorder.script([Answer::held()]);
    let run = server.start_steps(json!([recorder.step("first"), recorder.step("second")]), json!({}));
    recorder.await_calls(1);
    let held_up = server.database.hold_up_decisions();
    let (waiting, mut arriving) =
        (Vec::from_iter((0..20).map(|n| begun(&event(n), 0))), begun(&event(20), 1));
    eventually("the server to read them", || server.has_read_everything().then_some(()));

    server.running.signal(Signal::TERM);

    let address = event(0).on_the_wire().0;
    eventually("new connections to be refused", || TcpStream::connect(&address).err());
    drop(held_up);
    arriving.write_all(b"}").unwrap();
    recorder.release();
    assert!(waiting.iter().chain([&arriving]).all(|stream| status(stream) == Some(202)));
    assert!(server.running.end().0.success());
    assert_eq!(recorder.paths(), ["/first"]);

    server.crash_and_restart();
    assert_eq!(column(&server.settle().into(), "status"), json!(vec!["SUCCESS"; 22]));
    assert_eq!(column(&server.run(&run)["steps"], "attempts"), json!([1, 1]));
    assert_eq!(recorder.paths(), ["/first", "/second"]);
}

#[test]
fn after_a_stop_the_database_file_alone_holds_everything_although_another_program_has_it_open() {
    let mut server = Process::on(Database::at(Place::Sqlite));
    let event = events(&server);
    let file = |database: &Database| database.directory().join("sluicegate.db");
    // Only the last connection to close copies the log by itself.
    let mut other = server.database.hold_up_decisions();
    other.batch_execute("ROLLBACK").unwrap();
    (0..5).for_each(|n| drop(event(n).send().is(202)));

    server.running.signal(Signal::TERM);
    assert!(server.running.end().0.success());

    let copy = server.database.beside(Place::Sqlite);
    std::fs::copy(file(&server.database), file(&copy)).unwrap();
    assert_eq!(copy.rows("decisions"), 5);
}

/// These hold more sockets than a process is usually allowed.
mod floods {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use super::*;

    fn quiet_server() -> Process {
        let maximum = getrlimit(Resource::Nofile).maximum;
        let current = Some(maximum.unwrap_or(u64::MAX).min(65_536));
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
        Process::quiet()
    }

    #[test]
    fn slow_senders_are_cut_off_and_hold_up_nobody() {
        let server = quiet_server();
        let event = events(&server);
        event(0).send().is(202);
        let large = server.repository().github("push", vec![b' '; 1_500_000]);
        let before = server.peak_megabytes();

        let in_the_head = Vec::from_iter((0..300).map(|_| begun(&event(1), 100)));
        let in_the_body = Vec::from_iter((0..300).map(|_| begun(&large, 1)));

        event(2).send().is(202);
        assert!(in_the_head.iter().all(|stream| status(stream) == Some(408)));
        let refused = eventually("all but 256 to be refused", || {
            let refused = Vec::from_iter(in_the_body.iter().filter(|stream| !so_far(stream).is_empty()));
            Some(refused).filter(|refused| refused.len() == 300 - 256)
        });
        assert!(refused.into_iter().all(|stream| status(stream) == Some(503)));
        event(3).send().is(202);
        // The bodies alone are 429 MB. Each connection costs its read buffers, under half a megabyte.
        assert!(server.peak_megabytes() < before + 150, "from {before} MB to {}", server.peak_megabytes());
    }

    #[test]
    fn why_not_does_not_blame_the_rate_limit_for_a_crowd_of_slow_bodies() {
        let server = quiet_server();
        let endpoint = server.event_endpoint(json!({}));
        let automation = server.on_event(&endpoint, json!({}), json!({}));
        let event = endpoint.autoswe(json!({ "type": "tick" }).to_string());

        let slow = Vec::from_iter((0..257).map(|_| begun(&event, 1)));
        eventually("a refusal", || slow.iter().find(|stream| !so_far(stream).is_empty()));

        let first = server.lead().items(&format!("/api/v1/automations/{automation}/why-not")).remove(0);
        assert_mentions(&first["finding"], "Too many bodies are arriving slowly");
        assert_eq!(first["cause"], "TURNED_AWAY");
        assert_mentions(&first["fix"], "slow uploads");
    }

    #[test]
    fn past_the_queue_deliveries_are_refused_at_once_and_the_rest_are_stored() {
        let server = quiet_server();
        let endpoint = server.event_endpoint(json!({ "ratePerMinute": 0 }));
        server.on_event(&endpoint, json!({}), json!({ "maxRunsPerDay": 1, "whenLimited": "drop" }));
        let event = |n: usize| endpoint.autoswe(json!({ "type": "tick", "n": n }).to_string());
        event(0).send().is(202);
        server.settle();
        let (before, requests) = (server.peak_megabytes(), Vec::from_iter((1..=2700).map(event)));

        let held_up = server.database.hold_up_decisions();
        let sent = Vec::from_iter(requests.iter().map(|request| begun(request, 0)));
        eventually("a refusal", || {
            sent.iter().rfind(|stream| so_far(stream).contains("Too many deliveries"))
        });
        server.nobody().get("/healthz").is(200);
        drop(held_up);

        let statuses = Vec::from_iter(sent.iter().map(|stream| status(stream).unwrap()));
        let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
        assert_eq!(count(202) + count(503), sent.len());
        assert!(count(202) > 0 && server.database.rows("decisions") > count(202) as i64);
        assert!(server.peak_megabytes() < before + 150, "from {before} MB to {}", server.peak_megabytes());
        event(9999).send().is(202);
    }
}
