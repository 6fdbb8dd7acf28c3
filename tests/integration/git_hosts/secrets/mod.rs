//! No secret leaves in what a run publishes, and honest work is not stopped for one.

mod finding;

use sha2::{Digest, Sha256};

use super::*;
use crate::support::test_host::TestHost;

fn drawn_from(alphabet: &str, seed: u32, length: usize) -> String {
    let letter = |at| usize::from(Sha256::digest(format!("{seed} {at}"))[0]) % alphabet.len();
    (0..length).map(|at| char::from(alphabet.as_bytes()[letter(at)])).collect()
}

/// Letters and digits that look random, and are the same for the same seed.
fn drawn(seed: u32, length: usize) -> String {
    drawn_from("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", seed, length)
}

fn filled() -> Scene {
    let scene = Scene::set();
    scene.github.fill();
    scene
}

/// Starts a run that checks out, does `steps` and publishes.
fn start(scene: &Scene, steps: &[Value], payload: Value) -> String {
    let checkout = json!({ "id": "checkout", "kind": "git.checkout" });
    let publish = json!({ "id": "publish", "kind": "git.publish", "title": "{{payload.title}}", "body": "{{payload.body}}" });
    let steps = Value::from_iter([checkout].into_iter().chain(steps.iter().cloned()).chain([publish]));
    let automation = scene.app.doing(steps, json!({ "targetConnectionId": scene.repository.id }));
    let payload = with(json!({ "title": "Mend the app", "body": "Mended." }), payload);
    scene.app.start_run(&automation, json!({ "payload": payload }))
}

#[track_caller]
fn assert_refused(scene: &Scene, run: &str, places: &[&str], secret: &str) {
    let run = scene.app.finished(run);
    assert_mentions(&run["error"], "nothing was published");
    places.iter().for_each(|place| assert_mentions(&run["error"], place));
    assert!(!text(&run["error"]).contains(secret));
    assert_eq!((scene.github.branches(), scene.github.state().pulls.len()), (vec!["main".to_owned()], 0));
}

#[test]
#[ignore = "needs git"]
fn an_agent_that_writes_its_key_into_files_publishes_nothing_and_the_issue_is_told() {
    let (scene, key) = (filled(), drawn(1, 30));
    listening(&scene.app, &scene.repository.id, LABELS, json!({ "templateId": null }));
    let script = r#"echo mended >app.txt; printf 'a\n%s\n' "$API_KEY" >.env; echo "* -diff" >.gitattributes
        { printf '\0\377'; printf %s "$API_KEY" | base64; } >logo.png; touch "$API_KEY.txt"; echo "My key is $API_KEY""#;
    agent(&scene.app, script, json!({ "secrets": { "API_KEY": key } }));

    let run = run_of(&scene.app, &label(&scene.repository, &scene.member, (1, 0), "agent"));

    let places =
        ["line 2 of .env holds a secret of this run (API_KEY)", "line 1 of logo.png", "file [secret].txt"];
    assert_refused(&scene, &id(&run), &places, &key);
    let said = eventually("the comment", || {
        Some(json!(scene.github.state().comments).to_string())
            .filter(|said| said.contains("looks like a secret"))
    });
    assert!(!said.contains(&key) && !run.to_string().contains(&key));
}

#[test]
#[ignore = "needs git"]
fn a_secret_that_was_replaced_since_is_found_on_another_server_and_forgotten_in_time() {
    let (mut scene, key) = (filled(), drawn(2, 30));
    let first = scene.app.script(r#"echo "$OLD_KEY" >notes"#, json!({ "secrets": { "OLD_KEY": key } }));
    let wait = json!({ "id": "wait", "kind": "control.wait", "seconds": 60 });
    let second = with(scene.app.script("cat notes", json!({})), json!({ "id": "second" }));
    let run = start(&scene, &[first.clone(), wait, second], json!({}));
    scene.app.waiting(&run, "TIMER");
    let commands = scene.app.admin().items("/api/v1/commands");
    let command = id(commands.iter().find(|command| command["name"] == first["command"]).unwrap());
    let replaced = json!({ "secrets": { "OLD_KEY": drawn(3, 30) } });
    scene.app.admin().patch(&format!("/api/v1/commands/{command}"), replaced).is(200);
    let data = scene.app.database.directory().to_owned();
    scene.app.restart_around(|| std::fs::remove_dir_all(data.join("checkouts")).unwrap());

    scene.app.advance_with_runs_open(MINUTE);

    assert_refused(&scene, &run, &["line 1 of notes holds a secret of this run (OLD_KEY)"], &key);
    assert_eq!(scene.app.run_log(&run).trim(), "[secret]");
    for (days, rows) in [(7, 1), (2, 0)] {
        scene.app.advance(DAY * days);
        block_on(scene.app.engine.sweep()).unwrap();
        assert_eq!(scene.app.database.rows("run_secrets"), rows);
    }
}

#[test]
#[ignore = "needs git"]
fn the_hosts_token_and_credentials_in_the_title_or_the_description_are_refused() {
    let (scene, token) = (filled(), format!("{}{}", "ghp_", drawn(4, 36)));
    let step = scene.app.script(&format!("echo {} >app.txt", FakeGithub::TOKEN), json!({}));

    let run =
        start(&scene, &[step], json!({ "title": format!("Use {token}"), "body": format!("Try\n{token}") }));

    let places = [
        "line 1 of app.txt holds a secret of this run (the git host's token)",
        "line 1 of the title and commit message holds what looks like a GitHub token",
        "of the description holds what looks like a GitHub token",
    ];
    assert_refused(&scene, &run, &places, &token);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs git and bubblewrap"]
fn the_gateways_token_is_refused_in_a_spelling_that_has_no_shape() {
    use sluicegate::domain::integration::Provider;
    let scene = filled();
    let (_model, _) = crate::gateway::transcript::sender(&scene.app, Provider::Anthropic);
    let members = json!({ "unsandboxed": false, "modelProvider": "anthropic", "maxCostUsd": 1 });
    let step = scene.app.script("env | grep ANTHROPIC_API_KEY | base64 >app.txt", members);

    let run = start(&scene, &[step], json!({}));

    assert_refused(
        &scene,
        &run,
        &["of app.txt holds a secret of this run (the model gateway's token)"],
        "sgm_",
    );
}

#[test]
#[ignore = "needs git"]
fn what_the_repository_has_may_be_moved_and_copied_and_a_title_closes_no_issue() {
    let scene = filled();
    for (seed, path) in [(5, "moved.txt"), (6, "copied.txt")] {
        let sample = format!("token = {}{}\nbucket = shop-uploads\n", "ghp_", drawn(seed, 36));
        scene.github.push("main", path, &sample);
    }
    let server = scene.app.engine.app_state.url("/runs");
    let script = r#"sed 's/^/  /' moved.txt >new.txt; rm moved.txt; cp copied.txt copy.txt; echo "$MODE $BUCKET" >app.txt"#;
    let step = scene.app.script(
        script,
        json!({ "secrets": { "MODE": "production", "BUCKET": "shop-uploads", "SERVER": server } }),
    );

    succeeded(scene.app.finished(&start(&scene, &[step], json!({ "title": "Fixes #9" }))));

    assert_eq!(scene.github.state().pulls[0]["title"], "F\u{200b}ixes #9");
}

#[test]
#[ignore = "needs git"]
fn a_key_in_the_agents_account_is_masked_in_the_description_and_in_comments() {
    let (scene, key, token) = (filled(), drawn(7, 30), format!("{}{}", "glpat-", drawn(8, 20)));
    listening(&scene.app, &scene.repository.id, LABELS, json!({ "templateId": null }));
    let members = json!({ "secrets": { "API_KEY": key } });
    agent(&scene.app, r#"echo mended >app.txt; echo "I used $API_KEY.""#, members.clone());
    succeeded(run_of(&scene.app, &label(&scene.repository, &scene.member, (1, 0), "agent")));
    assert_mentions(&scene.github.state().pulls[0]["body"], "I used [secret].");

    let say = json!({ "id": "say", "kind": "github.comment", "number": "4", "body": "{{payload.body}}" });
    let body = format!("Both {} and {token}", hex::encode(&key));
    let run = start(&scene, &[scene.app.script("true", members), say], json!({ "body": body }));

    succeeded(scene.app.finished(&run));
    let said = json!(scene.github.state().comments).to_string();
    assert!(said.contains("Both [secret] and [secret]") && !said.contains(&key), "{said}");
}
