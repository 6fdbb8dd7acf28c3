//! Two servers that gather and release the same line.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn each_event_is_in_one_full_batch() {
    required_variable("SLUICEGATE_TEST_POSTGRES");
    let first = TestApp::start();
    let (second, digest) = (first.replica(), Digest::new(&first, json!({ "batchMaxEvents": 10 })));
    let apps = [&first, &second];
    let ids = Vec::from_iter((10..50).map(|number| number.to_string()));

    send_together(ids.iter().flat_map(|id| apps.map(|app| digest.event(id, json!({})).to(app))));
    std::thread::scope(|scope| {
        for app in apps {
            let engine = &app.engine;
            scope.spawn(move || block_on(engine.release_held()).unwrap());
        }
    });

    let batches = by_now(&first);
    let mut taken = Vec::from_iter(batches.iter().flat_map(|batch| batch.split(' ')));
    taken.sort_unstable();
    assert_eq!((batches.len(), taken), (4, Vec::from_iter(ids.iter().map(String::as_str))));
}
