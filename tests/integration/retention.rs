//! What the sweep removes, and what it must never forget.

use crate::support::*;

#[test]
fn the_sweep_keeps_started_decisions_and_their_guards_for_ever() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    assert_eq!(repository.fail(2, "main", "b").outcome(), "SUPPRESSED_COOLDOWN");
    let after_days = |days| {
        app.advance(DAY * days);
        block_on(app.engine.sweep()).unwrap();
        [app.database.rows("deliveries"), app.database.rows("decisions")]
    };

    assert_eq!(
        [after_days(6), after_days(2), after_days(81), after_days(2)],
        [[2, 2], [0, 2], [0, 2], [0, 1]]
    );
    assert_eq!(after_days(3650), [0, 1]);
    assert_eq!(repository.fail(1, "main", "a").outcome(), "duplicate");
    assert_eq!(repository.fail(3, "other", "a").outcome(), "SUPPRESSED_SAME_SUBJECT");
    assert_eq!(repository.fail(2, "main", "b").outcome(), "STARTED");
}

#[test]
fn retention_can_be_shortened_to_seven_days_and_no_further() {
    let app = TestApp::start();
    let (repository, setting) = (app.repository(), "workflow.automationDecisionRetentionDays");
    app.on_failure(&repository, json!({ "cooldownMinutes": 10080 }));
    app.admin()
        .put(&format!("/api/v1/settings/{setting}"), json!({ "value": 6 }))
        .refuses(400, "INVALID_REQUEST");
    app.set(setting, json!(7));
    repository.fail(1, "main", "a").is(202);
    repository.fail(2, "main", "b").is(202);

    app.advance(DAY * 7 - MINUTE);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(repository.fail(3, "main", "c").outcome(), "SUPPRESSED_COOLDOWN");
    assert_eq!(app.decisions().len(), 3);
    app.advance(MINUTE * 2);
    block_on(app.engine.sweep()).unwrap();
    assert_eq!(app.decisions().len(), 2);
}
