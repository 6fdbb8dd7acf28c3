//! Slack against its fake, and with it what all the JSON clients share.

use sluicegate::clients::slack::{self, PostedMessage};
use sluicegate::clients::{ClientError, RetryAdvice};
use sluicegate::domain::integration::SlackApi;
use sluicegate::domain::secret::Secret;

use super::{SOON, assert_fault, closed_port, hangs_up};
use crate::support::slack_api::{FakeSlack, Mishap};
use crate::support::*;

fn api(config: Value) -> SlackApi {
    serde_json::from_value(config).unwrap()
}

fn post(config: Value, channel: &str, thread: Option<&str>) -> Result<PostedMessage, ClientError> {
    block_on(slack::post(&api(config), &Secret::new(FakeSlack::TOKEN), channel, "Größe &lt; 3", thread))
}

fn post_to(url: &str) -> Result<PostedMessage, ClientError> {
    post(json!({ "baseUrl": url }), "#deploys", None)
}

#[test]
fn a_post_says_where_it_went_and_can_be_answered_in_its_thread() {
    let fake = FakeSlack::start();
    let first = post(fake.config(), "#deploys", None).unwrap();
    let second = post(fake.config(), &first.channel, Some(&first.ts)).unwrap();
    let message = json!({ "channel": FakeSlack::CHANNEL_ID, "text": "Größe &lt; 3", "ts": first.ts });
    assert_eq!(
        fake.messages(),
        [message.clone(), with(message, json!({ "ts": second.ts, "thread_ts": first.ts }))]
    );
}

#[test]
fn each_failure_says_whether_the_message_may_have_been_posted() {
    let fake = FakeSlack::start();
    assert_fault(post(fake.config(), "#nowhere", None), RetryAdvice::None, "no channel #nowhere");
    for (mishap, recourse, part) in [
        (Mishap::Error("not_in_channel"), RetryAdvice::None, "Invite it"),
        (Mishap::Error("is_archived"), RetryAdvice::None, "archived"),
        (Mishap::Error("missing_scope"), RetryAdvice::None, "chat:write"),
        (Mishap::Error("restricted_action"), RetryAdvice::None, "restricted_action"),
        (Mishap::Error("service_unavailable"), SOON, "unavailable"),
        (Mishap::Error("fatal_error"), RetryAdvice::Unknown, "fatal_error"),
        (Mishap::RateLimited(7), RetryAdvice::Retry(7 * SECOND), "limiting"),
        (Mishap::RateLimited(999_999_999), RetryAdvice::Retry(HOUR), "limiting"),
        (Mishap::LostAnswer, RetryAdvice::Unknown, "status 500"),
    ] {
        fake.script([mishap]);
        assert_fault(post(fake.config(), "#deploys", None), recourse, part);
    }
    assert_eq!(fake.messages().len(), 1);
}

#[test]
fn the_test_checks_the_token_and_posts_nothing() {
    let fake = FakeSlack::start();
    let test = |token: &str| block_on(slack::test(&api(fake.config()), &Secret::new(token)));
    let found = test(&format!(" {}\r\n", FakeSlack::TOKEN)).unwrap();
    assert_eq!(found, "Slack accepts the token as sluicegate in the workspace Example.");
    assert_fault(test("xoxb-old"), RetryAdvice::None, "refused the token");
    assert_fault(test("xoxb-\nsplit"), RetryAdvice::None, "line break");
    assert!(fake.messages().is_empty());
}

#[test]
fn a_call_that_never_left_is_told_from_one_that_got_no_answer() {
    let (_socket, closed) = closed_port();
    assert_fault(post_to(&format!("http://{closed}")), SOON, "could not be reached");
    assert_fault(post_to(&format!("http://{}", hangs_up())), RetryAdvice::Unknown, "broke off");
    let plain = Recorder::start();
    assert_fault(post_to(&plain.url.replace("http:", "https:")), RetryAdvice::None, "securely");
}

#[test]
fn redirects_oversized_answers_and_strangers_are_refused() {
    let server = Recorder::start();
    server.script([
        Answer::status(307).header("location", format!("{}/elsewhere", server.url)),
        Answer::status(200).body(json!("x".repeat(5 << 20))),
        Answer::status(404),
        Answer::status(200).body(json!({ "ok": false, "error": format!("bad {}", FakeSlack::TOKEN) })),
    ]);
    assert_fault(post_to(&server.url), RetryAdvice::None, "redirect");
    assert_fault(post_to(&server.url), RetryAdvice::Unknown, "more than 4 MB");
    assert_fault(post_to(&server.url), RetryAdvice::None, "base URL");
    assert_fault(post_to(&server.url), RetryAdvice::None, "(bad [secret])");
    assert_eq!(server.paths(), ["/chat.postMessage"; 4]);
}
