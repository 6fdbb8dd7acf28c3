use std::io::{BufRead, Write};
use std::process::Command;

use sluicegate::clients::mail::{self, MAX_BODY_BYTES, Mail};
use sluicegate::clients::{ClientError, RetryAdvice};
use sluicegate::domain::integration::Smtp;
use sluicegate::domain::secret::Secret;

use super::{SOON, assert_fault, assert_passes, closed_port, handed_down, one_connection, this_test_again};
use crate::support::mailpit::Mailpit;
use crate::support::*;

fn smtp(config: Value) -> Smtp {
    serde_json::from_value(config).unwrap()
}

fn at(port: u16) -> Value {
    json!({ "host": "127.0.0.1", "port": port, "security": "none", "from": "gate@example.com" })
}

fn mail_to(recipients: &[&str]) -> Mail {
    Mail {
        to: recipients.iter().map(|address| address.parse().unwrap()).collect(),
        subject: "Deployed".into(),
        body: "All is well.".into(),
        message_id: "run_1/tell ops".into(),
        cause: None,
    }
}

fn send(config: Value, mail: &Mail) -> Result<(), ClientError> {
    block_on(mail::send(&smtp(config), None, mail))
}

#[test]
#[ignore = "needs Mailpit"]
fn mail_arrives_whole_and_its_text_adds_no_header() {
    let mailpit = Mailpit::start();
    let (long, cause) = ("ü".repeat(3000), format!("v1.{}", "c".repeat(200)));
    let mail = Mail {
        subject: "Größe\r\nBcc: other@example.com\n\nhello".into(),
        body: format!("one\r\n.\rtwo\n.\n{long}"),
        cause: Some(cause.clone()),
        ..mail_to(&["ops@example.com", "dev@example.com"])
    };
    send(mailpit.config(), &mail).unwrap();
    send(mailpit.config(), &mail_to(&["büro@example.com"])).unwrap();
    let [letter, second] = &mailpit.letters()[..] else { panic!("two letters should arrive") };
    assert_eq!(letter.parsed["Subject"], "Größe Bcc: other@example.com hello");
    assert_eq!(text(&letter.parsed["Text"]).trim_end(), format!("one\r\n.\r\ntwo\r\n.\r\n{long}"));
    assert_eq!(column(&letter.parsed["To"], "Address"), json!(["ops@example.com", "dev@example.com"]));
    assert_eq!(letter.header("bcc"), None);
    assert_eq!(letter.header("x-sluicegate-cause"), Some(cause.as_str()));
    assert_eq!(letter.header("auto-submitted"), Some("auto-generated"));
    assert_eq!(letter.header("message-id"), Some("<run_1/tell%20ops@example.com>"));
    assert_eq!(second.header("message-id"), letter.header("message-id"));
    assert_eq!(second.header("x-sluicegate-cause"), None);
}

#[test]
#[ignore = "needs Mailpit"]
fn the_test_signs_in_and_sends_nothing() {
    let mailpit =
        Mailpit::configured(&[("MP_SMTP_AUTH", "gate:right"), ("MP_SMTP_AUTH_ALLOW_INSECURE", "true")]);
    let account = smtp(with(mailpit.config(), json!({ "username": "gate" })));
    let test = |password: Option<&str>| block_on(mail::test(&account, password.map(Secret::new).as_ref()));
    assert!(test(Some("right")).unwrap().ends_with("without encryption and signed in as gate."));
    assert_fault(test(Some("wrong")), RetryAdvice::None, "refused the sign-in (535");
    assert_fault(test(None), RetryAdvice::None, "both a user name and a password");
    assert_fault(send(mailpit.config(), &mail_to(&["ops@example.com"])), RetryAdvice::None, "(530");
    assert!(mailpit.letters().is_empty());
}

#[test]
#[ignore = "needs Mailpit"]
fn a_refusal_delivers_to_nobody_and_says_whether_to_try_again() {
    let picky = Mailpit::configured(&[("MP_SMTP_ALLOWED_RECIPIENTS", "^ops@")]);
    let mail = mail_to(&["ops@example.com", "gone@example.com"]);
    assert_fault(send(picky.config(), &mail), RetryAdvice::None, "refused the recipient gone@example.com");
    assert_fault(
        send(with(picky.config(), json!({ "security": "starttls" })), &mail),
        RetryAdvice::None,
        "STARTTLS",
    );
    assert_fault(
        send(with(picky.config(), json!({ "security": "tls" })), &mail),
        RetryAdvice::None,
        "securely",
    );
    assert!(picky.letters().is_empty());
    let busy = Mailpit::configured(&[("MP_ENABLE_CHAOS", "true"), ("MP_CHAOS_TRIGGERS", "Sender:451:100")]);
    assert_fault(send(busy.config(), &mail), SOON, "(451");
}

#[test]
#[ignore = "needs Mailpit and openssl"]
#[cfg(target_os = "linux")]
fn encrypted_mail_goes_only_to_a_server_whose_certificate_is_trusted() {
    let mail = mail_to(&["ops@example.com"]);
    if let Some(config) = handed_down() {
        return send(serde_json::from_str(&config).unwrap(), &mail).unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let [certificate, key] =
        ["cert.pem", "key.pem"].map(|name| directory.path().join(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mail -addext subjectAltName=IP:127.0.0.1 \
                   -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl")
        .args(request.split(' '))
        .args(["-out", &certificate, "-keyout", &key])
        .output();
    assert!(made.unwrap().status.success());
    for (security, demand) in [("starttls", "MP_SMTP_REQUIRE_STARTTLS"), ("tls", "MP_SMTP_REQUIRE_TLS")] {
        let mailpit = Mailpit::configured(&[
            ("MP_SMTP_TLS_CERT", &certificate),
            ("MP_SMTP_TLS_KEY", &key),
            (demand, "true"),
        ]);
        let config = with(mailpit.config(), json!({ "security": security }));
        assert_fault(send(config.clone(), &mail), RetryAdvice::None, "trusts the server's certificate");
        assert_passes(this_test_again(&config.to_string()).env("SSL_CERT_FILE", &certificate));
        assert_eq!(mailpit.letters().len(), 1);
    }
}

#[test]
fn only_a_break_after_the_text_was_sent_is_unknown() {
    for (last_line, recourse) in [("DATA", SOON), (".", RetryAdvice::Unknown)] {
        let server = one_connection(move |stream| {
            let (mut out, mut in_text) = (stream.get_ref().try_clone().unwrap(), false);
            out.write_all(b"220 ready\r\n").unwrap();
            for line in stream.lines().map(Result::unwrap).take_while(|line| line != last_line) {
                if !in_text {
                    in_text = line == "DATA";
                    out.write_all(if in_text { b"354 go on\r\n" } else { b"250 fine\r\n" }).unwrap();
                }
            }
        });
        assert_fault(send(at(server.port()), &mail_to(&["ops@example.com"])), recourse, &server.to_string());
    }
}

#[test]
fn what_cannot_be_sent_is_refused_before_connecting() {
    let (_socket, closed) = closed_port();
    let send = |mail: Mail| send(at(closed.port()), &mail);
    assert_fault(send(mail_to(&["ops@example.com"])), SOON, "could not be reached");
    assert_fault(send(mail_to(&[])), RetryAdvice::None, "0 recipients");
    assert_fault(send(mail_to(&["ops@example.com"; 51])), RetryAdvice::None, "51 recipients");
    assert_fault(send(mail_to(&["a,b>@example.com"])), RetryAdvice::None, "a,b>@example.com");
    let body = "x".repeat(MAX_BODY_BYTES + 1);
    assert_fault(send(Mail { body, ..mail_to(&["ops@example.com"]) }), RetryAdvice::None, "Shorten");
}
