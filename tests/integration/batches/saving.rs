//! What saving refuses and warns about, through the API and in a file.

use super::*;
use crate::files::{Shell, assert_says};

#[test]
fn what_cannot_be_gathered_is_refused_with_its_fix() {
    let app = TestApp::start();
    let (repository, endpoint) = (app.repository(), app.event_endpoint(json!({})));
    let of_team = |members| with(json!({ "teamId": app.cast.team, "source": "hook.call" }), members);
    let reading = |text| {
        let template = app.template(json!({ "steps": [note("read", text)] }));
        of_team(
            json!({ "source": "inbound.event", "filters": { "endpointId": endpoint.id }, "templateId": template }),
        )
    };
    let label = json!({ "connectionId": repository.id, "source": "github.issues.labeled", "filters": { "labels": ["agent"] } });
    let condition = json!({ "and": [{ "path": "batch.0.payload.id", "op": "is", "value": "a" }] });
    for (members, fix) in [
        (of_team(json!({ "batchSeconds": 86_401 })), "between 0 and 86400"),
        (of_team(json!({ "batchMaxEvents": 1001 })), "between 1 and 1000"),
        (of_team(json!({ "debounceSeconds": 5 })), "must be 0 while batchSeconds is set"),
        (
            of_team(json!({ "source": "schedule.fire", "filters": { "cron": "@daily" } })),
            "remove the schedule",
        ),
        (label, "use the source github.event"),
        (reading("{{batch.*.title}}"), "each of its events has"),
        (reading("{{batch.payload.title}}"), "batch.*.payload"),
        (of_team(json!({ "condition": condition })), "only steps can read batch"),
    ] {
        let refused = app.try_automation(with(json!({ "batchSeconds": 60 }), members));
        assert!(matches!(refused.status, 400 | 422) && refused.text.contains(fix), "{}", refused.text);
    }

    let warnings = |text| {
        let saved = app.automation(with(reading(text), json!({ "batchSeconds": 60 })));
        app.lead().get(&format!("/api/v1/automations/events/{saved}")).is(200)["warnings"].to_string()
    };
    assert!(warnings("{{payload.id}}").contains("no step of its template reads batch"));
    assert!(!warnings("{{batch.0.receivedAt}} {{batch.*.subject}}").contains("reads batch"));
}

#[test]
fn a_default_debounce_gives_way_and_a_file_keeps_the_batch() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "format": "changes" }));
    let filters = json!({ "endpointId": endpoint.id, "event": "orders.created" });
    let batches = json!({ "batchSeconds": 600, "batchBy": "automation", "batchMaxEvents": 50 });
    let when = json!({ "teamId": app.cast.team, "source": "data.change", "filters": filters });
    let saved = app.try_automation(with(when, batches)).is(201);
    assert_eq!(saved["debounceSeconds"], 0);

    let shell = Shell::new(&app.database);
    let exported =
        Vec::from_iter(shell.export().into_iter().filter(|(name, _)| name.starts_with("automations")));
    let (_, file) = &exported[0];
    assert_says(file, &["batchSeconds: 600", "batchBy: automation", "batchMaxEvents: 50"]);
    shell.write(
        "gate.yaml",
        file.replace("batchSeconds: 600", "batchSeconds: 900").replace("debounceSeconds: 0", ""),
    );
    shell.ok("apply gate.yaml");

    let applied = app.lead().get(&format!("/api/v1/automations/events/{}", id(&saved))).is(200);
    assert_eq!([&applied["batchSeconds"], &applied["debounceSeconds"]], [900, 0]);
}
