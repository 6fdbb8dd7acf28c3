//! The automation editor and the Run form, filled in as a browser without JavaScript would.

use scraper::{ElementRef, Html, Selector};

use crate::support::*;

/// The team's lead, signed in and looking at a page.
struct Tab<'a> {
    app: &'a TestApp,
    cookie: String,
    page: Html,
}

fn selector(css: &str) -> Selector {
    Selector::parse(css).unwrap()
}

/// What a browser sends for a control, if anything.
fn sent(control: ElementRef<'_>) -> Option<(String, String)> {
    let value = match (control.value().name(), control.attr("type")) {
        ("textarea", _) => control.text().collect(),
        ("select", _) => {
            let first = |css| control.select(&selector(css)).next();
            first("option[selected]").or(first("option"))?.attr("value")?.to_owned()
        }
        (_, Some("checkbox" | "radio")) => control.attr("checked").and(control.attr("value"))?.to_owned(),
        _ => control.attr("value").unwrap_or_default().to_owned(),
    };
    Some((control.attr("name")?.to_owned(), value))
}

impl<'a> Tab<'a> {
    fn open(app: &'a TestApp, path: &str) -> Self {
        let mut tab = Self { app, cookie: String::new(), page: Html::new_document() };
        tab.get("/login");
        tab.submit(&[("email", &app.cast.lead.email), ("password", PASSWORD)]).is(303);
        tab.get(path);
        tab
    }

    fn load(&mut self, request: Request) -> Reply {
        let reply = request.header("cookie", &self.cookie).send();
        if let Some(cookie) = reply.header("set-cookie").and_then(|cookie| cookie.split(';').next()) {
            self.cookie = cookie.to_owned();
        }
        // After a redirect the form stays, as it does for the second click of a double click.
        if reply.status != 303 {
            self.page = Html::parse_document(&reply.text);
        }
        reply
    }

    fn get(&mut self, path: &str) {
        self.load(Request::new("GET", format!("{}{path}", self.app.url))).is(200);
    }

    /// Sends the page's form with these fields typed over what it holds.
    fn submit(&mut self, typed: &[(&str, &str)]) -> Reply {
        let form = self.page.select(&selector("main form")).next().unwrap();
        let controls = selector("input, select, textarea");
        let held = form.select(&controls).filter_map(sent);
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(held.filter(|(name, _)| typed.iter().all(|(other, _)| other != name)))
            .extend_pairs(typed)
            .finish();
        let url = format!("{}{}", self.app.url, form.attr("action").unwrap());
        self.load(Request::new("POST", url).form_encoded().body(body))
    }

    fn attribute(&self, css: &str, name: &str) -> &str {
        self.page.select(&selector(css)).next().unwrap().attr(name).unwrap()
    }
}

const SAVE: (&str, &str) = ("do", "save");

fn saved(app: &TestApp, automation: &str) -> Value {
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)
}

fn template_with_options(app: &TestApp) -> String {
    let properties = json!({
        "mode": { "enum": ["quick", "deep"], "default": "quick" },
        "notes": { "type": "string" },
        "labels": { "type": "array", "items": { "type": "string" } },
        "extra": { "type": "object" },
        "draft": { "type": "boolean", "default": true },
        "minutes": { "type": "integer", "default": 10, "maximum": 60 },
    });
    app.template(json!({ "inputSchema": { "type": "object", "properties": properties } }))
}

#[test]
fn saving_changes_nothing_that_the_form_cannot_express() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "stripe" }));
    let automation = app.automation(json!({
        "teamId": app.cast.team,
        "templateId": template_with_options(&app),
        "inputs": { "mode": "quick", "notes": " a\r\nb ", "labels": ["a,b", " c"], "extra": { "a": [1] }, "draft": false },
        "source": "inbound.event",
        "filters": { "endpointId": endpoint.id, "eventTypes": ["a,b", "c*"], "match": [
            { "pointer": "/a", "op": "eq", "value": "5" },
            { "pointer": "/a", "op": "eq", "value": 7_615_917_337_495_251_231_u64 },
            { "path": "event", "op": "is", "value": "two\nlines" },
            { "pointer": "/a", "op": "is", "value": "" },
            { "pointer": "/b", "op": "in", "value": [1, "2"] },
        ] },
        "condition": { "or": [
            { "left": "{{event}} x", "op": "contains", "right": "{{subject}}" },
            { "path": "payload.a", "op": "gt", "value": 3 },
            { "and": [
                { "pointer": "/z", "op": "exists" },
                { "or": [{ "path": "payload.q", "op": "is", "value": true }, { "path": "payload.r", "op": "neq", "value": null }] },
            ] },
        ] },
    }));
    let before = saved(&app, &automation);

    let mut tab = Tab::open(&app, &format!("/admin/automations/{automation}/edit"));
    tab.submit(&[("addRow", "condition")]).is(200);
    tab.submit(&[("name", "Renamed"), SAVE]).is(303);

    let after = saved(&app, &automation);
    assert_eq!(after["name"], "Renamed");
    for member in ["when", "condition", "inputs", "cooldownMinutes", "maxRunsPerDay", "oneAtATime", "enabled"]
    {
        assert_eq!(after[member], before[member], "{member}");
    }

    tab.get(&format!("/admin/automations/{automation}/edit"));
    tab.submit(&[("removeRow", "condition.0")]).is(200);
    tab.submit(&[SAVE]).is(303);
    let rest = &before["condition"]["or"];
    assert_eq!(saved(&app, &automation)["condition"], json!({ "or": [rest[1], rest[2]] }));
}

#[test]
fn a_new_one_gets_the_default_limits_and_only_the_changed_options() {
    let app = TestApp::start();
    let (repository, template) = (app.repository(), template_with_options(&app));
    let mut tab = Tab::open(&app, &format!("/admin/automations/new?connectionId={}", repository.id));
    tab.submit(&[("name", "Triage"), ("templateId", &template)]).is(200);

    tab.submit(&[("inputs.minutes", "99"), ("when.0.branchPatterns", " main , release/* "), SAVE]).is(422);
    assert_eq!(tab.attribute("[aria-invalid]", "name"), "inputs.minutes");
    tab.submit(&[("inputs.minutes", " 10 "), ("inputs.mode", "deep"), SAVE]).is(303);

    let made = &app.lead().items("/api/v1/automations")[0];
    assert_eq!(made["inputs"], json!({ "mode": "deep" }));
    assert_eq!(made["filters"]["branchPatterns"], json!(["main", "release/*"]));
    assert_eq!(
        json!([made["cooldownMinutes"], made["maxRunsPerDay"], made["oneAtATime"]]),
        json!([30, 10, true])
    );
}

#[test]
fn a_comparison_left_without_its_value_is_refused() {
    let app = TestApp::start();
    let automation = app.on_failure(&app.repository(), json!({}));
    let mut tab = Tab::open(&app, &format!("/admin/automations/{automation}/edit"));
    tab.submit(&[("addRow", "condition")]).is(200);

    tab.submit(&[("condition.0.left", "branch"), SAVE]).is(422);
    assert_eq!(tab.attribute("[aria-invalid]", "name"), "condition.0.value");
    tab.submit(&[("condition.0.op", "is_empty"), SAVE]).is(303);
}

#[test]
fn a_form_older_than_the_automation_is_refused_however_often_it_is_saved() {
    let app = TestApp::start();
    let automation = app.on_failure(&app.repository(), json!({}));
    let mut tab = Tab::open(&app, &format!("/admin/automations/{automation}/edit"));
    app.change_automation(&automation, json!({ "cooldownMinutes": 5 }));

    for _ in 0..2 {
        tab.submit(&[SAVE]).is(422);
        assert_eq!(saved(&app, &automation)["cooldownMinutes"], 5);
    }
}

#[test]
fn a_run_form_sent_twice_starts_one_run() {
    let app = TestApp::start();
    let template = template_with_options(&app);
    let automation =
        app.automation(json!({ "teamId": app.cast.team, "source": "manual", "templateId": template }));
    let mut tab = Tab::open(&app, &format!("/admin/automations/{automation}/run"));

    let replies = [(); 2].map(|()| tab.submit(&[("inputs.minutes", "20")]));

    let runs = app.settle();
    assert_eq!(runs.len(), 1);
    assert_eq!(runs[0]["inputs"]["minutes"], 20);
    let run_page = format!("/runs/{}", id(&runs[0]));
    assert!(replies.iter().all(|reply| reply.header("location") == Some(&run_page)));
}
