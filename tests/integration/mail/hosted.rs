use super::*;
use crate::pages::tab::{Tab, destination};
use crate::support::mail_api::MailApi;

const PROVIDERS: [&str; 2] = ["gmail", "outlook"];

/// An automation on a mailbox that is signed in to and already holds a message.
fn watching(provider: &'static str, query: &str) -> (TestApp, MailApi, String) {
    let app = TestApp::start();
    let api = MailApi::start(provider, &app.clock);
    api.deliver(&letter("legal@example.com", "From before"));
    let mailbox = mailbox(&app, with(api.account(), json!({ "refreshToken": "refresh-0" })));
    let automation = on_mail(&app, &mailbox, query);
    assert_eq!(stall(&app, &automation), Value::Null);
    (app, api, automation)
}

/// Goes to the service and consents, and returns the path that it sends the browser back to.
fn consent(app: &Gate, tab: &Tab, mailbox: &str) -> String {
    let consented =
        Request::new("GET", destination(&tab.get(&format!("/mailboxes/{mailbox}/sign-in")))).send();
    consented.header("location").unwrap().strip_prefix(&app.url).unwrap().to_owned()
}

#[test]
fn new_mail_is_taken_oldest_first_ten_a_poll_and_once() {
    for provider in PROVIDERS {
        let (app, api, _) = watching(provider, "from:legal@");
        let wanted = Vec::from_iter((1..=13).map(|number| format!("Contract {number}")));
        for subject in &wanted {
            api.deliver(&letter("legal@example.com", subject));
            api.deliver(&letter("sales@example.com", "Offer"));
        }
        app.poll_after(INTERVAL);
        assert_eq!(subjects(&app), wanted[..10], "{provider}");
        app.poll_after(INTERVAL);
        let logged = app.database.rows("deliveries");
        (0..3).for_each(|_| app.poll_after(HOUR));
        assert_eq!((subjects(&app), app.database.rows("deliveries")), (wanted, logged), "{provider}");
    }
}

#[test]
fn a_message_that_fails_or_shows_up_late_is_not_lost() {
    for provider in PROVIDERS {
        let (app, api, automation) = watching(provider, "");
        let early = app.clock.now();
        app.poll_after(INTERVAL);
        ["One", "Two", "Three"].iter().for_each(|subject| api.deliver(&letter("a@example.com", subject)));
        api.state().unreadable = Some(2);
        app.poll_after(DAY);
        assert_eq!(subjects(&app), ["One"]);
        assert_mentions(&stall(&app, &automation)["reason"], "answered 503");

        api.state().unreadable = None;
        app.poll_after(INTERVAL);
        api.deliver_at(early, &letter("a@example.com", "Indexed late"));
        app.poll_after(INTERVAL);
        assert_eq!(subjects(&app), ["One", "Two", "Three", "Indexed late"], "{provider}");
    }
}

#[test]
fn tokens_are_kept_while_they_last_and_renewed_when_they_expire_or_are_withdrawn() {
    for provider in PROVIDERS {
        let (app, api, automation) = watching(provider, "");
        app.poll_after(INTERVAL);
        assert_eq!(api.state().tokens_issued, 1);
        app.poll_after(HOUR);
        api.state().access_token = None;
        app.poll_after(INTERVAL);
        assert_eq!(stall(&app, &automation), Value::Null);
        assert_eq!(api.state().tokens_issued, 3);
    }
}

#[test]
fn a_revoked_sign_in_stalls_until_an_admin_signs_in_again() {
    for provider in PROVIDERS {
        let (app, api, automation) = watching(provider, "");
        api.state().refresh_token = None;
        api.deliver(&letter("a@example.com", "Meanwhile"));
        app.poll_after(HOUR);
        assert_eq!(stall(&app, &automation)["code"], "MAILBOX_SIGN_IN");
        let tab = Tab::of(&app, "admin@example.com");
        assert!(tab.open("/mailboxes").text(".notice").contains("sign in again"));

        let back = consent(&app, &tab, &id(&app.admin().items("/api/v1/mailboxes")[0]));
        assert_eq!(destination(&tab.get(&back)), "/mailboxes");
        app.polled();
        assert_eq!((subjects(&app), stall(&app, &automation)), (vec!["Meanwhile".to_owned()], Value::Null));
    }
}

#[test]
fn a_sign_in_is_finished_only_by_who_began_it_and_in_time() {
    let app = TestApp::start();
    let api = MailApi::start("gmail", &app.clock);
    let mailbox = mailbox(&app, api.account());
    let promote = app.admin().patch(&format!("/api/v1/users/{}", app.cast.lead.id), json!({ "admin": true }));
    promote.is(200);
    let (admin, other) = (Tab::of(&app, "admin@example.com"), Tab::of(&app, "lead@example.com"));
    assert_mentions(&test_of(&app, &mailbox)["message"], "Nobody has signed in");

    let back = consent(&app, &admin, &mailbox);
    other.get(&back).is(400);
    admin.get("/mailboxes/callback?error=access_denied").is(400);
    app.advance(MINUTE * 16);
    admin.get(&back).is(400);
    assert_eq!(api.state().tokens_issued, 0);

    admin.get(&consent(&app, &admin, &mailbox)).is(303);
    assert_eq!(test_of(&app, &mailbox)["message"], "Signed in, and can read legal@example.com.");
}

#[test]
fn a_new_interval_holds_at_once() {
    let (app, api, _) = watching("gmail", "");
    app.set("mail.pollIntervalSeconds", json!(60));
    app.polled();
    api.deliver(&letter("a@example.com", "Soon"));
    app.poll_after(SECOND * 59);
    assert!(subjects(&app).is_empty());
    app.poll_after(SECOND);
    assert_eq!(subjects(&app), ["Soon"]);
}

#[test]
fn gmail_searches_by_its_own_operators() {
    let (app, api, automation) = watching("gmail", "is:important");
    assert!(api.state().last_search.starts_with("INBOX (is:important) after:"));
    app.change_automation(&automation, json!({ "filters": { "mailboxId": id(&app.admin().items("/api/v1/mailboxes")[0]), "query": "label:legal" } }));
    app.polled();
    assert!(api.state().last_search.starts_with("ALL (label:legal) after:"));

    api.deliver(&letter("a@example.com", "Labelled"));
    app.poll_after(INTERVAL);
    assert_eq!(subjects(&app), ["Labelled"]);
}

#[test]
fn outlook_finds_a_folder_by_its_path() {
    let app = TestApp::start();
    let api = MailApi::start("outlook", &app.clock);
    for (folder, said) in [("Inbox / Bob's", "can read the folder"), ("Inbox/Gone", "has no folder Gone")] {
        let token = api.state().refresh_token.clone();
        let mailbox = mailbox(
            &app,
            with(api.account(), json!({ "name": folder, "folder": folder, "refreshToken": token })),
        );
        assert_mentions(&test_of(&app, &mailbox)["message"], said);
    }
}

#[test]
fn a_huge_message_still_brings_its_text_and_the_names_of_its_files() {
    for provider in PROVIDERS {
        let (app, api, _) = watching(provider, "");
        api.deliver(&huge_letter());
        app.poll_after(INTERVAL);
        let body = app.last_delivery()["body"].clone();
        assert_eq!((&body["text"], &body["truncated"]), (&json!("All of them."), &json!(true)), "{provider}");
        assert_eq!(body["attachments"][0]["name"], "scans.pdf", "{provider}");
    }
}

#[test]
fn mail_that_the_automations_own_run_sent_is_a_loop() {
    let (app, api, _) = watching("outlook", "");
    api.deliver(&letter("a@example.com", "First"));
    app.poll_after(INTERVAL);
    let run = id(&app.only_run());
    let marker = app.engine.app_state.vault.cause_marker(&run.parse().unwrap());

    for marker in [marker, format!("{run}.0000")] {
        api.deliver(&format!("x-sluicegate-cause:\r\n {marker}\r\n{}", letter("gate@example.com", "Answer")));
    }
    app.poll_after(INTERVAL);
    assert_eq!(column(&json!(app.decisions()), "outcome"), json!(["STARTED", "SUPPRESSED_LOOP", "STARTED"]));
}

#[test]
fn mail_from_while_the_grant_was_withdrawn_or_the_automation_off_is_never_read() {
    let (app, api, automation) = watching("outlook", "");
    let path = format!("/api/v1/mailboxes/{}", id(&app.admin().items("/api/v1/mailboxes")[0]));
    let grant = |teams: Value| {
        app.admin().patch(&path, json!({ "teamIds": teams })).is(200);
        app.polled();
    };
    grant(json!([]));
    assert_eq!(stall(&app, &automation)["code"], "MAILBOX_NOT_GRANTED");
    api.deliver(&letter("a@example.com", "Not theirs"));
    grant(json!([app.cast.team]));
    app.poll_after(INTERVAL);

    app.change_automation(&automation, json!({ "enabled": false }));
    api.deliver(&letter("a@example.com", "While off"));
    app.change_automation(&automation, json!({ "enabled": true }));
    app.polled();
    api.deliver(&letter("a@example.com", "Theirs"));
    app.lead().post(&format!("/api/v1/automations/{automation}/poll"), json!({})).is(202);
    app.polled();
    assert_eq!(subjects(&app), ["Theirs"]);
}

#[test]
fn messages_enclosed_to_any_depth_are_one_attachment() {
    let (app, api, _) = watching("outlook", "");
    for level in [
        "Content-Type: message/rfc822\r\n\r\n",
        "Content-Type: Message/ (of mail) \"GLOBAL\"\r\n\r\n",
        "Content-Type: multipart/digest; boundary=b\r\n\r\n--b\r\n\r\n",
    ] {
        api.deliver(&format!("Subject: Deep\r\n{}Hello\r\n", level.repeat(60_000)));
    }
    api.deliver(
        "Subject: Fwd: eu/global\r\nContent-Type: multipart/mixed; boundary=\"a/digest\"\r\n\r\n\
         --a/digest\r\n\r\nSee https://example.com/digest\r\n\
         --a/digest\r\nContent-Type: message/rfc822\r\n\r\nSubject: Inner\r\n\r\nHello\r\n--a/digest--\r\n",
    );
    app.poll_after(INTERVAL);

    assert_eq!(subjects(&app), ["Deep", "Deep", "Deep", "Fwd: eu/global"]);
    let forwarded = app.last_delivery()["body"].clone();
    assert_eq!(forwarded["truncated"], false);
    assert_eq!(forwarded["text"], "See https://example.com/digest");
    assert_eq!(forwarded["attachments"][0]["type"], "message/rfc822");

    let endless = "--b\r\nContent-Type: multipart/mixed; boundary=never\r\n\r\n".repeat(50_000);
    api.deliver(&format!("Content-Type: multipart/mixed; boundary=b\r\n\r\n{endless}"));
    app.poll_after(INTERVAL);
    assert_eq!(app.last_delivery()["body"]["truncated"], true);
}

#[test]
fn a_stall_that_lasts_raises_one_alert_which_ends_with_it() {
    let (app, api, _) = watching("gmail", "");
    let after_a_poll = |query: &str| {
        app.poll_after(INTERVAL);
        block_on(app.engine.listen_for_silence()).unwrap();
        app.lead().items(&format!("/api/v1/alerts{query}"))
    };
    api.deliver(&letter("a@example.com", "One"));
    api.state().unreadable = Some(1);
    assert!(after_a_poll("").is_empty());

    let raised = after_a_poll("");
    assert_eq!(raised[0]["kind"], "STALLED");
    assert_mentions(&raised[0]["text"], "answered 503");
    assert_eq!(after_a_poll("").len(), 1);

    api.state().unreadable = None;
    assert!(after_a_poll("?dismissed=false").is_empty());
}
