use super::*;
use crate::pages::tab::Tab;
use crate::support::dovecot::{Dovecot, Trouble};

/// An automation on an inbox that already holds a message.
fn watching(query: &str) -> (TestApp, Dovecot, String) {
    let (app, server) = (TestApp::start(), Dovecot::start());
    server.deliver("INBOX", &letter("a@example.com", "From before"));
    let automation = on_mail(&app, &mailbox(&app, server.account()), query);
    assert_eq!(stall(&app, &automation), Value::Null);
    (app, server, automation)
}

fn deliver(server: &Dovecot, subjects: &[&str]) {
    subjects.iter().for_each(|subject| server.deliver("INBOX", &letter("a@example.com", subject)));
}

#[test]
#[ignore = "needs Dovecot"]
fn the_first_poll_starts_nothing_and_new_mail_is_decoded_once_and_left_unread() {
    let (app, server, _) = watching("");
    app.poll_after(INTERVAL);
    assert!(app.decisions().is_empty());

    server.deliver(
        "INBOX",
        "From: =?ISO-8859-1?Q?J=F6rg?= <Joerg@Example.com>\r\nSubject: =?UTF-8?B?VmVydHLDpGdl?=\r\n =?UTF-8?Q?_2027?=\r\n\
         Content-Type: text/html; charset=windows-1252\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n\
         <p>Gr=FC=DFe, 5 =80 &amp; mehr</p>\r\n",
    );
    (0..3).for_each(|_| app.poll_after(INTERVAL));

    assert_mentions(&app.decisions()[0]["summary"], "Mail from joerg@example.com: Verträge 2027 (");
    assert_mentions(&app.only_run()["inputs"]["description"], "«Grüße, 5 € & mehr»");
    assert_eq!(
        (app.last_delivery()["body"]["fromName"].clone(), app.database.rows("deliveries")),
        (json!("Jörg"), 1)
    );
    let status = server.run(&["STATUS INBOX (UNSEEN)"]);
    assert!(status.contains("(UNSEEN 2)"), "{status}");
}

#[test]
#[ignore = "needs Dovecot"]
fn a_poll_takes_ten_that_match_and_logs_why_the_others_did_not() {
    let (app, server, _) = watching("From: legal@ -subject:draft");
    for number in 1..=12 {
        server.deliver("INBOX", &letter("sales@example.com", &format!("Offer {number}")));
        server.deliver("INBOX", &letter("Legal@example.com", &format!("Contract {number}")));
    }
    server.deliver("INBOX", &letter("legal@example.com", "A DRAFT"));

    app.poll_after(INTERVAL);
    assert_eq!(subjects(&app).len(), 10);
    app.poll_after(INTERVAL);
    assert_eq!(subjects(&app), Vec::from_iter((1..=12).map(|number| format!("Contract {number}"))));
    assert_mentions(&app.last_delivery()["trace"][0]["reason"], "expected -subject:draft, found A DRAFT");
}

#[test]
#[ignore = "needs Dovecot"]
fn a_fetch_that_fails_keeps_what_came_before_and_loses_nothing() {
    for trouble in [Trouble::Refuse("UID FETCH 3 "), Trouble::HangUp("UID FETCH 3 ")] {
        let (app, server, automation) = watching("");
        deliver(&server, &["One", "Two", "Three"]);
        server.trouble(Some(trouble));
        (0..2).for_each(|_| app.poll_after(INTERVAL));
        assert_eq!(subjects(&app), ["One"]);
        assert_eq!(stall(&app, &automation)["code"], "MAILBOX_UNAVAILABLE");

        server.trouble(None);
        (0..2).for_each(|_| app.poll_after(INTERVAL));
        assert_eq!(subjects(&app), ["One", "Two", "Three"]);
        assert_eq!((stall(&app, &automation), app.database.rows("deliveries")), (Value::Null, 3));
    }
}

#[test]
#[ignore = "needs Dovecot"]
fn a_new_uidvalidity_neither_repeats_nor_loses_mail() {
    const FOLDER: &str = "Vertr&AOQ-ge";
    let (app, server) = (TestApp::start(), Dovecot::start());
    let deliver = |subject| server.deliver(FOLDER, &letter("a@example.com", subject));
    let validity = || {
        server.run(&[&format!("STATUS {FOLDER} (UIDVALIDITY)")]).split("(UIDVALIDITY").nth(1).unwrap()[..12]
            .to_owned()
    };
    server.run(&[&format!("CREATE {FOLDER}")]);
    ["Dropped", "From before"].into_iter().for_each(deliver);
    on_mail(&app, &mailbox(&app, with(server.account(), json!({ "folder": "Verträge" }))), "");
    deliver("Decided");
    app.poll_after(INTERVAL);

    deliver("Just before the change");
    let (before, copy) = (validity(), format!("COPY 2:* {FOLDER}"));
    server.run(&[&format!("RENAME {FOLDER} Old"), &format!("CREATE {FOLDER}"), "SELECT Old", &copy]);
    assert_ne!(validity(), before);
    server.deliver(
        FOLDER,
        &format!("Date: Mon, 1 Jan 2001 10:00:00 +0000\r\n{}", letter("a@example.com", "Stamped anew")),
    );
    deliver("Just after the change");
    app.poll_after(INTERVAL);
    deliver("Later");
    (0..2).for_each(|_| app.poll_after(INTERVAL));

    assert_eq!(subjects(&app), ["Decided", "Just before the change", "Just after the change", "Later"]);
}

#[test]
#[ignore = "needs Dovecot"]
fn a_server_that_goes_silent_shows_as_unhealthy_and_loses_nothing() {
    let (app, server, automation) = watching("");
    deliver(&server, &["One", "Two"]);
    server.trouble(Some(Trouble::GoSilent("UID FETCH 3 ")));
    app.advance(INTERVAL);
    eventually("the server to go silent", || server.has_gone_silent().then_some(()));
    app.advance(MINUTE * 4);
    app.polled();

    assert_eq!(stall(&app, &automation)["code"], "TIMED_OUT");
    let row = Tab::of(&app, "member@example.com").open("/admin/automations").text(".row");
    assert!(row.contains("Stalled") && row.contains("did not finish answering within 4 minutes"), "{row}");
    server.trouble(None);
    (0..2).for_each(|_| app.poll_after(INTERVAL));
    assert_eq!(subjects(&app), ["One", "Two"]);
    assert_eq!(stall(&app, &automation), Value::Null);
}

#[test]
#[ignore = "needs Dovecot"]
fn an_empty_folder_a_broken_message_and_a_huge_one_hold_nothing_up() {
    let (app, server) = (TestApp::start(), Dovecot::start());
    let automation = on_mail(&app, &mailbox(&app, server.account()), "");
    app.poll_after(INTERVAL);
    assert_eq!(stall(&app, &automation), Value::Null);
    server.deliver("INBOX", "\r\n\r\nno headers {5}\r\n");
    server.deliver("INBOX", &huge_letter());
    app.poll_after(INTERVAL);

    assert_mentions(&app.decisions()[1]["summary"], "Mail from no sender: (no subject) (");
    let body = app.last_delivery()["body"].clone();
    assert_eq!((&body["text"], &body["truncated"]), (&json!("All of them."), &json!(true)));
}

#[test]
#[ignore = "needs Dovecot"]
fn a_wrong_password_or_folder_is_named_and_fixing_it_polls_at_once() {
    let (app, server, automation) = watching("");
    let mailbox = id(&app.admin().items("/api/v1/mailboxes")[0]);
    let change = |members| {
        app.admin().patch(&format!("/api/v1/mailboxes/{mailbox}"), members).is(200);
        app.polled();
    };
    change(json!({ "secret": "wrong" }));
    assert_eq!(stall(&app, &automation)["code"], "MAILBOX_SIGN_IN");
    deliver(&server, &["Meanwhile"]);
    change(json!({ "secret": dovecot::PASSWORD, "folder": "Nowhere" }));
    assert_mentions(&test_of(&app, &mailbox)["message"], "The folder Nowhere could not be opened");

    change(json!({ "folder": "INBOX" }));
    assert_eq!(subjects(&app), ["Meanwhile"]);
    assert_mentions(&test_of(&app, &mailbox)["message"], "holds 2 messages");
}

#[test]
#[ignore = "needs Dovecot"]
fn encryption_works_with_a_trusted_certificate_and_with_no_other() {
    let (app, server) = (TestApp::start(), Dovecot::start());
    let mailboxes = [("tls", server.tls), ("starttls", server.plain)].map(|(security, address)| {
        mailbox(
            &app,
            with(server.account(), json!({ "name": security, "security": security, "port": address.port() })),
        )
    });
    for mailbox in &mailboxes {
        assert_mentions(&test_of(&app, mailbox)["message"], "could not be reached securely");
    }

    let (database, token) = (app.database.clone(), app.cast.admin.token.clone());
    drop(app);
    // A child that another test is spawning may still hold a copy of the lock, so it gets a new file.
    std::fs::remove_file(database.directory().join("server.lock")).ok();
    let mut trusting = Running::spawn(command(&database).env("SSL_CERT_FILE", server.certificate()));
    let url = trusting.printed_after("Sluicegate is listening on ");
    for mailbox in &mailboxes {
        let test = Request::new("POST", format!("{url}/api/v1/mailboxes/{mailbox}/test"));
        assert_mentions(
            &test.header("authorization", format!("Bearer {token}")).send().is(200)["message"],
            "Signed in",
        );
    }
}
