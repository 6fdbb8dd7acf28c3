//! The worked example of docs/concepts.md.

use crate::support::*;

#[test]
fn the_morning_goes_as_the_page_says() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "filters": { "branchPatterns": ["main"] } }));
    assert_eq!(repository.fail(101, "main", "a1").outcome(), "STARTED");

    app.advance(MINUTE);
    repository.fail(101, "main", "a1");
    assert_eq!(app.decisions().len(), 1);

    app.advance(MINUTE);
    assert_eq!(repository.fail(102, "main", "a1").outcome(), "SUPPRESSED_SAME_SUBJECT");

    app.advance(3 * MINUTE);
    repository.fail(103, "topic", "b2");
    assert_eq!(column(&app.last_delivery()["trace"], "result"), json!(["FILTERED"]));
    assert_eq!(app.decisions().len(), 2);

    app.advance(5 * MINUTE);
    assert_eq!(repository.fail(104, "main", "c3").outcome(), "SUPPRESSED_COOLDOWN");

    app.advance(30 * MINUTE);
    assert_eq!(repository.fail(105, "main", "d4").outcome(), "STARTED");
}
