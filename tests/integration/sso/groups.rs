//! What groups give, and take back.

use super::provider::Provider;
use super::{SETTINGS, person, user};
use crate::pages::tab::{Page, Tab};
use crate::support::*;

fn roles(gate: &Gate, name: &str) -> Vec<String> {
    let user = user(gate, name).unwrap();
    let teams = user["teams"].as_array().unwrap().iter();
    let mut roles =
        Vec::from_iter(teams.map(|team| format!("{} {}", text(&team["role"]), text(&team["name"]))));
    roles.extend((user["admin"] == true).then(|| "ADMIN".to_owned()));
    roles.sort();
    roles
}

#[test]
#[ignore = "needs Node and oidc-provider"]
fn a_group_or_a_rule_that_goes_takes_back_only_what_it_gave() {
    let app = TestApp::start();
    let provider = Provider::start(&app);
    let rules = [
        json!({ "group": "eng", "role": "MEMBER", "teamId": app.cast.other_team }),
        json!({ "group": "leads", "role": "LEAD", "teamId": app.cast.other_team }),
        json!({ "group": "leads", "role": "LEAD", "teamId": app.cast.team }),
        json!({ "group": "root", "role": "ADMIN" }),
    ];
    app.admin().put(SETTINGS, provider.settings(json!(rules))).is(200);
    let roles_with = |groups: &[&str]| {
        provider.sign_in(&Tab::new(&app), &person("member", groups)).is(303);
        roles(&app, "member")
    };

    assert_eq!(roles_with(&["eng", "leads", "root"]), ["ADMIN", "LEAD My team", "LEAD Others"]);
    Tab::new(&app).sign_in("member@example.com", PASSWORD).is(422);
    assert_eq!(roles_with(&["eng"]), ["MEMBER My team", "MEMBER Others"]);
    app.member().get("/api/v1/audit").is(403);
    assert_eq!(roles_with(&[]), ["MEMBER My team"]);

    roles_with(&["eng", "leads", "root"]);
    app.admin().put(SETTINGS, provider.settings(json!(rules[..1]))).is(200);
    assert_eq!(roles(&app, "member"), ["MEMBER My team", "MEMBER Others"]);
    app.admin().delete(SETTINGS).is(204);
    assert_eq!(roles(&app, "member"), ["MEMBER My team"]);
    Tab::of(&app, "member@example.com");
}

#[test]
#[ignore = "needs Node and oidc-provider"]
fn there_is_always_an_admin_who_can_get_in() {
    let app = TestApp::start();
    let provider = Provider::start(&app);
    app.admin().put(SETTINGS, provider.settings(json!([{ "group": "root", "role": "ADMIN" }]))).is(200);
    provider.sign_in(&Tab::new(&app), &person("admin", &["root"])).is(303);
    Tab::of(&app, "admin@example.com");

    provider.sign_in(&Tab::new(&app), &person("lead", &["root"])).is(303);
    app.lead().delete(&format!("/api/v1/users/{}", app.cast.admin.id)).is(204);
    app.lead().delete(SETTINGS).refuses(409, "CONFLICT");
    provider.sign_in(&Tab::new(&app), &person("lead", &[])).is(303);
    assert_eq!(app.lead().get("/api/v1/me").is(200)["admin"], true);

    provider.sign_in(&Tab::new(&app), &person("kim", &["root"])).is(303);
    provider.sign_in(&Tab::new(&app), &person("lead", &[])).is(303);
    assert_eq!(app.lead().get("/api/v1/me").is(200)["admin"], false);
}

#[test]
#[ignore = "needs Node and oidc-provider"]
fn a_group_demotes_no_lead_and_giving_up_a_groups_role_is_confirmed() {
    let app = TestApp::start();
    let (provider, tab) = (Provider::start(&app), Tab::new(&app));
    let rules = json!([
        { "group": "root", "role": "ADMIN" },
        { "group": "root", "role": "MEMBER", "teamId": app.cast.team },
    ]);
    app.admin().put(SETTINGS, provider.settings(rules)).is(200);
    provider.sign_in(&tab, &person("lead", &["root"])).is(303);
    let me = || app.lead().get("/api/v1/me").is(200);
    assert_eq!(me()["teams"][0]["role"], "LEAD");

    let turning_off = tab.open("/admin/single-sign-on").form("/admin/single-sign-on/disconnect");
    let asked = Page::of(&tab.submit(&turning_off), 409);
    assert!(asked.text("#warning").contains("stop being an admin"));
    assert_eq!(me()["admin"], true);

    tab.submit(&asked.form_in("form")).is(303);
    assert_eq!(me()["admin"], false);
}
