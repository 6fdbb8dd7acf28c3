//! No mailbox here is signed in to, and no automation reads the IMAP ones, so nothing is ever contacted.

use super::*;
use crate::pages::tab::{Page, Tab};

fn outlook() -> Value {
    json!({ "provider": "outlook", "clientId": "client", "secret": "hunter2" })
}

#[test]
fn a_secret_is_never_shown_and_never_follows_a_new_address() {
    let app = TestApp::start();
    let account =
        json!({ "provider": "IMAP", "host": " Mail.Example.com ", "username": "legal", "secret": "hunter2" });
    let path = format!("/api/v1/mailboxes/{}", mailbox(&app, account));
    let saved = app.admin().patch(&path, json!({ "name": "Renamed" })).is(200);
    assert_eq!(
        [&saved["host"], &saved["port"], &saved["folder"]],
        [&json!("mail.example.com"), &json!(993), &json!("INBOX")]
    );
    assert!(!format!("{saved} {:?}", app.admin().items("/api/v1/audit")).contains("hunter2"));
    assert_eq!(app.lead().get(&path).is(200).get("host"), None);

    for (changes, cause) in [
        (json!({ "host": "other.example.com" }), "secret: must be given again"),
        (json!({ "host": "imap://example.com" }), "host: must be a host name"),
        (json!({ "username": "a\r\nb\0" }), "username:"),
        (json!({ "secret": "a\r\nb" }), "secret: must be one line"),
        (json!({ "teamIds": ["team_none"] }), "there is no team"),
        (json!({ "hots": "example.com" }), "unknown field"),
    ] {
        assert_mentions(&app.admin().patch(&path, changes).refuses(400, "INVALID_REQUEST")["detail"], cause);
    }
}

#[test]
fn only_a_team_that_is_granted_a_mailbox_reads_it_and_it_stays_while_one_does() {
    let app = TestApp::start();
    let others =
        mailbox(&app, with(outlook(), json!({ "name": "Theirs", "teamIds": [app.cast.other_team] })));
    let own = mailbox(&app, outlook());
    try_on_mail(&app, &others, "").refuses(403, "NOT_GRANTED");
    let on_repository = json!({ "connectionId": app.repository().id, "source": "mail.received", "filters": { "mailboxId": own } });
    app.try_automation(on_repository).refuses(400, "SOURCE_TARGET_MISMATCH");

    let made = try_on_mail(&app, &own, " from:legal@\n").is(201);
    assert_mentions(&made["sentence"], "When mail arrives in Legal inbox that matches from:legal@,");
    app.admin().delete(&format!("/api/v1/mailboxes/{own}")).refuses(409, "CONFLICT");
    app.admin().delete(&format!("/api/v1/mailboxes/{others}")).is(204);
}

#[test]
fn a_query_is_refused_if_it_cannot_be_read_and_else_matches_as_a_search_box_does() {
    let app = TestApp::start();
    let mailbox = mailbox(&app, outlook());
    for (query, cause) in [
        ("label:legal", "not understood outside Gmail"),
        ("subject:\"open", "not closed"),
        ("a) OR (b", "not closed"),
        ("from:(a OR b)", "only Gmail reads brackets"),
        ("from:", "needs something"),
        ("a OR", "ends in OR"),
        ("NOT draft", "with a minus"),
        ("from:a@example.com, b@example.com", "one address in each term"),
        ("subject:'signed copy'", "double quotation marks"),
    ] {
        assert_mentions(&try_on_mail(&app, &mailbox, query).refuses(400, "INVALID_FILTERS")["detail"], cause);
    }
    let payload = json!({
        "from": "joerg@example.com", "fromName": "Jörg Ö", "to": ["legal@example.com"], "cc": [],
        "subject": "Re: Signed copy", "text": "It is\nattached.", "attachments": [{ "name": "NDA.pdf" }],
    });
    for (query, matches) in [
        ("FROM:JÖRG to:legal@ has:attachment", true),
        ("subject:“signed copy” \"is attached\" filename:.pdf", true),
        ("from:sales@ OR from:joerg@ -cc:legal", true),
        ("\"re: signed\"", true),
        ("from:sales@ OR from:joerg@ draft", false),
        ("from:sales@ or from:*@example.com and filename:*.pdf", true),
        ("from:\"Jörg Ö <joerg@example.com>\" to:<legal@example.com>", true),
        ("\"signed or copy\"", false),
        ("-has:attachment", false),
        ("subject:attached", false),
    ] {
        let automation = id(&try_on_mail(&app, &mailbox, query).is(201));
        let tried = app.lead().post(
            &format!("/api/v1/automations/{automation}/test"),
            json!({ "sample": { "payload": payload } }),
        );
        assert_eq!(tried.is(200)["items"][0]["matches"], matches, "{query}");
    }
}

#[test]
fn a_mailbox_and_its_automation_are_made_in_the_browser() {
    let app = TestApp::start();
    let admin = Tab::of(&app, "admin@example.com");
    let form = admin.open("/mailboxes/new?provider=outlook").form("/mailboxes/new");
    let form = form
        .set("name", "Support")
        .set("clientId", "two words")
        .set("secret", "hunter2")
        .also("teamIds", &app.cast.team);
    let refused = Page::of(&admin.submit(&form), 422);
    assert!(refused.text(".field-error").contains("one word"));
    admin.submit(&refused.form("/mailboxes/new").set("clientId", "client")).is(303);
    assert!(admin.open("/mailboxes").text(".integration").contains("Not signed in"));

    let lead = Tab::of(&app, "lead@example.com");
    let grants = |team: &str| format!("/teams/{team}/grants");
    assert!(lead.open(&grants(&app.cast.team)).text(".facts").contains("Support"));
    assert!(admin.open(&grants(&app.cast.team)).text("main").contains("Support"));
    assert!(!admin.open(&grants(&app.cast.other_team)).text("main").contains("Support"));
    let editor = lead.open(&format!("/admin/automations/new?teamId={}&source=mail.received", app.cast.team));
    let form = editor.form("/admin/automations/new").set("name", "Tickets").set("templateId", RECORD_EVENT);
    let refused = Page::of(&lead.submit(&form.set("when.0.query", "is:unread").set("do", "save")), 422);
    assert_eq!(refused.attributes("[aria-invalid]", "value"), ["is:unread"]);
    lead.submit(&refused.form("/admin/automations/new").set("when.0.query", "to:help@").set("do", "save"))
        .is(303);
    app.polled();
    assert!(lead.open("/admin/automations").text(".row").contains("Nobody has signed in to the mailbox yet"));
}

#[test]
fn mail_waits_for_a_limit_by_default() {
    let app = TestApp::start();
    let made = try_on_mail(&app, &mailbox(&app, outlook()), "from:legal@example.com").is(201);
    assert_eq!(crate::defaults::limits(&made), json!([0, 500, false, "queue"]));
}
