//! Two servers that both write status comments.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn each_issue_gets_one_comment_from_two_servers() {
    required_variable("SLUICEGATE_TEST_POSTGRES");
    let scene = Scene::set();
    let _second = scene.app.replica();
    scene.on(LABELS, json!([approval(), note("Mended it.")]), json!({}));

    let runs = Vec::from_iter((1..=6).map(|issue| scene.ask(issue, 0)));
    runs.iter().for_each(|run| scene.approve(run));

    all_written(&scene.app);
    (1..=6).for_each(|issue| drop(scene.told_once(issue, "**Done.**")));
}
