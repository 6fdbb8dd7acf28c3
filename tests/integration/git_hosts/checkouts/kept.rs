//! A change that was not published is kept where a person can get it.

use std::fs;

use super::*;
use crate::pages::tab::Tab;

const KEY: &str = "k3y-of-the/agent+0123456789";

/// The tree that the patch makes of `main`.
fn applied(github: &FakeGithub, patch: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, patch).unwrap();
    github.git(&["read-tree", "main"]);
    github.git(&["apply", "--cached", file.path().to_str().unwrap()]);
    github.git(&["write-tree"])
}

#[test]
#[ignore = "needs git"]
fn a_failed_runs_change_is_shown_and_downloaded_without_its_secrets_until_it_is_swept() {
    let Scene { app, github, repository, .. } = &filled();
    let writing = r#"echo '<b>mended</b>' >app.txt; echo '* -diff' >.gitattributes; chmod +x app.txt
        echo "key=$KEY" >.env; printf %s "$KEY" | base64 >encoded; printf '\0%s\1' "$KEY" >store.bin
        mkdir k3y-of-the; echo named >"$KEY""#;
    let steps = json!([
        checkout(),
        shell(app, "write", writing, json!({ "secrets": { "KEY": KEY } })),
        shell(app, "fail", "cp .env copy; exit 1", json!({})),
    ]);
    let run = start_on(app, repository, steps);
    assert_eq!(app.finished(&run)["status"], "FAILED");
    let [change, patch] = ["change", "patch"].map(|what| format!("/api/v1/runs/{run}/{what}"));

    let shown = app.member().get(&change).is(200);
    let edit = shown["files"].as_array().unwrap().iter().find(|file| file["path"] == "app.txt").unwrap();
    assert_eq!(edit["diff"], "@@ -1 +1 @@\n-broken\n+<b>mended</b>\n");
    assert_eq!(json!([shown["fileCount"], shown["masked"], edit["mode"]]), json!([7, true, "100755"]));
    assert_eq!(shown["baseCommit"], github.git(&["rev-parse", "main"]));
    let download = app.member().get(&patch);
    assert_eq!(
        download.header("content-disposition"),
        Some(format!("attachment; filename=\"{run}.patch\"").as_str())
    );
    let tree = applied(github, &download.text);
    for (path, contents) in
        [("copy", "key=[secret]"), ("store.bin", "\0[secret]\u{1}"), ("[secret]", "named")]
    {
        assert_eq!(github.git(&["cat-file", "blob", &format!("{tree}:{path}")]), contents);
    }
    assert!(github.git(&["cat-file", "blob", &format!("{tree}:encoded")]).contains("[secret]"));
    let tab = Tab::of(app, &app.cast.member.email);
    let page = tab.open(&format!("/runs/{run}"));
    assert!(page.texts("#change .diff-added code").contains(&"+<b>mended</b>".to_owned()));
    assert_mentions(&json!(page.text("#kept-change")), "7 files");
    assert_eq!(tab.get(&page.attributes("#change a[download]", "href")[0]).text, download.text);
    assert!(![page.text("main"), shown.to_string(), download.text].concat().contains("0123456789"));
    for path in [&change, &patch] {
        app.outsider().get(path).is(404);
    }

    app.advance(7 * 24 * HOUR - MINUTE);
    block_on(app.engine.sweep()).unwrap();
    app.member().get(&patch).is(200);
    app.advance(2 * MINUTE);
    block_on(app.engine.sweep()).unwrap();

    app.member().get(&patch).is(404);
    assert_eq!(["run_changes", "run_change_parts"].map(|table| app.database.rows(table)), [0, 0]);
    assert_eq!(app.run(&run)["resumeObstacle"], "FILES_GONE");
}

#[test]
#[ignore = "needs git"]
fn a_cancelled_commands_change_is_kept_for_those_who_may_read_the_repository() {
    let Scene { app, github, repository, .. } = &filled();
    let working = shell(app, "work", "echo half >app.txt; echo working >&2; sleep 600", json!({}));
    let run = start_on(app, repository, json!([checkout(), working]));
    eventually("the command to start", || app.run_log(&run).contains("working").then_some(()));

    app.steer(&run, "cancel").is(200);

    assert_eq!(app.finished(&run)["status"], "CANCELLED");
    let patch = format!("/api/v1/runs/{run}/patch");
    let tree = applied(github, &app.lead().get(&patch).text);
    assert_eq!(github.git(&["show", &format!("{tree}:app.txt")]), "half");

    // The lead has linked no account, so the gate closes the repository to them, but not the team's run.
    app.set("github.accessGate", json!("enforce"));
    app.lead().get(&format!("/api/v1/runs/{run}")).is(200);
    app.lead().get(&patch).is(404);
    assert!(Tab::of(app, &app.cast.lead.email).open(&format!("/runs/{run}")).texts("#change").is_empty());
    app.admin().get(&patch).is(200);
}

#[test]
#[ignore = "needs git"]
fn the_oldest_changes_go_early_when_all_are_over_the_cap() {
    let Scene { app, repository, .. } = &filled();
    let large = shell(app, "write", "head -c 300000 /dev/urandom >noise", json!({}));
    let runs = [(); 2].map(|()| {
        app.advance(MINUTE);
        id(&succeeded(app.finished(&start_on(app, repository, json!([checkout(), large])))))
    });
    app.set("runs.failedFilesMaxMegabytes", json!(1));

    block_on(app.engine.sweep()).unwrap();

    assert_eq!(runs.map(|run| app.lead().get(&format!("/api/v1/runs/{run}/patch")).status), [404, 200]);
}
