//! The binary as an operator uses it.

use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use sluicegate::domain::events::Preset;
use sluicegate::domain::secret::Secret;
use sluicegate::domain::signature::SchemeName;
use sluicegate::domain::time::Clock;
use sluicegate::manage::{access, seed};

use crate::support::*;

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails(command: &mut Command, cause: &str) {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let status = eventually("the command to exit", || child.try_wait().unwrap());
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(!status.success() && said.contains(cause), "{status}: {said}");
}

fn add_user(database: &Database, email: &str, password: &str) -> Command {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(password.as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut add = command(database);
    add.args(["user", "add", email, "--admin", "--password-stdin"]).stdin(input);
    add
}

#[test]
fn a_user_and_a_token_made_beside_a_running_server_work_at_once() {
    let database = Database::create();
    let (_server, url) = Process::serve(&database);

    stdout(add_user(&database, "Admin@Example.com", &format!("{PASSWORD}\r\n")).output().unwrap());
    let mut create = command(&database);
    create.env_remove("SLUICEGATE_DATA_DIR").args(["token", "create", "admin@example.com", "--data-dir"]);
    let token = stdout(create.arg(database.directory()).output().unwrap());

    let me = Request::new("GET", format!("{url}/api/v1/me"))
        .header("authorization", format!("Bearer {}", token.trim_end()));
    let me = me.send().is(200);
    assert_eq!((&me["email"], &me["admin"]), (&json!("admin@example.com"), &json!(true)));
    let engine = block_on(database.storage().open(Clock::system(), url.parse().unwrap())).unwrap();
    assert!(block_on(access::sign_in(&engine, "admin@example.com", Secret::new(PASSWORD), None)).is_ok());
    assert_fails(&mut add_user(&database, "admin@example.com", PASSWORD), "already exists");
}

#[test]
fn the_printed_link_makes_the_first_admin_once() {
    let database = Database::create();
    let (mut server, url) = Process::serve(&database);
    let link = Secret::new(server.printed_after(&format!("{url}/setup?token=")));
    let engine = block_on(database.storage().open(Clock::system(), url.parse().unwrap())).unwrap();
    let set_up = |link: &Secret, email: &str| {
        block_on(access::set_up(engine.clone(), link.clone(), email.parse().unwrap(), Secret::new(PASSWORD)))
            .is_ok()
    };

    assert!(!set_up(&Secret::new("a guess"), "admin@example.com"));
    assert!(set_up(&link, "admin@example.com"));
    assert!(!set_up(&link, "second@example.com"));
    assert_eq!(block_on(access::setup_link(&engine)), Ok(None));
}

#[test]
fn mistakes_are_named() {
    let database = Database::create();
    assert_fails(&mut add_user(&database, "admin@example.com", "short"), "8 to 256 characters");
    assert_fails(&mut add_user(&database, "admin", PASSWORD), "email address");
    assert_fails(command(&database).args(["token", "create", "nobody@example.com"]), "no user");
    assert_fails(command(&database).args(["--database-url", "mysql://127.0.0.1/gate"]), "postgres://");
    for (url, mistake) in [
        ("example.com/gate", "must start with http://"),
        ("https://example.com/gate?a=1", "query"),
        ("https://example.com/my gate", "letters, digits"),
        ("https://example.com/admin", "own addresses"),
    ] {
        assert_fails(command(&database).args(["serve", "--public-url", url]), mistake);
    }
    assert_fails(command(&database).env("SLUICEGATE_MASTER_KEY", "short"), "master key");
}

#[test]
fn a_second_server_on_one_sqlite_directory_is_refused() {
    let database = Database::create();
    let storage = sluicegate::app::Storage { database_url: None, ..database.storage() };
    let config = sluicegate::app::Config {
        storage,
        listen: "127.0.0.1:0".into(),
        public_url: None,
        clock: Clock::system(),
    };
    actix_web::rt::System::new().block_on(async {
        let first = sluicegate::app::App::start(config).await.unwrap();
        assert_fails(command(&database).env_remove("SLUICEGATE_DATABASE_URL"), "another server");
        first.stop().await;
    });
}

#[test]
fn a_stray_secret_is_named_at_the_start_and_a_key_that_fails_most_endpoints_is_refused() {
    let mut server = Process::start();
    let [sound, stray, other] = [(); 3].map(|()| server.event_endpoint(json!({})));
    // A secret opens only for the endpoint it was sealed for.
    let database = server.database.clone();
    let spoil = |endpoint: &Endpoint| {
        let secret = format!("SELECT secret FROM endpoints WHERE id = '{}'", sound.id);
        database.execute(&format!("UPDATE endpoints SET secret = ({secret}) WHERE id = '{}'", endpoint.id));
    };

    spoil(&stray);
    server.crash_and_restart();
    let warning = format!("{} is sealed with another master key", stray.id);
    assert!(server.log().contains(&warning));
    sound.autoswe(r#"{"type":"tick"}"#).to(&server).send().is(202);

    server.kill();
    spoil(&other);
    assert_fails(&mut command(&database), "another master key");
}

#[test]
fn a_start_that_has_nothing_to_seed_makes_no_server_reload_its_configuration() {
    let app = TestApp::start();
    let stamp = || block_on(app.engine.app_state.store.catalog(Duration::ZERO)).unwrap().stamp;
    let before = stamp();

    block_on(seed::seed(&app.engine.app_state)).unwrap();

    assert_eq!(stamp(), before);
}

#[test]
fn the_wrong_master_key_stops_the_server_and_harms_nothing() {
    let mut server = Process::start();
    let repository = server.repository();
    server.kill();
    let key = std::fs::metadata(server.database.directory().join("master.key")).unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);

    assert_fails(
        command(&server.database).env("SLUICEGATE_MASTER_KEY", "x".repeat(64)),
        "another master key",
    );

    server.crash_and_restart();
    repository.github("ping", "{}").to(&server).send().is(202);
}

#[test]
fn send_signs_for_every_scheme_and_preset() {
    let server = Process::start();
    let schemes = SchemeName::ALL.iter().map(|scheme| ("scheme", scheme.as_str()));
    for (member, name) in schemes.chain(Preset::ALL.iter().map(|preset| ("preset", preset.as_str()))) {
        let endpoint = server.event_endpoint(json!({ member: name }));
        if endpoint.view["format"] == "changes" {
            let event = endpoint.view["rules"][0]["event"].as_str().unwrap_or("orders.updated");
            server.automation(crate::changes::listener(&server, &endpoint, event, json!({})));
        } else {
            server.on_event(&endpoint, json!({}), json!({}));
        }
        let mut send = command(&server.database);
        send.args(["send", &endpoint.url, "--secret", &endpoint.secret, &format!("--{member}"), name]);
        // Discord and Twilio get answers of their own, which name no outcome.
        let (before, printed) =
            (server.runs().len(), stdout(send.args(["--sample", "event"]).output().unwrap()));
        assert_eq!(server.runs().len(), before + 1, "{name}: {printed}");
    }
    let url = server.repository().url;
    assert_fails(
        command(&server.database).args(["send", &url, "--secret", "wrong", "--event", "ping", "-d", "{}"]),
        "401",
    );
}

#[test]
fn the_demo_fills_itself_and_its_send_line_works_as_printed() {
    let database = Database::create();
    let mut demo = Running::spawn(command(&database).arg("demo").env("TMPDIR", database.directory()));
    let (token, line) = (demo.printed_after("API token: "), demo.printed_after(" send http"));
    let line = format!("send http{line}");
    let url = line[5..].split_once("/api/").unwrap().0;

    let decisions = Request::new("GET", format!("{url}/api/v1/decisions?limit=500"));
    let decisions = decisions.header("authorization", format!("Bearer {token}")).send().is(200);
    for outcome in ["STARTED", "SUPPRESSED_SAME_SUBJECT", "SUPPRESSED_COOLDOWN", "HELD", "SUPERSEDED"] {
        assert!(
            decisions["items"].as_array().unwrap().iter().any(|row| row["outcome"] == outcome),
            "{outcome}"
        );
    }
    let sources = column(&decisions["items"], "source").to_string();
    assert!(sources.contains("schedule.fire") && sources.contains("mail.received"));
    for outcome in ["STARTED", "SUPPRESSED_COOLDOWN"] {
        let said = stdout(command(&database).args(line.split(' ')).output().unwrap());
        assert!(said.contains(outcome), "{said}");
    }
}
