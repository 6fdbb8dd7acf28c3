//! A command can use git, and nothing that it does with it runs or leaves.

use super::*;
use crate::support::test_host::TestHost;

#[test]
#[ignore = "needs git and bubblewrap"]
fn a_command_reads_history_to_the_stated_depth_in_the_sandbox_and_outside_it() {
    let Scene { app, github, repository, .. } = &filled();
    // The history is larger than the command's disk limit.
    let noise = String::from_iter((0..200_000).map(|_| format!("{:016x}", rand::random::<u64>())));
    for (path, contents) in [("noise", noise.as_str()), ("noise", ""), ("app.txt", "broken\nstill\n")] {
        github.push("main", path, contents);
    }
    let looking = "echo mended >>app.txt; git rev-list --count HEAD; git status --short --branch
        git diff --numstat; git blame -s app.txt | cut -d' ' -f1 | sort -u | wc -l; git remote; git commit -qam Mine";
    let sandboxed = json!({ "unsandboxed": false, "limits": { "diskMb": 1 } });
    let writing = format!("{looking}; if touch /git-history/new; then exit 1; fi");

    for (depth, script, members, commits, authors) in [
        (json!(null), writing.as_str(), sandboxed, 4, 3),
        (json!(1), looking, json!({}), 1, 2),
        (json!(2), looking, json!({}), 2, 3),
    ] {
        let steps = json!([with(checkout(), json!({ "depth": depth })), shell(app, "look", script, members)]);
        let run = succeeded(app.finished(&start_on(app, repository, steps)));
        assert_eq!(
            output(&run, "look")["stdout"],
            format!("{commits}\n## main\n M app.txt\n1\t0\tapp.txt\n{authors}")
        );
    }

    // The host has lost a file of an earlier commit, and so cannot send the history.
    let (host, blob) =
        (github.git(&["rev-parse", "--absolute-git-dir"]), github.git(&["rev-parse", "main~2:noise"]));
    std::fs::remove_file(format!("{host}/objects/{}/{}", &blob[..2], &blob[2..])).unwrap();
    let steps = json!([checkout(), shell(app, "look", "git rev-list --count HEAD", json!({}))]);
    let run = succeeded(app.finished(&start_on(app, repository, steps)));
    assert_mentions(&run["steps"][0]["action"], "without its history. git fetch failed");
    assert_eq!(output(&run, "look")["stdout"], "1");

    for depth in [0, 10_001] {
        let steps = json!([with(checkout(), json!({ "depth": depth }))]);
        let template = json!({ "name": "Deep", "teamId": app.cast.team, "steps": steps });
        assert_mentions(
            &app.lead().post("/api/v1/workflow-templates", template).is(400)["detail"],
            "between 1 and 10000",
        );
    }
}

#[test]
#[ignore = "needs git"]
fn whatever_a_command_does_to_its_repository_only_its_files_are_published_and_nothing_runs() {
    let (Scene { app, github, repository, .. }, outside) = (&filled(), tempfile::tempdir().unwrap());
    std::fs::write(outside.path().join("precious"), "").unwrap();
    let trap = "touch $OUTSIDE/ran";
    let deeds = [
        "git switch -qc mine; echo mended >app.txt; git commit -qam Mine; echo lost >stashed; git stash -qu".to_owned(),
        format!(
            "echo new >new.txt; echo new.txt >.git/info/exclude; echo '* filter=x diff=x' >.git/info/attributes
             for key in core.fsmonitor filter.x.clean diff.x.textconv; do git config $key \"{trap}\"; done
             for hook in pre-commit post-index-change reference-transaction pre-push; do
                 printf '#!/bin/sh\\n%s\\n' \"{trap}\" >.git/hooks/$hook; chmod +x .git/hooks/$hook
             done"
        ),
        "rm -rf .git; ln -s $OUTSIDE .git".to_owned(),
        "rm -rf .git; echo \"gitdir: $OUTSIDE\" >.git".to_owned(),
        // A repository among the ignored files is no part of the change.
        format!("git init -q build/tool; git -C build/tool config core.fsmonitor \"{trap}\"; rm -rf .git"),
        "git log --format=%s; git status --short".to_owned(),
    ];
    let step = |(number, deed): (usize, &String)| {
        let script = format!("git status >/dev/null; git diff >/dev/null\n{deed}");
        shell(app, &format!("deed{number}"), &script, json!({ "env": { "OUTSIDE": outside.path() } }))
    };
    let steps = [checkout()].into_iter().chain(deeds.iter().enumerate().map(step)).chain([publish()]);

    let run = succeeded(app.finished(&start_on(app, repository, steps.collect())));

    assert_eq!(output(&run, "deed5")["stdout"], "Begin\n M app.txt\n?? new.txt");
    assert_eq!(published(github, &run), "M\tapp.txt\nA\tnew.txt");
    let left = std::fs::read_dir(outside.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(left), ["precious"]);
}

#[test]
#[ignore = "needs git"]
fn work_that_is_only_in_a_stash_or_on_another_branch_is_not_called_no_change() {
    let Scene { app, repository, .. } = &filled();
    for (deed, is_set_aside) in [
        ("git stash -q", true),
        ("git switch -qc mine; git commit -qam Mine; git switch -q main", true),
        ("git stash -q; git stash drop -q; git branch look", false),
        ("git commit -qam Mine; git revert --no-edit HEAD", false),
    ] {
        let edit = shell(app, "edit", &format!("echo mended >app.txt; {deed}"), json!({}));
        let steps = json!([checkout(), edit, shell(app, "later", "true", json!({})), publish()]);
        let run = app.finished(&start_on(app, repository, steps));
        assert_eq!(run["status"], if is_set_aside { "FAILED" } else { "SUCCESS" }, "{deed}: {run:#}");
        for said in [&run["error"], &run["steps"][1]["action"]] {
            assert_eq!(
                said.to_string().contains("in a git stash or on another branch"),
                is_set_aside,
                "{said}"
            );
        }
    }
}

#[test]
#[ignore = "needs git"]
fn what_publishing_would_refuse_fails_nothing_if_a_later_command_takes_it_away() {
    let Scene { app, github, repository, .. } = &filled();
    let mess = "echo mended >app.txt; ln -s /etc/passwd link; truncate -s 5G core; mkfifo pipe
        git init -q lib; echo borrowed >lib/code; echo log >out.log; echo hidden >locked; chmod 0 locked";
    let tidying = "rm -rf link core lib locked; echo '*.log' >>.gitignore";
    let steps = json!([
        checkout(),
        shell(app, "mess", mess, json!({})),
        ask("ask"),
        shell(app, "tidy", tidying, json!({})),
        publish(),
    ]);
    let run = start_on(app, repository, steps);
    app.waiting(&run, "APPROVAL");
    let change = app.member().get(&format!("/api/v1/runs/{run}/change")).is(200);
    let paths = Vec::from_iter(change["files"].as_array().unwrap().iter().map(|file| text(&file["path"])));
    assert_eq!(paths, ["app.txt", "lib/code", "link", "locked", "out.log"]);
    assert_eq!(change["filesLeftOut"], 1);

    app.steer(&run, "approve").is(200);

    assert_eq!(published(github, &succeeded(app.finished(&run))), "M\t.gitignore\nM\tapp.txt");
}
