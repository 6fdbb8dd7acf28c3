use std::sync::Arc;

use sluicegate::domain::time::Clock;

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_whose_clock_is_wrong_takes_the_time_of_the_others() {
    required_variable("SLUICEGATE_TEST_POSTGRES");
    let right = TestApp::serve(Arc::new(Database::create()), Clock::system(), None);
    let endpoint = right.event_endpoint(json!({}));
    right.on_event(&endpoint, json!({}), json!({}));

    let clock = Clock::system();
    clock.set_machine_time(right.clock.now() + MONTH);
    clock.advance(DOUBTED_FOR);
    assert!(clock.now() > right.clock.now() + DAY);
    let wrong = TestApp::serve(right.database.clone(), clock, Some(right.cast.clone()));

    let mut through_wrong = endpoint.clone();
    through_wrong.url = endpoint.url.replace(&right.url, &wrong.url);
    through_wrong.emit(json!({ "id": "one", "type": "order.paid" })).is(202);
    assert!(at(text(&right.only_run()["createdAt"])).distance(right.clock.now()) < HOUR);

    // It is no more believed when it jumps while it runs.
    let behind = right.clock.now() - MONTH;
    wrong.clock.set_machine_time(behind);
    let reported = format!("clocks WHERE machine_time < {}", (behind + DAY).micros());
    eventually("its report", || (right.database.rows(&reported) == 1).then_some(()));
    wrong.clock.advance(DOUBTED_FOR);
    eventually("the two to agree", || (wrong.clock.now().distance(right.clock.now()) < MINUTE).then_some(()));
    assert_eq!(wrong.clock.unconfirmed_leap(), None);
}
