//! Sign-ins, tokens and one-time links: when they work and when they end.

use std::net::IpAddr;

use sluicegate::domain::problem::{Code, Problem};
use sluicegate::domain::secret::Secret;
use sluicegate::manage::users::{self, PasswordChange};
use sluicegate::manage::{Caller, access};
use sluicegate::store::tokens::TokenKind;

use crate::support::*;

fn sign_in_from(app: &TestApp, email: &str, password: &str, host: u8) -> Result<Secret, Problem> {
    block_on(access::sign_in(
        &app.engine,
        email,
        Secret::new(password),
        Some(IpAddr::from([192, 0, 2, host])),
    ))
}

fn sign_in(app: &TestApp, email: &str) -> Secret {
    sign_in_from(app, email, PASSWORD, 1).unwrap()
}

fn caller(app: &TestApp, session: &Secret) -> Option<Caller> {
    block_on(access::authenticate(app.engine.clone(), TokenKind::Session, session.clone())).ok()
}

#[test]
fn a_sign_in_ends_on_signing_out_and_after_fourteen_days() {
    let app = TestApp::start();
    let (first, second) = (sign_in(&app, " Lead@Example.COM "), sign_in(&app, &app.cast.lead.email));

    block_on(access::sign_out(&app.engine, first.clone())).unwrap();
    app.advance(DAY * 13);
    assert_eq!([&first, &second].map(|session| caller(&app, session).is_some()), [false, true]);
    app.advance(DAY);
    assert!(caller(&app, &second).is_none());
}

#[test]
fn a_changed_password_ends_every_other_sign_in() {
    let app = TestApp::start();
    let member = &app.cast.member;
    let (here, elsewhere) = (sign_in(&app, &member.email), sign_in(&app, &member.email));
    let change =
        PasswordChange { current_password: Secret::new(PASSWORD), new_password: Secret::new("a newer one") };

    let renewed = block_on(users::change_own_password(&caller(&app, &here).unwrap(), change)).unwrap();
    assert_eq!(
        [&here, &elsewhere, &renewed].map(|session| caller(&app, session).is_some()),
        [false, false, true]
    );
    assert_eq!(sign_in_from(&app, &member.email, PASSWORD, 1).unwrap_err().code, Code::Unauthenticated);

    app.admin()
        .patch(&format!("/api/v1/users/{}", member.id), json!({ "password": "set by an admin" }))
        .is(200);
    assert!(caller(&app, &renewed).is_none());
    assert!(sign_in_from(&app, &member.email, "set by an admin", 1).is_ok());
}

#[test]
fn a_removed_user_or_role_or_token_stops_working_at_once() {
    let app = TestApp::start();
    let (session, team) = (sign_in(&app, &app.cast.member.email), format!("/api/v1/teams/{}", app.cast.team));

    app.admin().delete(&format!("/api/v1/users/{}", app.cast.member.id)).is(204);
    assert!(caller(&app, &session).is_none());
    app.member().get("/api/v1/me").refuses(401, "UNAUTHENTICATED");

    app.admin().delete(&format!("{team}/members/{}", app.cast.lead.id)).is(204);
    app.lead().get(&team).refuses(404, "NOT_FOUND");

    let token = app.lead().post("/api/v1/tokens", json!({ "name": "Deploys" })).is(201);
    app.holder_of(text(&token["secret"])).get("/api/v1/me").is(200);
    app.lead().delete(&format!("/api/v1/tokens/{}", id(&token))).is(204);
    app.holder_of(text(&token["secret"])).get("/api/v1/me").refuses(401, "UNAUTHENTICATED");
}

#[test]
fn a_sign_in_is_no_api_token_and_the_last_admin_stays() {
    let app = TestApp::start();
    let admin = format!("/api/v1/users/{}", app.cast.admin.id);

    app.holder_of(sign_in(&app, &app.cast.admin.email).expose()).get("/api/v1/me").is(401);
    assert!(caller(&app, &Secret::new(&app.cast.admin.token)).is_none());
    app.admin().patch(&admin, json!({ "admin": false })).refuses(409, "CONFLICT");
    app.admin().delete(&admin).refuses(409, "CONFLICT");
}

#[test]
fn guesses_at_one_account_are_throttled_from_any_address() {
    let app = TestApp::start();
    let unknown = sign_in_from(&app, "nobody@example.com", "a guess", 1).unwrap_err();
    for host in 1..=10 {
        assert_eq!(sign_in_from(&app, "LEAD@example.com", "a guess", host).unwrap_err(), unknown);
    }

    let throttled = sign_in_from(&app, &app.cast.lead.email, PASSWORD, 11).unwrap_err();
    assert_eq!((throttled.code, throttled.retry_after.is_some()), (Code::RateLimited, true));
    sign_in(&app, &app.cast.member.email);
    app.advance(MINUTE);
    sign_in(&app, &app.cast.lead.email);
}

#[test]
fn one_address_is_throttled_across_accounts() {
    let app = TestApp::start();
    for _ in 0..30 {
        assert_eq!(
            sign_in_from(&app, "not an address", "a guess", 9).unwrap_err().code,
            Code::Unauthenticated
        );
    }
    assert_eq!(sign_in_from(&app, &app.cast.lead.email, PASSWORD, 9).unwrap_err().code, Code::RateLimited);
    sign_in(&app, &app.cast.lead.email);
}

#[test]
fn a_sign_in_link_works_once_and_for_a_day() {
    let app = TestApp::start();
    let operator = Caller::operator(app.engine.clone());
    let [used, unused] = [(); 2].map(|()| {
        let link = block_on(access::sign_in_link(&operator, app.cast.lead.id.parse().unwrap())).unwrap();
        Secret::new(link.split_once("token=").unwrap().1)
    });
    let follow = |link: &Secret| block_on(access::follow_link(&app.engine, link.clone()));

    assert_eq!(caller(&app, &follow(&used).unwrap()).unwrap().user.unwrap().as_str(), app.cast.lead.id);
    assert!(follow(&used).is_err());
    app.advance(DAY);
    assert!(follow(&unused).is_err());
}
