//! What an imported hook's command is given, and what its caller is answered.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{MISMATCH, SECRET, at, is};
use crate::files::{Shell, assert_says};
use crate::leaks::stored;
use crate::support::*;

const FAILED: &str =
    "Error occurred while executing the hook's command. Please check your logs for more details.";

/// A hook that runs a line of shell, and answers with what that prints.
fn scripted(id: &str, script: &str, arguments: &[Value], members: Value) -> Value {
    let fixed = ["-c", script, "sh"].map(|text| at("string", text));
    let hook = json!({
        "id": id,
        "execute-command": "/bin/sh",
        "pass-arguments-to-command": ([&fixed[..], arguments].concat()),
        "include-command-output-in-response": true,
    });
    with(hook, members)
}

fn import(app: &TestApp, hooks: &[Value]) -> String {
    let shell = Shell::new(&app.database);
    shell.write("hooks.json", format!("{:#}", json!(hooks)));
    shell.ok("import-hooks hooks.json --team others")
}

fn post(app: &TestApp, path: &str, body: impl AsRef<[u8]>) -> Request {
    Request::new("POST", format!("{}/hooks/{path}", app.url))
        .header("content-type", "application/json")
        .body(body)
}

fn answer(request: &Request) -> (u16, String) {
    let reply = request.send();
    (reply.status, reply.text)
}

#[test]
fn names_are_found_and_values_spelled_as_in_webhook() {
    let app = TestApp::start();
    let name = "properties.scan.build.number";
    let arguments = [name, "size", "none", "tags", "gone"].map(|name| at("payload", name));
    let members = json!({
        "pass-environment-to-command": [at("payload", "gone"), at("payload", "blank")],
        "trigger-rule": { "and": [
            is("payload", name, "77"),
            is("payload", "auth.deploy.secret", SECRET),
            { "not": { "match": { "type": "regex", "regex": r"^\d+$", "parameter": at("payload", "size") } } },
        ] },
    });
    import(
        &app,
        &[scripted(
            "scan",
            r#"printf '<%s>' "$@" "${HOOK_gone-unset}" "${HOOK_blank-unset}""#,
            &arguments,
            members,
        )],
    );
    let body = |number: &str, size: &str| {
        let rest = format!(r#""size":{size},"none":null,"tags":{{"b":"<","a":1.50}},"blank":"""#);
        format!(
            r#"{{"properties":{{"scan.build.number":{number}}},"auth":{{"deploy.secret":"{SECRET}"}},{rest}}}"#
        )
    };

    let printed = r#"<77><1E5><<nil>><{"a":1.50,"b":"\u003c"}><><unset><>"#;
    assert_eq!(answer(&post(&app, "scan", body(r#""77""#, "1E5"))), (200, printed.to_owned()));
    for (number, size) in [("77", "15"), ("77.0", "1E5"), (r#"" 77""#, "1E5")] {
        assert_eq!(answer(&post(&app, "scan", body(number, size))), (200, MISMATCH.to_owned()));
    }
    let trace = app.last_delivery().to_string();
    assert_says(&trace, &["body.properties.scan.build.number", "strictly equals"]);
    let under_null = json!({ "properties": null, "auth": { "deploy": { "secret": SECRET } } });
    assert_says(
        &post(&app, "scan", under_null.to_string()).send().refuses(400, "INVALID_EVENT").to_string(),
        &[name],
    );
    assert!(!stored(&app.database).contains(SECRET));
}

#[test]
fn the_answer_has_the_output_of_both_streams_and_a_failure_is_a_500() {
    let app = TestApp::start();
    let script = r#"printf '{"a":\r\n'; echo 1 >&2; printf '} '; exit $1"#;
    let status = [at("url", "status")];
    let as_json = json!({
        "success-http-response-code": 201,
        "response-headers": [{ "name": "Content-Type", "value": "application/json" }],
    });
    import(
        &app,
        &[
            scripted("quiet", script, &status, as_json),
            scripted("open", script, &status, json!({ "include-command-output-in-response-on-error": true })),
            scripted("long", r#"head -c 1048580 /dev/zero | tr '\0' x"#, &[], json!({})),
        ],
    );
    let printed = "{\"a\":\r\n1\n} ";

    let reply = post(&app, "quiet?status=0", "").send();
    assert_eq!(
        (reply.status, reply.text.as_str(), reply.header("content-type")),
        (201, printed, Some("application/json"))
    );
    assert_eq!(answer(&post(&app, "quiet?status=3", "")), (500, FAILED.to_owned()));
    assert_eq!(answer(&post(&app, "open?status=3", "")), (500, printed.to_owned()));
    assert_eq!(app.settle().iter().filter(|run| run["status"] == "FAILED").count(), 2);
    let long = post(&app, "long", "").send().text;
    assert!(
        long == format!("[The first 4 bytes of the output are left out.]\n{}", "x".repeat(1 << 20)),
        "{long:.80}"
    );

    // A caller that cannot have the output is not told that the command succeeded.
    app.admin().post("/api/v1/pause", json!({}));
    let held = post(&app, "quiet?status=0", "").send();
    assert_eq!(held.status, 202);
    assert_says(&held.text, &["has not given a result"]);
}

#[test]
fn files_the_raw_body_and_a_token_reach_the_command_byte_for_byte_and_nobody_else() {
    let app = TestApp::start();
    let directory = tempfile::tempdir().unwrap();
    let script = r#"printf %s "$1" > token; printf %s "$2" > raw; cp "$HOOK_BLOB" blob; cp "$BODY" body; echo "$1 $BODY""#;
    let members = json!({
        "command-working-directory": directory.path(),
        "pass-file-to-command": [
            with(at("payload", "blob"), json!({ "base64decode": true })),
            { "source": "raw-request-body", "envname": "BODY" },
        ],
        "trigger-rule": is("header", "X-Gitlab-Token", SECRET),
    });
    let arguments = [at("header", "x-gitlab-token"), json!({ "source": "raw-request-body" })];
    let said = import(&app, &[scripted("upload", script, &arguments, members)]);
    assert_says(&said, &["hooks.json:2: upload: its files are written in the run's own directory"]);
    let long = "x".repeat(40_000);
    let body = [br#"{"blob": "AP8K", "password": "hidden-1", "long": ""#, long.as_bytes(), b"\xe9\"}\r\n\n"]
        .concat();
    let call = |body: &[u8]| answer(&post(&app, "upload", body).header("x-gitlab-token", SECRET));

    let (status, printed) = call(&body);

    let (token, file) = printed.trim_end().split_once(' ').unwrap();
    assert_eq!((status, token), (200, "[secret]"));
    assert!(file.starts_with('/') && !fs::exists(file).unwrap(), "{file}");
    let given = ["token", "raw", "blob", "body"].map(|name| fs::read(directory.path().join(name)).unwrap());
    assert!(given == [SECRET.as_bytes(), &body[..], &b"\0\xff\n"[..], &body[..]]);
    let everything = stored(&app.database);
    assert!(!everything.contains(SECRET) && !everything.contains("hidden-1"));

    // Linux passes neither of these as an argument, so the run fails, as the command does in webhook.
    for (body, cause) in [(b"a\0b".to_vec(), "NUL"), (vec![b'x'; 200_000], "is over 120 KB")] {
        assert_eq!(call(&body), (500, FAILED.to_owned()));
        assert_says(&app.finished(&id(&app.settle()[0])).to_string(), &[cause]);
    }
}

#[test]
fn a_body_under_the_wrong_type_reaches_the_command_as_in_webhook_and_shows_no_credential() {
    const FORM: &str = "application/x-www-form-urlencoded";
    let app = TestApp::start();
    let directory = tempfile::tempdir().unwrap();
    let members = json!({ "command-working-directory": directory.path() });
    let whole = ["raw-request-body", "entire-payload"].map(|source| json!({ "source": source }));
    import(
        &app,
        &[
            scripted("whole", r#"printf '%s %s' "$@" | tee given"#, &whole, members),
            scripted("field", r#"printf '<%s>' "$1""#, &[at("payload", "password")], json!({})),
        ],
    );
    let call = |hook: &str, content_type: &str, body: &str| {
        let request = Request::new("POST", format!("{}/hooks/{hook}", app.url));
        answer(&request.header("content-type", content_type).body(body))
    };
    let (as_json, as_xml) = (r#"{"password":"hidden-1"}"#, "<password>hidden-1</password>");

    for (content_type, body, fields) in [
        (FORM, as_json, r#"{"{\"password\":\"hidden-1\"}":""}"#),
        (FORM, as_xml, r#"{"\u003cpassword\u003ehidden-1\u003c/password\u003e":""}"#),
        ("text/plain", as_json, "null"),
    ] {
        let given = format!("{body} {fields}");
        assert_eq!(call("whole", content_type, body), (200, given.replace("hidden-1", "[secret]")));
        assert_eq!(fs::read_to_string(directory.path().join("given")).unwrap(), given);
        assert_eq!(call("field", content_type, body), (200, "<>".to_owned()));
    }
    app.settle();
    assert!(!stored(&app.database).contains("hidden-1"));
}

#[test]
fn relative_paths_start_at_the_stated_directory_and_each_difference_has_its_line() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let root = shell.directory.path().canonicalize().unwrap();
    for place in ["etc", "srv"] {
        shell.write(&format!("{place}/site/deploy.sh"), "#!/bin/sh\necho \"$PWD $*\"");
        fs::set_permissions(root.join(place).join("site/deploy.sh"), fs::Permissions::from_mode(0o755))
            .unwrap();
    }
    shell.write(
        "etc/hooks.yaml",
        "- {id: program, execute-command: ./site/deploy.sh, include-command-output-in-response: true}
- id: directory
  execute-command: deploy.sh
  command-working-directory: site
  include-command-output-in-response: true
  pass-arguments-to-command:
    - {source: string, name: '{{.ID}}'}
    - {source: env, name: USER}
    - {source: string, name: yes}
",
    );

    for (option, place) in [("", "etc"), (" --directory srv", "srv")] {
        let base = root.join(place).display().to_string();
        assert_says(
            &shell.ok(&format!("import-hooks etc/hooks.yaml --team others{option}")),
            &[
                &format!(
                    "hooks.yaml:1: program: its paths are relative, so it runs {base}/site/deploy.sh in {base}"
                ),
                "hooks.yaml:2: directory: the braces in its pass-arguments-to-command are taken as text",
                "hooks.yaml:2: directory: webhook knows no source `env`",
                "hooks.yaml:9: webhook may respell this name",
            ],
        );
        assert_eq!(post(&app, "program", "").send().text, format!("{base} \n"));
        assert_eq!(post(&app, "directory", "").send().text, format!("{base}/site {{{{.ID}}}}  yes\n"));
    }
}

#[test]
fn any_method_runs_an_open_hook_and_a_bare_check_of_a_signed_one_starts_nothing() {
    let app = TestApp::start();
    let parts = [at("request", "method"), at("request", "remote-addr")];
    let signed = json!({ "trigger-rule": is("url", "token", SECRET) });
    import(
        &app,
        &[scripted("open", r#"printf %s "$*""#, &parts, json!({})), scripted("signed", ":", &[], signed)],
    );
    let call = |method: &str, path: &str| answer(&Request::new(method, format!("{}/hooks/{path}", app.url)));

    assert_eq!((call("GET", "signed"), call("HEAD", "signed").0), ((200, MISMATCH.to_owned()), 200));
    assert_eq!(
        [call("GET", "signed?token=").0, call("POST", "signed").0, call("POST", "open/").0],
        [401, 401, 404]
    );
    assert_eq!(app.runs().len(), 0);
    assert!(call("PURGE", "open").1.starts_with("PURGE 127.0.0.1:"));
    assert_eq!((call("HEAD", "open").0, app.settle().len()), (200, 2));
}

/// The entries that an import made before hooks had a `reading`.
const STORED_EARLIER: &str = r#"
settings: [{key: workflow.inboundEventsEnabled, team: others, value: true}]
commands:
  - name: hook-old
    teams: [others]
    argv: [/bin/sh, -c, "exec 'printf' '<%s>' \"$HOOK_ARGUMENT_1\" \"${WHO-unset}\" >>RECORD"]
    env: {HOOK_ARGUMENT_1: "{{inputs.value2}}", WHO: "{{inputs.value1}}"}
    unsandboxed: true
templates: [{name: Hook old, team: others, steps: [{id: command, kind: command, command: hook-old}]}]
endpoints: [{name: Hook old, team: others, hook: {id: old, proofs: []}}]
automations:
  - name: Hook old
    team: others
    source: inbound.event
    filters: {endpoint: Hook old, fields: {value1: /headers/x-who, value2: /body/token}}
    condition: {path: payload.body.n, op: is, value: "1"}
    template: Hook old
    cooldownMinutes: 0
    oneAtATime: false
"#;

#[test]
fn a_hook_that_was_imported_earlier_works_as_stored_until_it_is_imported_again() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let record = shell.directory.path().join("record");
    shell.write("old.yaml", STORED_EARLIER.replace("RECORD", &record.display().to_string()));
    shell.ok("apply old.yaml");
    let call = |method: &str| Request::new(method, format!("{}/hooks/old", app.url));
    let unlabelled = call("POST").body(r#"{"n": 1.0, "token": "hidden-1"}"#);

    assert_eq!((unlabelled.send().status, call("HEAD").send().status), (200, 405));
    let run = app.only_run();
    assert_eq!(fs::read_to_string(&record).unwrap(), "<hidden-1><>");
    assert!(!stored(&app.database).contains("hidden-1"));

    // Its forms stay flat, so that its rule and its command still get texts.
    for form in
        ["n=0&n=1&token=hidden-2&token=hidden+3 4", r#"payload={"n":1,"token":"hidden-5"}&key=hidden-6"#]
    {
        call("POST").header("content-type", "application/x-www-form-urlencoded").body(form).send();
        app.settle();
    }
    assert_eq!(fs::read_to_string(&record).unwrap(), "<hidden-1><><hidden 3 4><><hidden-5><>");
    assert!(!stored(&app.database).contains("hidden-"));

    // The logged call lacks the values that the new command needs, so running it again fails and says so.
    import(
        &app,
        &[scripted("old", ":", &[at("payload", "a"), at("payload", "b"), at("payload", "c")], json!({}))],
    );
    let again = app.admin().post(&format!("/api/v1/runs/{}/run-again", id(&run)), json!({}));
    assert!(again.status < 300, "{}", again.text);
    assert_says(
        &app.finished(&id(&app.settle()[0])).to_string(),
        &["arrived before the hook was imported with it"],
    );
}
