//! Failed pipelines, their jobs' logs, and starting one.

use super::*;

#[test]
#[ignore = "needs git"]
fn the_jobs_that_failed_a_pipeline_are_read_through_its_children() {
    let project = Project::imported();
    let mut state = project.gitlab.state();
    let [parent, child] = [(); 2].map(|()| state.add_pipeline("main", &fixtures::commit("a")));
    let trace = "section_start:1:step_script\r\x1b[0K\x1b[31massertion failed\x1b[0m\nsection_end:2:step_script\r\x1b[0K\n";
    for job in [
        json!({ "name": "test", "retried": true, "trace": "An earlier try" }),
        json!({ "name": "test", "trace": trace }),
        json!({ "name": "lint", "allow_failure": true, "trace": "Allowed" }),
        json!({ "name": "build", "status": "success", "trace": "Built" }),
        json!({ "name": "api", "downstream_pipeline": { "id": child, "project_id": PROJECT_ID } }),
        json!({ "name": "deploy", "downstream_pipeline": { "id": 5, "project_id": 1000 } }),
    ] {
        state.add_job(parent, job);
    }
    state.add_job(
        child,
        json!({ "name": "unit", "failure_reason": "job_execution_timeout", "trace": "Waiting" }),
    );
    drop(state);

    let run =
        succeeded(project.run(json!([{ "id": "logs", "kind": "github.logs", "run": parent.to_string() }])));

    let logs = output(&run, "logs");
    assert_eq!(logs["jobs"], "test, api / unit (job execution timeout), deploy");
    assert_mentions(&logs["text"], "«The job test failed:\nassertion failed\n");
    assert_mentions(&logs["text"], "(job execution timeout) failed:\nWaiting\n");
    assert!(run.to_string().contains("of pipeline 901"), "{run}");
}

#[test]
#[ignore = "needs git"]
fn a_merged_results_pipeline_is_about_the_branchs_own_commit() {
    let Project { app, gitlab, connection } = Project::imported();
    let filters = json!({ "events": ["pull_request"], "branchPatterns": ["**"] });
    app.automation(
        json!({ "connectionId": connection, "source": "github.workflow_run.failed", "filters": filters }),
    );
    let head = gitlab.push("feature", "app.txt", "worse\n");
    let number = gitlab.open_pull_request("feature");
    let mut state = gitlab.state();
    let identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
    let merging = ["commit-tree", "-m", "Merge", "-p", "main", "-p", "feature", "feature^{tree}"];
    let merge = state.bare.git(&[&identity[..], &merging[..]].concat());
    let pipeline = state.add_pipeline("refs/merge-requests/1/merge", &merge);
    drop(state);

    let run = succeeded(run_of(&app, &gitlab.deliver_pipeline(pipeline, Some(number)).unwrap()));

    assert!(run["inputs"].to_string().contains(&head), "{run:#}");
}

#[test]
#[ignore = "needs git"]
fn a_dispatch_starts_the_one_pipeline_with_inputs_and_variables() {
    let project = Project::imported();
    let header =
        "spec:\n  inputs:\n    stage:\n    replicas: {type: number}\n---\ndeploy: {script: [make]}\n";
    project.gitlab.push("main", ".gitlab-ci.yml", header);
    let dispatch = |members: Value| {
        let step = json!({ "id": "deploy", "kind": "github.dispatch", "workflow": ".gitlab-ci.yml" });
        project.run(json!([with(step, members)]))
    };

    succeeded(dispatch(json!({ "inputs": { "stage": "12", "replicas": "3", "NOTE": "Costs $DEPLOY_KEY" } })));
    assert_mentions(&dispatch(json!({ "workflow": "deploy.yml" }))["error"], "no workflow deploy.yml");
    assert_mentions(&dispatch(json!({ "ref": "typo" }))["error"], "Reference not found");

    let variables = json!([{ "key": "NOTE", "value": "Costs $$DEPLOY_KEY" }]);
    let started =
        json!({ "ref": "main", "inputs": { "stage": "12", "replicas": 3 }, "variables": variables });
    assert_eq!(project.gitlab.state().started, [started]);
}

#[test]
#[ignore = "needs git"]
fn calls_that_the_work_can_do_without_may_be_withheld() {
    for status in [403, 404] {
        let Project { app, gitlab, connection } = Project::imported();
        agent(&app, "echo mended >app.txt; echo A typo.", json!({}));
        let filters = json!({ "events": ["push", "pull_request"], "branchPatterns": ["**"] });
        let fixing = json!({ "templateId": null, "filters": filters, "inputs": { "mode": "fix" } });
        listening(&app, &connection, "github.workflow_run.failed", fixing);
        let on_feature = gitlab.push("feature", "notes.txt", "Soon.\n");
        let on_main = gitlab.push("main", "readme.txt", "A shop.\n");
        let number = gitlab.open_pull_request("feature");
        let mut state = gitlab.state();
        let of_request = state.add_pipeline("refs/merge-requests/1/head", &on_feature);
        let of_push = state.add_pipeline("main", &on_main);
        let ends = ["/bridges", "/protected_branches", "/discussions", "/pipelines/901", "/merge_requests/1"];
        state.withheld = ends.map(|end| (end, status)).into();
        drop(state);

        for (pipeline, request) in [(of_request, Some(number)), (of_push, None)] {
            let run = succeeded(run_of(&app, &gitlab.deliver_pipeline(pipeline, request).unwrap()));
            assert_eq!(output(&run, "publish")["published"], true);
        }

        let notes = gitlab.state().notes.clone();
        let on_commit = notes.iter().find(|note| text(&note["on"]).ends_with(&on_main)).unwrap();
        assert_mentions(&on_commit["body"], "A typo.");
    }
}
