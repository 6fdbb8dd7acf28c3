//! Signing in, and the ways a sign-in ends.

use super::tab::{Page, Tab, destination};
use crate::support::*;

#[test]
fn signing_in_leads_to_the_page_that_was_asked_for() {
    let app = TestApp::start();
    let tab = Tab::new(&app);
    let login = tab.open(destination(&tab.get("/admin/decisions?outcome=STARTED"))).form("/login");

    let entered = tab.submit(&login.set("email", " Lead@Example.com ").set("password", PASSWORD));

    assert_eq!(destination(&entered), "/admin/decisions?outcome=STARTED");
    let cookie = entered.header("set-cookie").unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");
    assert!(tab.open("/account").text("main").contains("lead@example.com"));
}

#[test]
fn a_form_sent_after_the_sign_in_ended_leads_back_to_its_page() {
    let app = TestApp::start();
    let team = format!("/teams/{}", app.cast.team);
    let form = Tab::of(&app, "lead@example.com").open(&team).form(&team);
    let tab = Tab::new(&app);
    let sent_from =
        |page: &str| tab.send(&tab.posting(&form).header("referer", format!("{}{page}", app.url)));

    assert_eq!(
        destination(&sent_from(&format!("{team}?a=1"))),
        format!("/login?next=%2Fteams%2F{}%3Fa%3D1", app.cast.team)
    );
    // No link opens the page that answered another form.
    assert_eq!(destination(&sent_from(&format!("{team}/members"))), "/login");
}

#[test]
fn a_wrong_password_and_an_unknown_address_read_the_same() {
    let app = TestApp::start();
    let tab = Tab::new(&app);

    let [known, unknown] = ["lead@example.com", "unknown@example.com"].map(|email| {
        let page = Page::of(&tab.sign_in(email, "not the password"), 422);
        let form = page.form("/login");
        assert_eq!([form.value("email"), form.value("password")], [Some(email), Some("")]);
        page.text("main .notice-error")
    });

    assert_eq!(known, unknown);
    tab.get("/account").is(303);
}

#[test]
fn ten_wrong_passwords_hold_up_that_account_alone() {
    let app = TestApp::start();
    let tab = Tab::new(&app);
    for _ in 0..10 {
        tab.sign_in("lead@example.com", "not the password").is(422);
    }

    let held = Page::of(&tab.sign_in("LEAD@example.com", PASSWORD), 429);

    assert!(held.text("main .notice-error").contains("password attempts"));
    Tab::new(&app).sign_in("member@example.com", PASSWORD).is(303);
    app.advance(MINUTE);
    tab.sign_in("lead@example.com", PASSWORD).is(303);
}

#[test]
fn changing_a_password_ends_every_other_sign_in() {
    let app = TestApp::start();
    let [here, there] = [(); 2].map(|()| Tab::of(&app, "lead@example.com"));
    let copied = here.copy();
    let change = |current: &str| {
        let form = here.open("/account").form("/account/password").set("currentPassword", current);
        here.submit(&form.set("newPassword", "another long one").set("repeated", "another long one"))
    };

    change("not the password").is(422);
    there.get("/account").is(200);
    change(PASSWORD).is(303);

    assert_eq!([&here, &there, &copied].map(|tab| tab.get("/account").status), [200, 303, 303]);
    there.sign_in("lead@example.com", PASSWORD).is(422);
    there.sign_in("lead@example.com", "another long one").is(303);
}

#[track_caller]
fn assert_signed_out(tab: &Tab) {
    assert_eq!(destination(&tab.get("/runs")), "/login?next=%2Fruns");
    assert_eq!(destination(&tab.request("POST", "/account/tokens").send()), "/login");
    for (method, path) in [("GET", "/runs"), ("POST", "/account/tokens")] {
        let partial = tab.request(method, path).header("hx-request", true).send();
        assert_eq!((partial.status, partial.header("hx-redirect")), (401, Some("/login")));
    }
    let poll = tab.request("GET", "/runs").header("hx-request", true);
    let poll = poll.header("hx-current-url", "https://gate.example.com/runs?status=FAILED#top").send();
    assert_eq!(poll.header("hx-redirect"), Some("/login?next=%2Fruns%3Fstatus%3DFAILED"));
}

#[test]
fn a_sign_in_ends_with_signing_out_with_its_user_and_with_age() {
    let app = TestApp::start();
    let [leaving, removed, aging] =
        ["lead", "member", "partner"].map(|name| Tab::of(&app, &format!("{name}@example.com")));

    let copied = leaving.copy();
    leaving.submit(&leaving.open("/account").form("/logout")).is(303);
    assert_signed_out(&copied);

    app.admin().delete(&format!("/api/v1/users/{}", app.cast.member.id)).is(204);
    assert_signed_out(&removed);

    app.advance(DAY * 13);
    aging.get("/runs").is(200);
    app.advance(DAY * 2);
    assert_signed_out(&aging);
}

#[test]
fn next_never_leaves_the_site() {
    let app = TestApp::start();
    let admin = Tab::of(&app, "admin@example.com");
    let enable = "/admin/settings/workflow.inboundEventsEnabled/enable";

    for next in
        ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", " //example.com"]
    {
        let field = form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
        let tab = Tab::new(&app);
        let login = tab.open("/login").form("/login").set("next", next);
        let entered = tab.submit(&login.set("email", "lead@example.com").set("password", PASSWORD));
        let csrf = admin.csrf();
        let switch = admin.request("POST", enable).header("x-csrf-token", csrf);

        assert_eq!(destination(&entered), "/overview");
        assert_eq!(destination(&tab.get(&format!("/login?{field}"))), "/overview");
        assert_eq!(destination(&switch.form_encoded().body(&field).send()), "/admin/settings");
    }
}
