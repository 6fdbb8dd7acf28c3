//! Limits stay as they were stored, whatever the defaults would be.

use super::*;
use crate::files::Shell;
use crate::pages::tab::Tab;

#[test]
fn limits_that_differ_from_the_defaults_survive_a_patch_the_editor_and_a_file() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let dropping =
        json!({ "cooldownMinutes": 30, "maxRunsPerDay": 10, "oneAtATime": true, "whenLimited": "drop" });
    let wide = json!({ "cooldownMinutes": 0, "maxRunsPerDay": 500, "oneAtATime": false, "templateId": paid_template(&app) });
    let automations = [dropping, wide, json!({ "templateId": paid_template(&app) })]
        .map(|members| on_events(&app, &endpoint, members));
    let all = || automations.each_ref().map(|automation| limits(&saved(&app, automation)));
    let expected = [json!([30, 10, true, "drop"]), generous(), strict()];
    let tab = Tab::of(&app, &app.cast.lead.email);

    for automation in &automations {
        app.change_automation(automation, json!({ "name": format!("Renamed {automation}") }));
        let form = tab.open(&format!("/admin/automations/{automation}/edit")).form_in("#editor");
        tab.submit(&form.set("do", "save")).is(303);
    }
    assert_eq!(all(), expected);

    let shell = Shell::new(&app.database);
    let exported = shell.export().remove("automations.yaml").unwrap();
    assert_eq!(
        ["whenLimited", "cooldownMinutes"].map(|name| exported.matches(name).count()),
        [1, 2],
        "{exported}"
    );
    assert!(shell.ok("apply exported").contains("Nothing changed."));
    assert_eq!(all(), expected);
}

#[test]
fn a_file_says_whether_a_full_quota_refuses() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let chosen = [
        json!({}),
        json!({ "whenLimited": "queue" }),
        json!({ "whenLimited": "latest", "refuseAtQuota": true }),
    ];
    let automations = chosen.map(|members| on_events(&app, &endpoint, members));

    let shell = Shell::new(&app.database);
    let exported = shell.export().remove("automations.yaml").unwrap();

    let counts = ["whenLimited", "refuseAtQuota"].map(|name| exported.matches(name).count());
    assert_eq!(counts, [2, 1], "{exported}");
    assert!(shell.ok("apply exported").contains("Nothing changed."));
    assert_eq!(
        automations.map(|automation| saved(&app, &automation)["refuseAtQuota"] == true),
        [true, false, true]
    );
}

#[test]
fn a_template_that_comes_to_cost_money_changes_no_limit_and_brings_a_warning() {
    let app = TestApp::start();
    let automation = on_events(&app, &app.event_endpoint(json!({})), json!({}));
    assert_eq!(saved(&app, &automation).get("warnings"), None);

    app.change_automation(&automation, json!({ "templateId": paid_template(&app) }));

    let changed = saved(&app, &automation);
    assert_eq!(limits(&changed), generous());
    assert_mentions(&changed["warnings"][0], "can spend money, because its step “command” runs the command");
    let page = Tab::of(&app, &app.cast.lead.email).open(&format!("/admin/automations/{automation}"));
    assert!(page.text(".notice-warn").contains("can spend money"));
    for bound in
        [json!({ "monthlyBudgetUsd": 50 }), json!({ "monthlyBudgetUsd": null, "maxRunsPerDay": 100 })]
    {
        app.change_automation(&automation, bound);
        assert_eq!(saved(&app, &automation).get("warnings"), None);
    }
}
