//! The controls of the settings that are more than a switch or a number.

use sluicegate::domain::settings::Setting;

use super::tab::{Page, Tab};
use crate::support::*;

const SETTINGS: &str = "/admin/settings";
const PRICES: &str = "/admin/settings/ai.prices";

fn value(app: &TestApp, key: &str) -> Value {
    app.admin().get(&format!("/api/v1/settings/{key}")).is(200)["value"].clone()
}

#[test]
fn every_setting_has_its_form_once() {
    let app = TestApp::start();
    let page = Tab::of(&app, "admin@example.com").open(SETTINGS);

    for key in Setting::ALL {
        assert_eq!(page.texts(&format!("form[action='{SETTINGS}/{key}']")).len(), 1, "{key}");
    }
}

#[test]
fn prices_are_added_refused_and_removed_as_rows() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let adding = |model, input, output| {
        tab.open(SETTINGS).form(PRICES).also("model", model).also("input", input).also("output", output)
    };

    tab.submit(&adding(" large ", "$3", "15.00").also("cacheRead", "$0.30").also("cacheWrite", "3.75"))
        .is(303);
    tab.submit(&adding("small", "0.075", "0")).is(303);
    let large = json!({ "input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75 });
    let both = json!({ "large": large, "small": { "input": 0.075, "output": 0 } });
    assert_eq!(value(&app, "ai.prices"), both);

    for (form, field) in [
        (adding("small", "1", "2"), "Model"),
        (adding("new", "1,5", "2"), "Input"),
        (adding("new", "1", ""), "Output"),
        (adding("new", "1", "2").also("cacheWrite", "-1"), "Cache write"),
    ] {
        let page = Page::of(&tab.submit(&form), 422);
        assert_eq!(page.attributes("[aria-invalid=true]", "aria-label"), [format!("{field}, row 3")]);
        assert_eq!(page.attributes("[name=model]", "value").len(), 4);
    }

    tab.submit(&tab.open(SETTINGS).form(PRICES).set("removeRow", "0")).is(303);
    assert_eq!(value(&app, "ai.prices"), json!({ "small": both["small"] }));
}

#[test]
fn an_agent_that_is_not_registered_survives_a_save_and_can_be_cleared() {
    let app = TestApp::start();
    app.set("agent.command", json!("coder"));
    let tab = Tab::of(&app, "admin@example.com");
    let form = || tab.open(SETTINGS).form("/admin/settings/agent.command");

    tab.submit(&form()).is(303);
    assert_eq!(value(&app, "agent.command"), "coder");
    tab.submit(&form().set("value", "")).is(303);
    assert_eq!(value(&app, "agent.command"), Value::Null);
    assert!(tab.open(SETTINGS).text("main .notice").contains("Coding agent: None."));
}
