//! The agent's test, with small scripts in place of the real programs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sluicegate::domain::integration::Provider;
use tempfile::TempDir;

use super::*;
use crate::support::model_api::{FakeModel, Line};

const EDIT: &str = "echo 'Hello, world.' >greeting.txt";

fn write_program(path: PathBuf, text: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn link(target: impl AsRef<Path>, path: PathBuf) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, &path).unwrap();
    path
}

#[track_caller]
fn assert_fails(app: &TestApp, parts: &[&str]) {
    let run = tested(app);
    assert_eq!(run["status"], "FAILED", "{run}");
    parts.iter().for_each(|part| assert_mentions(&run["error"], part));
}

#[test]
fn an_installation_that_cannot_work_is_named_with_its_fix() {
    let (app, home) = (TestApp::start(), TempDir::new().unwrap());
    let at = |path: &str| home.path().join(path);
    fs::write(at("plain"), "").unwrap();
    write_program(at("venv/pyvenv.cfg"), "");
    link(at("removed/bin/python3"), at("venv/bin/python"));

    for (kind, path, said) in [
        ("claude", at("missing"), "`command -v claude`"),
        ("claude", link(at("missing"), at("dangling")), "was not found"),
        ("claude", at("plain"), "Make it executable"),
        (
            "codex",
            write_program(at("codex"), "#!/usr/bin/env no-such-node\n"),
            "the interpreter no-such-node",
        ),
        ("claude", at("codex"), "is the program of another agent"),
        ("aider", write_program(at("venv/bin/aider"), ""), "removed/bin/python3, which was not found"),
        ("aider", write_program(at("shims/aider"), "#!/bin/sh\n"), "version manager's shim"),
        ("aider", write_program(at("aider"), "#!/bin/sh\n"), "is not a Python program"),
    ] {
        let provider = if kind == "codex" { "openai" } else { "anthropic" };
        set_up(&app, json!({ "kind": kind, "path": path, "modelProvider": provider }));
        assert_fails(&app, &[said]);
    }
    assert_eq!(column(&json!(app.runs()), "costUsd"), Value::Array(vec![Value::Null; 8]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_runs_from_a_home_directory_of_which_it_sees_only_its_own_files() {
    let (app, home) = (TestApp::start(), TempDir::new().unwrap());
    let at = |path: &str| home.path().join(path);
    fs::write(at("private"), "").unwrap();
    let body = format!("test ! -e {} && {EDIT}", at("private").display());
    let script = format!("#!/bin/sh\n{body}");

    // As npm installs under a Node.js of the user's own, with a package that the agent depends on.
    let helper = write_program(at("node/lib/node_modules/helper/run"), &script);
    write_program(at("node/bin/own-node"), "#!/bin/sh\nexec /bin/sh \"$@\"");
    write_program(
        at("node/lib/node_modules/agent/cli"),
        &format!("#!/usr/bin/env own-node\n{}", helper.display()),
    );
    let by_npm = link("../lib/node_modules/agent/cli", at("node/bin/claude"));
    // As a native installer does, and as someone who downloads one file into their home.
    let native = link(write_program(at(".local/share/claude/versions/1"), &script), at(".local/bin/claude"));
    let lone = write_program(at("claude"), &script);
    // As uv and pipx do: a link into an environment, whose Python is reached through a linked directory.
    write_program(at("pythons/3.12.1/bin/python3"), &script);
    link(at("pythons/3.12.1"), at("pythons/3.12"));
    link(at("pythons/3.12/bin/python3"), at("tools/aider/bin/python"));
    write_program(at("tools/aider/pyvenv.cfg"), "");
    let by_uv = link(write_program(at("tools/aider/bin/aider"), ""), at(".local/bin/aider"));

    for (kind, path) in
        [("claude", by_npm), ("claude", at("node")), ("claude", native), ("claude", lone), ("aider", by_uv)]
    {
        set_up(&app, json!({ "kind": kind, "path": path, "modelProvider": "anthropic" }));
        let run = tested(&app);
        assert_eq!(run["status"], "SUCCESS", "{}: {run}", path.display());
    }
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_test_is_paid_for_and_names_what_is_wrong_with_the_model() {
    let (app, model, home) =
        (TestApp::start(), FakeModel::start(Provider::Anthropic), TempDir::new().unwrap());
    let script = format!(
        r#"#!/bin/sh
        curl -sSf -o /tmp/answer "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
            -H 'anthropic-version: 2023-06-01' -H 'content-type: application/json' \
            -d '{{"model": "'$3'", "max_tokens": 900000, "messages": [{{"role": "user", "content": "Hi."}}]}}' || exit 1
        if grep -q Done /tmp/answer; then {EDIT}; fi"#
    );
    let working = json!({
        "path": write_program(home.path().join("claude"), &script),
        "baseUrl": format!("{}/v1/messages", model.url), "model": FakeModel::MODEL,
        "key": format!("export ANTHROPIC_API_KEY=\"{}\"", FakeModel::KEY),
    });

    for (wrong, said) in [
        (json!({ "key": "sk-wrong-key" }), ["refused the key", "Enter a current one"]),
        (json!({ "model": "retired" }), ["retired", "model"]),
        (json!({ "maxCostUsd": 0.0001 }), ["budget", "maxCostUsd"]),
    ] {
        set_up(&app, with(working.clone(), wrong));
        assert_fails(&app, &said);
    }
    set_up(&app, working);
    model.script([Line::Say("I would rather not.")]);
    assert_fails(&app, &["made no edit to greeting.txt"]);

    assert_eq!(tested(&app)["status"], "SUCCESS");
    // A dollar buys fewer than this many tokens, and the limit of five would buy more.
    assert!(model.requests().iter().all(|request| request["max_tokens"].as_u64().unwrap() < 70_000));
    let prices = app.admin().get("/api/v1/settings/ai.prices").is(200)["value"].clone();
    let spent = app.admin().get("/api/v1/spend").is(200)["automations"][0]["spentUsd"].as_f64().unwrap();
    assert!(spent > 0.0 && (spent - model.billed(&prices)).abs() < 1e-5, "{spent}");

    app.set("ai.prices", json!({}));
    assert_mentions(&app.admin().post("/api/v1/agent/test", json!({})).is(409)["detail"], "has no price");
}
