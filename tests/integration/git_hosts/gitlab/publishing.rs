//! Draft merge requests, and what may not be in one.

use super::*;

/// Checks out the project, runs a script on it, and publishes what that changed.
fn publish(project: &Project, script: &str) -> Value {
    project.run(json!([
        { "id": "checkout", "kind": "git.checkout" },
        project.app.script(script, json!({})),
        { "id": "publish", "kind": "git.publish", "title": "Mend the app" },
    ]))
}

#[test]
#[ignore = "needs git"]
fn a_label_leads_to_a_draft_in_gitlabs_words_whose_text_runs_nothing() {
    let Project { app, gitlab, connection } = Project::imported();
    agent(&app, r"echo mended >app.txt; printf 'Done.\n\n/merge\n/assign me\n\nImplements #9\n'", json!({}));
    listening(&app, &connection, LABELS, json!({ "templateId": null }));
    let issue = gitlab.state().add_issue(json!({ "description": "It is broken." }));

    let run = succeeded(run_of(&app, &gitlab.deliver_labelling(issue, DEVELOPER, "agent").unwrap()));

    let draft = gitlab.pull_requests().pop().unwrap();
    assert!(draft.draft && draft.title.starts_with("Draft: "), "{draft:?}");
    assert!(draft.body.contains("Closes #1") && !draft.body.contains("Implements #9"), "{draft:?}");
    assert_eq!(gitlab.file(&draft.branch, "app.txt").unwrap(), "mended\n");
    assert_mentions(&output(&run, "publish")["summary"], "Draft merge request !1");
    eventually("the issue to be told", || {
        gitlab.issue_comments(issue).pop().filter(|said| said.contains("!1"))
    });
    assert_eq!((gitlab.issue_comments(issue).len(), gitlab.pull_request_comments(1).len()), (1, 0));
}

#[test]
#[ignore = "needs git"]
fn what_the_projects_own_pipeline_file_includes_is_refused() {
    let project = Project::imported();
    let gitlab = &project.gitlab;
    gitlab.state().project["ci_config_path"] = "ops/main.yml".into();
    gitlab.push("main", "ops/main.yml", "include: [{local: '/ops/jobs/*.yml'}, 'absent/*.yml']\n");
    gitlab.push("main", "ops/jobs/test.yml", "child: {trigger: {include: deep/child.yml}}\n");

    for path in [".gitlab-ci.yml", "ops/main.yml", "ops/jobs/new.yml", "deep/child.yml"] {
        let run = publish(&project, &format!("mkdir -p deep; echo 'x: 1' >>{path}"));
        assert_mentions(&run["error"], &format!("the pipeline file {path} was changed"));
    }

    assert_eq!(gitlab.branches(), ["main"]);
    succeeded(publish(&project, "echo 'x: 1' >ops/values.yml"));
}

#[test]
#[ignore = "needs git"]
fn no_branch_is_made_that_a_wildcard_would_protect() {
    let project = Project::imported();
    project.gitlab.state().protected.push("auto/*");

    assert_mentions(&publish(&project, "echo mended >app.txt")["error"], "protected branch");

    assert_eq!(project.gitlab.branches(), ["main"]);
}
