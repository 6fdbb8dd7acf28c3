//! Nobody loses a role by accident.

use super::tab::{Page, Tab, destination};
use crate::support::*;

fn role(app: &Gate, user: &str) -> Value {
    let members = app.admin().items(&format!("/api/v1/teams/{}/members", app.cast.team));
    members
        .iter()
        .find(|member| member["userId"] == user)
        .map_or(Value::Null, |member| member["role"].clone())
}

/// The question that the reply asks, and the page that asks it.
#[track_caller]
fn question(reply: &Reply) -> (String, Page) {
    let page = Page::of(reply, 409);
    (page.text("#warning"), page)
}

#[test]
fn adding_a_lead_again_leaves_them_a_lead() {
    let app = TestApp::start();
    let (team, lead, member) = (format!("/teams/{}", app.cast.team), &app.cast.lead, &app.cast.member);
    let (tab, members) = (Tab::of(&app, &app.cast.admin.email), format!("{team}/members"));

    tab.submit(&tab.open(&team).form(&members).set("email", " Lead@Example.com")).is(303);
    assert_eq!(role(&app, &lead.id), "LEAD");
    assert!(tab.open(&team).text(".notice").contains("lead@example.com is already a lead"));
    tab.submit(&tab.open(&team).form(&members).set("email", &member.email).set("role", "LEAD")).is(303);
    assert_eq!(role(&app, &member.id), "LEAD");

    let post = |body: Value| app.admin().post(&format!("/api/v1{members}"), body).is(201)["role"].clone();
    assert_eq!(post(json!({ "email": lead.email })), "LEAD");
    assert_eq!(post(json!({ "userId": app.cast.outsider.id })), "MEMBER");
    // The API changes a role that is named, and asks nothing, even of the last lead.
    for person in [lead, member] {
        assert_eq!(post(json!({ "userId": person.id, "role": "MEMBER" })), "MEMBER");
    }
}

#[test]
fn a_form_that_is_only_redrawn_gives_no_role() {
    let app = TestApp::start();
    let (tab, team) = (Tab::of(&app, &app.cast.lead.email), format!("/teams/{}", app.cast.team));
    let form = tab.open(&team).form(&format!("{team}/members")).set("email", &app.cast.outsider.email);

    let page = Page::of(&tab.submit(&form.set("redraw", "true")), 422);

    assert_eq!(page.attributes("[name=email]", "value"), [app.cast.outsider.email.as_str()]);
    assert_eq!(role(&app, &app.cast.outsider.id), Value::Null);
}

#[test]
fn losing_ones_own_role_or_the_last_lead_is_confirmed_as_things_stand() {
    let app = TestApp::start();
    let (team, lead, member) = (format!("/teams/{}", app.cast.team), &app.cast.lead, &app.cast.member);
    let action = |user: &str, verb: &str| format!("{team}/members/{user}/{verb}");
    let set_role = |role: &str| {
        app.admin()
            .post(&format!("/api/v1{team}/members"), json!({ "userId": member.id, "role": role }))
            .is(201)
    };
    let (own, admin) = (Tab::of(&app, &lead.email), Tab::of(&app, &app.cast.admin.email));
    set_role("LEAD");

    let removal = own.open(&team).form(&action(&lead.id, "remove"));
    assert!(question(&own.submit(&removal)).0.starts_with("You will stop being a lead of"));
    let demotion = own.open(&team).form(&action(&lead.id, "role")).set("role", "MEMBER");
    let (warning, asked) = question(&own.submit(&demotion));
    assert!(warning.contains("cannot undo") && !warning.contains("no lead"), "{warning}");

    // The other lead goes while this question and the admin's page are open.
    let stale = admin.open(&format!("/admin/users/{}", lead.id)).form_in("form[action$='/remove']");
    set_role("MEMBER");
    assert!(question(&admin.submit(&stale)).0.contains("will have no lead"));
    assert!(own.submit(&asked.form_in("form")).status >= 400);
    assert_eq!(role(&app, &lead.id), "LEAD");

    let demotion = own.open(&team).form(&action(&lead.id, "role")).set("role", "MEMBER");
    let (warning, asked) = question(&own.submit(&demotion.set("confirmed", &warning)));
    assert!(warning.contains("will have no lead"), "{warning}");
    assert_eq!(destination(&own.submit(&asked.form_in("form"))), team);
    assert_eq!(role(&app, &lead.id), "MEMBER");

    // A stale role select does not bring back someone who was removed.
    let promotion = admin.open(&team).form(&action(&member.id, "role")).set("role", "LEAD");
    admin.submit(&admin.open(&team).form(&action(&member.id, "remove"))).is(303);
    assert!(admin.submit(&promotion).status >= 400);
    assert_eq!(role(&app, &member.id), Value::Null);
}

#[test]
fn an_admin_confirms_before_they_stop_being_one() {
    let app = TestApp::start();
    app.admin().patch(&format!("/api/v1/users/{}", app.cast.member.id), json!({ "admin": true })).is(200);
    let (tab, page) = (Tab::of(&app, &app.cast.admin.email), format!("/admin/users/{}", app.cast.admin.id));

    let form = tab.open(&page).form(&format!("{page}/admin")).set("admin", "false");
    let (warning, asked) =
        question(&tab.send(&tab.posting(&form).header("referer", format!("{}{page}", app.url))));
    assert!(warning.contains("stop being an admin"), "{warning}");
    assert_eq!(asked.attributes("form a", "href"), [page]);
    assert_eq!(app.admin().get("/api/v1/me").is(200)["admin"], true);

    assert_eq!(destination(&tab.submit(&asked.form_in("form"))), "/account");
    assert_eq!(app.admin().get("/api/v1/me").is(200)["admin"], false);
}
