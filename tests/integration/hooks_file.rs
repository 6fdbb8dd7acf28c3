//! Taking over from adnanh/webhook. One table of calls says what happens here, and is checked against webhook itself.

mod differential;
mod exact;
mod generating;

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use aws_lc_rs::hmac;

use crate::files::{Shell, assert_says};
use crate::pages::tab::Tab;
use crate::support::*;

const SECRET: &str = "a shared secret";
const MISMATCH: &str = "Hook rules were not satisfied.";

/// Appends its directory, two variables and its arguments as one line.
const SCRIPT: &str = r#"#!/bin/sh
line="${PWD##*/}|$WHO|$HOOK_page|$(printf '<%s>' "$@")"
printf '%s\n' "$line" >> "${0%/*}/calls"
"#;

fn at(source: &str, name: &str) -> Value {
    json!({ "source": source, "name": name })
}

fn is(source: &str, name: &str, value: &str) -> Value {
    json!({ "match": { "type": "value", "value": value, "parameter": at(source, name) } })
}

fn signed(digest: &str, header: &str) -> Value {
    json!({ "match": { "type": format!("payload-hmac-{digest}"), "secret": SECRET, "parameter": at("header", header) } })
}

fn hooks(directory: &Path) -> Value {
    let hook = |id: &str, members: Value| {
        let script = json!({ "execute-command": "record.sh", "command-working-directory": directory });
        with(with(json!({ "id": id, "response-message": "Taken." }), script), members)
    };
    let ruled = |id: &str, rule: Value| hook(id, json!({ "trigger-rule": rule }));
    let (a, b) = (is("payload", "a", "1"), is("payload", "b", "true"));
    let addresses = |ranges: &str| json!({ "match": { "type": "ip-whitelist", "ip-range": ranges } });
    json!([
        hook(
            "deploy",
            json!({
                "pass-arguments-to-command": [at("string", "it's"), at("payload", "commits.0.message"), at("payload", "gone")],
                "pass-environment-to-command": [with(at("header", "x-who"), json!({ "envname": "WHO" })), at("url", "page")],
                "success-http-response-code": 202,
                "trigger-rule-mismatch-http-response-code": 412,
                "response-headers": [{ "name": "Access-Control-Allow-Origin", "value": "*" }],
                "trigger-rule": { "and": [
                    { "or": [signed("sha256", "X-Hub-Signature-256"), signed("sha1", "X-Hub-Signature")] },
                    is("header", "X-GitHub-Event", "push"),
                    { "match": { "type": "regex", "regex": "heads/(main|release)", "parameter": at("payload", "ref") } },
                ] },
            })
        ),
        ruled("sha512", signed("sha512", "X-Signature")),
        ruled("gitlab", is("header", "X-Gitlab-Token", SECRET)),
        ruled("in-body", is("payload", "auth.secret", SECRET)),
        hook("Team/Ping", json!({ "http-methods": ["Get"], "trigger-rule": is("url", "token", SECRET) })),
        hook(
            "form",
            json!({
                "parse-parameters-as-json": [at("payload", "payload")],
                "pass-arguments-to-command": [at("payload", "payload.n"), at("request", "method")],
            })
        ),
        hook("list", json!({ "pass-arguments-to-command": [at("payload", "root.1.n")] })),
        ruled("here", addresses("192.0.2.1 127.0.0.0/8")),
        ruled("elsewhere", addresses("192.0.2.0/24")),
        ruled("not", json!({ "not": a })),
        ruled("and-not", json!({ "and": [{ "not": a }, b] })),
        ruled("or-not", json!({ "or": [{ "not": a }, b] })),
        ruled("neither", json!({ "not": { "or": [a, b] } })),
        ruled("not-both", json!({ "not": { "and": [a, b] } })),
        ruled("and-not-both", json!({ "and": [{ "not": { "and": [a, b] } }] })),
    ])
}

enum Expected {
    /// The answer's status, and the line that the script writes.
    Runs(u16, &'static str),
    Mismatch(u16),
    /// With this status here. webhook has its own, and runs nothing either.
    Refused(u16),
}

fn calls(origin: &str) -> Vec<(Request, Expected)> {
    use Expected::{Mismatch, Refused, Runs};
    const PLAIN: Expected = Runs(200, "scripts|||<>");
    let post = |path: &str, body: &str| {
        Request::new("POST", format!("{origin}/hooks/{path}"))
            .header("content-type", "application/json")
            .body(body)
    };
    let mac = |algorithm, body: &str| {
        hex::encode(hmac::sign(&hmac::Key::new(algorithm, SECRET.as_bytes()), body.as_bytes()))
    };
    let main = r#"{"ref":"refs/heads/main","commits":[{"message":"$(touch x); \"a b\" {{now}}"}]}"#;
    let (topic, sha256) =
        (main.replace("main", "topic"), |body: &str| format!("sha256={}", mac(hmac::HMAC_SHA256, body)));
    let push = |body: &str| {
        post("deploy?page=2&page=3", body).header("x-github-event", "push").header("x-who", "ann")
    };
    let deployed = || Runs(202, r#"scripts|ann|2|<it's><$(touch x); "a b" {{now}}><>"#);
    let get = |path: &str| Request::new("GET", format!("{origin}/hooks/{path}"));
    let mut calls = vec![
        (push(main).header("x-hub-signature-256", sha256(main)), deployed()),
        (push(main).header("x-hub-signature-256", format!("sha256=00,{}", sha256(main))), deployed()),
        (
            push(main).header(
                "x-hub-signature",
                format!("sha1={}", mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, main)),
            ),
            deployed(),
        ),
        (push(&topic).header("x-hub-signature-256", sha256(&topic)), Mismatch(412)),
        (
            push(main).header("x-hub-signature-256", sha256(main)).header("x-github-event", "ping"),
            Mismatch(412),
        ),
        (push(main).header("x-hub-signature-256", sha256(&topic)), Refused(401)),
        (push(main), Refused(401)),
        (post("sha512", "{}").header("x-signature", mac(hmac::HMAC_SHA512, "{}")), PLAIN),
        (post("sha512", "{}").header("x-signature", mac(hmac::HMAC_SHA256, "{}")), Refused(401)),
        (post("gitlab", "{}").header("x-gitlab-token", SECRET), PLAIN),
        (post("gitlab", "{}").header("x-gitlab-token", "a guess"), Refused(401)),
        (post("in-body", &json!({ "auth": { "secret": SECRET } }).to_string()), PLAIN),
        (post("in-body", r#"{"auth":{"secret":""}}"#), Refused(401)),
        (get("Team/Ping?token=a+shared%20secret"), PLAIN),
        (get("Team/Ping?token=wrong"), Refused(401)),
        (get("team/ping?token=a+shared+secret"), Refused(404)),
        (post("Team/Ping?token=a+shared+secret", "{}"), Refused(405)),
        (
            post("form", &fixtures::payload_form(r#"{"n":12345678901234567890}"#)).form_encoded(),
            Runs(200, "scripts|||<12345678901234567890><POST>"),
        ),
        (post("list", r#"[{"n":1},{"n":[2]}]"#), Runs(200, "scripts|||<[2]>")),
        (post("here", ""), PLAIN),
        (post("elsewhere", ""), Refused(403)),
    ];
    let bodies = [
        r#"{"a":1,"b":true}"#,
        r#"{"a":1,"b":false}"#,
        r#"{"a":2,"b":true}"#,
        r#"{"a":1}"#,
        r#"{"b":true}"#,
        "{}",
    ];
    for (id, fires) in [
        ("not", "..x.xx"),
        ("and-not", "..x..."),
        ("or-not", "x.x.xx"),
        ("neither", ".....x"),
        ("not-both", ".xxxxx"),
        ("and-not-both", ".xx..."),
    ] {
        let call =
            |(body, mark): (&&str, char)| (post(id, body), if mark == 'x' { PLAIN } else { Mismatch(200) });
        calls.extend(bodies.iter().zip(fires.chars()).map(call));
    }
    calls
}

/// Writes the script and the hooks file, and returns the script's directory.
fn lay_out(root: &Path) -> std::path::PathBuf {
    let scripts = root.join("scripts");
    fs::create_dir(&scripts).unwrap();
    fs::write(scripts.join("record.sh"), SCRIPT).unwrap();
    fs::set_permissions(scripts.join("record.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(root.join("hooks.json"), format!("{:#}", hooks(&scripts))).unwrap();
    scripts
}

fn make_calls(origin: &str, scripts: &Path, is_ours: bool) {
    let written = || {
        fs::read_to_string(scripts.join("calls"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let mut lines = Vec::new();
    for (request, expected) in calls(origin) {
        let reply = request.send();
        let answer = (reply.status, reply.text.as_str());
        match expected {
            Expected::Runs(status, line) => {
                assert_eq!(answer, (status, "Taken."), "{request:?}");
                assert_eq!(reply.header("access-control-allow-origin").is_some(), status == 202);
                lines.push(line);
            }
            Expected::Mismatch(status) => assert_eq!(answer, (status, MISMATCH), "{request:?}"),
            Expected::Refused(status) => {
                assert!(answer.1 != "Taken." && (answer.0 == status || !is_ours), "{request:?}: {answer:?}")
            }
        }
    }
    let mut found =
        eventually("every command to run", || Some(written()).filter(|found| found.len() >= lines.len()));
    found.sort();
    lines.sort_unstable();
    assert_eq!(found, lines);
}

#[test]
fn imported_hooks_answer_at_their_urls_and_run_their_commands() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let scripts = lay_out(shell.directory.path());
    assert_says(
        &shell.ok("import-hooks hooks.json --team others --plan"),
        &["+ endpoint Hook deploy (Others)"],
    );
    assert_eq!(app.admin().items("/api/v1/endpoints").len(), 0);
    assert_says(
        &shell.ok("import-hooks hooks.json --team others"),
        &["URL: /hooks/Team/Ping", "That is 15 hooks", "form: it has no secret"],
    );

    make_calls(&app.url, &scripts, true);

    assert_says(&shell.ok("import-hooks hooks.json --team others"), &["Nothing changed."]);
    let kept = app
        .admin()
        .items("/api/v1/deliveries?limit=500")
        .into_iter()
        .map(|delivery| app.admin().get(&format!("/api/v1/deliveries/{}", id(&delivery))).text);
    let kept = format!("{:?} {:?} {:?}", Vec::from_iter(kept), app.settle(), shell.export());
    assert!(
        kept.contains("[redacted]") && !kept.contains("shared secret") && !kept.contains("shared+secret")
    );
    assert_eq!(shell.ok("apply exported --prune"), "Nothing changed.\n");
}

#[test]
#[ignore = "needs adnanh/webhook"]
fn webhook_itself_does_the_same() {
    let root = tempfile::tempdir().unwrap();
    let scripts = lay_out(root.path());
    let address = free_address();
    let mut webhook = Command::new("webhook");
    webhook.args(["-hooks", "hooks.json", "-ip", "127.0.0.1", "-port", &address.port().to_string()]);
    let _running = Running::spawn(webhook.current_dir(&root));
    eventually("webhook to listen", || TcpStream::connect(address).ok());

    make_calls(&format!("http://{address}"), &scripts, false);
}

const YAML: &str = r#"- id: kept
  execute-command: /bin/true
  include-command-output-in-response: yes
  keep-file-environment: true
  Trigger-Rule:
    match: {type: value, value: '{{ getenv "TOKEN" | js }}', parameter: {source: url, name: token}}
- id: short
  execute-command: /bin/true
  trigger-rule: {match: {type: value, value: 42, parameter: {source: url, name: token}}}
- id: optional
  execute-command: /bin/true
  trigger-rule:
    or:
      - match: {type: payload-hmac-sha1, secret: long enough, parameter: {source: header, name: X-Hub-Signature}}
      - match: {type: value, value: a, parameter: {source: payload, name: a}}
- {id: scalr, execute-command: /bin/true, trigger-rule: {match: {type: scalr-signature, secret: long enough}}}
- {id: nested, execute-command: /bin/true, parse-parameters-as-json: [{source: payload, name: a.b}]}
- {id: template, execute-command: /bin/true, response-message: '{{ cat "motd" }}'}
- {id: unset, execute-command: '{{ getenv "UNSET" }}'}
"#;

#[test]
fn what_cannot_be_carried_over_is_listed_and_gets_no_url() {
    let app = TestApp::start();
    let mut shell = Shell::new(&app.database);
    shell.variables.insert("TOKEN".to_owned(), "it's-a-token".to_owned());
    shell.write("hooks.yaml", format!("\u{feff}{}", YAML.replace('\n', "\r\n")));
    assert_says(&shell.fails("import-hooks hooks.yaml"), &["give --team"]);

    assert_says(
        &shell.fails("import-hooks hooks.yaml --team Others"),
        &[
            "what it leaves running in the background is stopped",
            "hooks.yaml:1: kept: keep-file-environment is not carried over",
            "hooks.yaml:7: short: its secret must be 8 to 512 characters",
            "hooks.yaml:10: optional: a secret or an address is only one way",
            "hooks.yaml:16: scalr: a match of type `scalr-signature`",
            "hooks.yaml:17: nested: it parses a.b as JSON",
            "hooks.yaml:18: template: it has a template action other than getenv",
            "hooks.yaml:19: unset: it reads the variable UNSET",
            "6 hooks could not be carried over",
        ],
    );
    let call = |path: &str| {
        Request::new("POST", format!("{}/hooks/{path}", app.url))
            .header("x-github-delivery", "one")
            .send()
            .status
    };
    assert_eq!(
        ["kept", "kept?token=it's-a-token", "kept?token=it's-a-token", "optional"].map(call),
        [401, 200, 200, 404]
    );
    assert_eq!(app.only_run()["status"], "SUCCESS");

    let endpoint = app.outsider().items("/api/v1/endpoints").remove(0);
    let page = Tab::of(&app, &app.cast.outsider.email).open(&format!("/endpoints/{}", id(&endpoint)));
    assert_says(
        &page.text(".steps"),
        &["/hooks/kept", "the secret in the query parameter token", "token=$SECRET"],
    );
}

#[test]
fn hooks_with_similar_ids_keep_their_own_commands() {
    let database = Database::create();
    let shell = Shell::new(&database);
    for (id, program) in [("a/b", "/bin/true"), ("a-b", "/bin/false")] {
        shell.write("hooks.json", json!([{ "id": id, "execute-command": program }]).to_string());
        shell.ok("import-hooks hooks.json");
    }
    assert_says(&shell.export()["commands.yaml"], &["/bin/true", "/bin/false"]);
}

#[test]
fn what_getenv_passes_to_a_command_is_a_secret() {
    let app = TestApp::start();
    let mut shell = Shell::new(&app.database);
    shell.variables.insert("KEY".to_owned(), "hunter2-hunter2".to_owned());
    shell.write(
        "hooks.yaml",
        r#"- id: private
  execute-command: /bin/sh
  pass-environment-to-command: [{source: string, envname: PAT, name: '{{ getenv "KEY" }}'}]
  pass-arguments-to-command:
    - {source: string, name: '-c'}
    - {source: string, name: 'test -n "$0" && test "$0" = "$PAT"'}
    - {source: string, name: '{{ getenv "KEY" }}'}
"#,
    );
    let planned = shell.ok("import-hooks hooks.yaml --team Others --plan");
    shell.ok("import-hooks hooks.yaml --team Others");
    assert!(!format!("{planned} {:?}", shell.export()).contains("hunter2"));

    assert_eq!(Request::new("POST", format!("{}/hooks/private", app.url)).send().status, 200);
    assert_eq!(app.only_run()["status"], "SUCCESS");
}

#[test]
fn only_an_admin_gives_an_endpoint_a_hook_and_each_id_is_one_endpoints() {
    let app = TestApp::start();
    let path = format!("/api/v1/teams/{}/event-endpoints", app.cast.team);
    let draft = |name: &str| json!({ "name": name, "hook": { "id": "open", "proofs": [] } });

    app.lead().post(&path, draft("First")).refuses(403, "FORBIDDEN");
    let own = format!("/api/v1/endpoints/{}", id(&app.admin().post(&path, draft("First")).is(201)));
    app.admin().post(&path, draft("Second")).refuses(409, "CONFLICT");
    app.lead().patch(&own, json!({ "hook": { "id": "other", "proofs": [] } })).refuses(403, "FORBIDDEN");
    assert_eq!(app.lead().patch(&own, json!({ "ratePerMinute": 5 })).is(200)["signed"], false);
}
