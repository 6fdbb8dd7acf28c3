//! A batch in the dashboard, the tester and Why not?.

use super::*;
use crate::pages::tab::Tab;

#[test]
fn a_batch_is_set_up_explained_started_and_listed_in_the_dashboard() {
    let app = TestApp::start();
    let digest = Digest::new(&app, json!({ "batchSeconds": 0 }));
    let (tab, page) =
        (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{}", digest.automation));
    let edit = format!("{page}/edit");
    let form = tab.open(&edit).form(&edit).set("do", "save");
    tab.submit(&form.set("batchSeconds", "86,400").set("batchBy", "automation")).is(303);
    assert!(tab.open(&page).text("main").contains("All its events for 1 day, up to 1000 in a run"));
    assert_eq!(tab.open(&edit).attributes("details[open] [name=batchSeconds]", "value"), ["86400"]);

    let tried = app.lead().post(&digest.path("test"), json!({ "sample": {} })).is(200)["items"][0].clone();
    assert_eq!(tried["verdict"], "WOULD_BE_HELD");
    assert_mentions(&tried["reason"], "1 day after its first event");
    let decisions = digest.gather(&app, "a b");
    let why_not = || app.lead().get(&digest.path("why-not")).is(200);
    let waiting = &why_not()["items"][0];
    assert_eq!([&waiting["status"], &waiting["cause"]], ["WARNING", "HELD"]);

    let start = format!("/admin/decisions/{}/start-batch", text(&decisions[1]));
    tab.submit(&tab.open("/held").form(&start)).is(303);

    assert_eq!(by_now(&app), ["a b"]);
    let run = format!("/runs/{}", id(&app.runs()[0]));
    let links =
        Vec::from_iter(decisions.iter().map(|decision| format!("/admin/decisions/{}", text(decision))));
    assert_eq!(tab.open(&run).attributes("#run-batch a", "href"), links);
    assert!(tab.open(&links[1]).attributes("main a", "href").contains(&run));
    assert!(
        why_not()["items"].as_array().unwrap().iter().all(|check| check["status"] == "OK"),
        "{}",
        why_not()
    );
    let status = &app.last_delivery()["statuses"][0];
    assert_eq!([&status["outcome"], &status["run"]["status"]], ["BATCHED", "SUCCESS"]);
}
