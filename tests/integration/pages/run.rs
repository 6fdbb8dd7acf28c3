//! A run's page: watching it, and steering it.

use sluicegate::domain::integration::Provider;

use super::tab::{Form, Page, Tab, destination};
use crate::support::model_api::{FakeModel, Line};
use crate::support::slack_api::Mishap;
use crate::support::*;

fn note(id: &str) -> Value {
    json!({ "id": id, "kind": "note", "text": id })
}

fn ask(id: &str) -> Value {
    json!({ "id": id, "kind": "approval", "message": "Ship {{payload.version}}?" })
}

fn open(tab: &Tab, run: &str) -> Page {
    tab.open(&format!("/runs/{run}"))
}

fn answering(page: &Page, run: &str, answer: &str) -> Form {
    page.form(&format!("/runs/{run}/answer")).set("answer", answer)
}

/// What the page's next poll would get.
fn poll(tab: &Tab, page: &Page) -> Reply {
    tab.send(&tab.request("GET", &page.attributes("#poller", "hx-get")[0]).header("hx-request", "true"))
}

#[test]
fn a_run_that_is_retrying_shows_its_attempt_its_error_and_how_it_goes_on() {
    let app = TestApp::start();
    let target = Target::down(&app);
    let step = with(target.step("call"), json!({ "retry": { "attempts": 5, "forSeconds": 7200 } }));
    let run = app.start_steps(json!([step]), json!({}));
    app.waiting(&run, "RETRY");

    let page = open(&Tab::of(&app, "lead@example.com"), &run);

    let said = page.text("#run-state");
    for part in
        ["Attempt 1 of", "due at 2026-03-10 12:00:0", &target.url, "4 more attempts", "2026-03-10 14:00:00"]
    {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(page.text(".step-error"), "The server answered 503");
}

#[test]
fn an_approval_shows_the_next_step_and_only_a_post_decides_it() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let deploy = with(recorder.step("deploy"), json!({ "body": { "version": "{{payload.version}}" } }));
    let run = app.start_steps(json!([ask("ask"), deploy]), json!({ "version": "v7" }));
    app.waiting(&run, "APPROVAL");
    let (lead, member) = (Tab::of(&app, "lead@example.com"), Tab::of(&app, "member@example.com"));

    let page = open(&lead, &run);
    assert!(page.text("#run-question").contains("Ship v7?") && page.text(".preview").contains("v7"));
    assert!(page.text("#run-state").contains("2026-03-13 12:00:00 UTC"));
    assert!(lead.open("/runs").text("#list tbody").contains("Waiting for approval · closes in"));
    let fields = format!("answer=approve&stepId=ask&csrf={}", lead.csrf());
    for path in ["", "/answer", "/cancel"] {
        lead.get(&format!("/runs/{run}{path}?{fields}"));
    }
    let read_only = open(&member, &run);
    assert_eq!(read_only.attributes("main form", "action"), [""; 0]);
    assert!(read_only.text("#run-state").contains("a lead of the team or an admin"));
    let refusal = member.submit(&answering(&page, &run, "approve").set("csrf", &member.csrf()));
    assert!(Page::of(&refusal, 422).text("#refusal").contains("may answer"));
    let waiting = app.run(&run);
    assert_eq!((&waiting["canDecide"], &waiting["cancelling"]), (&json!(true), &json!(false)));

    lead.submit(&answering(&page, &run, "approve").set("comment", " Looks <b>fine</b>\r\n")).is(303);

    assert_eq!(app.finished(&run)["status"], "SUCCESS");
    assert_eq!(recorder.paths(), ["/deploy"]);
    let page = open(&member, &run);
    assert!(page.text("#step-ask").contains("Approved by lead@example.com"));
    assert_eq!(page.text("#step-ask .prose"), "Looks <b>fine</b>");
    assert!(page.text("#budget").contains("External writes1 of 10"));
    assert_eq!(page.texts("#poller, .question"), [""; 0]);
}

#[test]
fn a_refused_answer_keeps_its_comment_and_a_late_one_decides_nothing() {
    let app = TestApp::start();
    let run = app.start_steps(json!([ask("first"), ask("second"), note("after")]), json!({}));
    app.waiting(&run, "APPROVAL");
    let tab = Tab::of(&app, "lead@example.com");
    let first = open(&tab, &run);

    let long = "x".repeat(1001);
    let redrawn = Page::of(&tab.submit(&answering(&first, &run, "approve").set("comment", &long)), 422);
    assert!(redrawn.text(".field-error").contains("at most 1000"));
    assert_eq!(answering(&redrawn, &run, "approve").value("comment"), Some(long.as_str()));
    app.advance_with_runs_open(DAY);
    let swapped = Page::of(&poll(&tab, &redrawn), 200).attributes("[hx-swap-oob]", "id");
    assert!(
        swapped.contains(&"run-state".into()) && !swapped.contains(&"run-question".into()),
        "{swapped:?}"
    );

    app.steer(&run, "approve").is(200);
    app.waiting(&run, "APPROVAL");
    let late = Page::of(&tab.submit(&answering(&first, &run, "approve").set("comment", "Go on")), 422);
    assert!(
        late.text("#refusal").contains("already given by lead@example.com")
            && late.text("#refusal").contains("Go on")
    );
    let second = answering(&late, &run, "reject");
    assert_eq!((second.value("stepId"), second.value("comment")), (Some("second"), Some("")));

    tab.submit(&second.set("comment", "Not today")).is(303);
    assert_eq!(app.finished(&run)["status"], "CANCELLED");
    let page = open(&tab, &run);
    assert!(page.text("#run-state").contains("Rejected by lead@example.com: Not today"));
    assert!(page.text("#step-after").contains("Never ran"));
}

#[test]
fn each_answer_to_an_unknown_outcome_does_what_it_says() {
    let app = TestApp::start();
    let slack = app.slack_api();
    let post = json!({ "id": "post", "kind": "slack.message", "channel": "#deploys", "text": "Hello" });
    let automation = app.doing(json!([post]), json!({}));
    let tab = Tab::of(&app, "lead@example.com");

    for (answer, posts, said) in [("happened", 1, "said that it happened"), ("retry", 3, "had it run again")]
    {
        slack.script([Mishap::LostAnswer]);
        let run = app.start_run(&automation, json!({}));
        app.waiting(&run, "OUTCOME_UNKNOWN");
        let page = open(&tab, &run);
        assert_eq!(page.attributes(".question button", "value"), ["happened", "retry"]);

        tab.submit(&answering(&page, &run, answer)).is(303);

        assert_eq!((text(&app.finished(&run)["status"]), slack.messages().len()), ("SUCCESS", posts));
        assert!(open(&tab, &run).text("#step-post").contains(said));
    }
}

#[test]
fn paths_not_taken_are_shown_as_such() {
    let app = TestApp::start();
    let path = |name: &str, steps: Value| json!({ "name": name, "if": { "path": "payload.way", "op": "eq", "value": name }, "steps": steps });
    let fork = |id: &str, paths: Value| json!({ "id": id, "kind": "control.paths", "paths": paths });
    let inner = fork("inner", json!([path("deep", json!([note("nested")]))]));
    let outer = fork("outer", json!([path("left", json!([inner])), path("right", json!([note("chosen")]))]));
    let later = fork("later", json!([path("last", json!([note("end")]))]));
    let run = app.start_steps(json!([outer, ask("ask"), later]), json!({ "way": "right" }));
    app.waiting(&run, "APPROVAL");

    let page = open(&Tab::of(&app, "member@example.com"), &run);

    assert_eq!(page.texts(".path > .part b"), ["left", "deep", "right", "last"]);
    assert_eq!(page.texts(".path > .part .badge"), ["Path not taken", "Path not taken", "Path taken"]);
    assert!(page.text(".path .path #step-nested").contains("Not taken"));
    assert_eq!(page.text("#step-chosen .prose"), "chosen");
    assert!(page.text(".card > ol > #step-ask").contains("Waiting"));
    assert!(page.text("#step-end").contains("Not begun"));
}

#[test]
fn a_poll_brings_only_what_is_new_and_a_cost_is_never_passed_off_as_known() {
    let app = TestApp::start();
    let first = with(app.script("echo earlier", json!({ "maxCostUsd": 1 })), json!({ "id": "first" }));
    let command = app.held_command("echo later", json!({ "maxCostUsd": 2 }));
    let run = app.start_steps(json!([first, command.step]), json!({}));
    command.await_starts(1);
    let tab = Tab::of(&app, "lead@example.com");

    let page = open(&tab, &run);
    assert_eq!(page.text("#log-0"), "earlier\n");
    assert_eq!(page.text("#cost"), "$2.00 reserved, after at most $1.00");
    poll(&tab, &page).is(204);

    command.release_all();
    app.finished(&run);
    let changes = Page::of(&poll(&tab, &page), 200);
    assert_eq!(changes.texts("[hx-swap-oob=beforeend]"), ["later\n"]);
    assert_eq!(changes.texts("#poller, #title-0, #result-0, #input-1"), [""; 0]);
    assert_eq!(changes.text("#cost"), "Unknown, at most $3.00");
    assert!(tab.open("/runs").text("[data-label=Cost]").contains("Unknown at most $3.00"));
}

#[test]
fn a_cost_that_was_neither_reserved_nor_reported_is_not_nothing() {
    let app = TestApp::start();
    let silent = with(app.script("true", json!({})), json!({ "costPointer": "/cost" }));
    let run = id(&app.run_steps(json!([silent]), json!({})));

    let page = open(&Tab::of(&app, "member@example.com"), &run);

    assert_eq!(page.text("#cost"), "Unknown, none reported");
    assert!(page.text("#title-0").contains("Cost unknown, none reported"));
}

#[test]
fn binary_and_huge_output_leave_the_page_whole() {
    let app = TestApp::start();
    let script = r"echo start; head -c 3000000 /dev/urandom; printf '\n\000\377</pre><marquee>end\n'";
    let command = app.script(script, json!({ "maxOutputBytes": 4_000_000 }));
    let echo = json!({ "id": "echo", "kind": "note", "text": "{{steps.command.stdout}}" });
    let run = id(&app.run_steps(json!([command, echo]), json!({})));
    let tab = Tab::of(&app, "member@example.com");

    let reply = tab.get(&format!("/runs/{run}"));
    let page = Page::of(&reply, 200);

    assert!(reply.text.len() < 300_000 && !reply.text.contains('\0'), "{} bytes", reply.text.len());
    assert!(page.text("#log-0 .log-after-gap").ends_with("\u{fffd}\u{fffd}</pre><marquee>end\n"));
    assert_eq!(page.texts("marquee"), [""; 0]);
    assert_eq!(page.text("#cost"), "Unknown, none declared");
    let file = tab.get(&page.attributes(".log a", "href")[0]);
    assert!(file.header("content-disposition").unwrap().starts_with("attachment"));
    assert!(file.text.starts_with("start\n") && file.text.ends_with("end\n") && file.text.len() > 3_000_000);
}

#[test]
fn an_ai_step_shows_its_summary_its_tool_calls_and_its_cost() {
    let app = TestApp::start();
    let (recorder, model) = (app.recorder(), FakeModel::start(Provider::Anthropic));
    app.connect("anthropic", with(model.config(), json!({ "secret": FakeModel::KEY })));
    app.set("ai.prices", json!({ FakeModel::MODEL: { "input": 30, "output": 100 } }));
    model.script([
        Line::Call(vec![("look", json!({ "job": "lint" })), ("absent", json!({}))]),
        Line::Say("A typo."),
    ]);
    let tool =
        with(recorder.step("look"), json!({ "description": "Looks.", "arguments": { "job": "Its name" } }));
    let step =
        json!({ "id": "think", "kind": "ai", "instructions": "Why {{payload.what}}?", "tools": [tool] });
    let run = id(&app.run_steps(json!([step]), json!({ "what": "red" })));

    let page = open(&Tab::of(&app, "member@example.com"), &run);

    assert!(page.text("#input-0").contains("Why red?"));
    assert_eq!(page.texts(".tool-calls summary b"), ["look", "absent"]);
    assert!(page.text("#tool-0-1").contains("lint") && page.text("#tool-0-2").contains("Failed"));
    assert_eq!((page.text("#step-think .prose"), page.text("#cost")), ("A typo.".into(), "$0.10".into()));
    assert!(page.text("#budget").contains("Tool calls2 of 50"));
}

#[test]
fn a_cancelled_run_can_be_run_again_until_a_guard_says_why_not() {
    let app = TestApp::start();
    let automation = app.doing(json!([ask("ask")]), json!({ "maxRunsPerDay": 2 }));
    let run = app.start_run(&automation, json!({}));
    app.waiting(&run, "APPROVAL");
    let tab = Tab::of(&app, "lead@example.com");

    tab.submit(&open(&tab, &run).form(&format!("/runs/{run}/cancel"))).is(303);
    assert_eq!(app.finished(&run)["status"], "CANCELLED");
    assert_eq!(open(&Tab::of(&app, "member@example.com"), &run).texts("main form"), [""; 0]);
    let again = open(&tab, &run).form(&format!("/runs/{run}/again"));

    let started = tab.submit(&again);
    assert_eq!(destination(&started), format!("/runs/{}", id(&app.runs()[0])));
    assert_eq!(app.runs().len(), 2);

    let later = destination(&started).trim_start_matches("/runs/");
    assert_eq!(destination(&tab.submit(&again)), destination(&started));
    let (earlier_page, later_page) = (open(&tab, &run), open(&tab, later));
    assert_eq!(earlier_page.attributes("#run-again-as a", "href"), [destination(&started)]);
    assert_eq!(earlier_page.texts("main form"), [""; 0]);
    assert_eq!(later_page.attributes("#run-again-of", "href"), [format!("/runs/{run}")]);

    app.steer(later, "cancel").is(200);
    app.finished(later);
    let again = open(&tab, later).form(&format!("/runs/{later}/again"));
    let suppressed = tab.open(destination(&tab.submit(&again)));
    assert_eq!(suppressed.text("h1 .badge"), "Daily cap");
    assert_eq!(suppressed.text(".lede"), text(&app.decisions()[0]["reason"]));
    assert!(suppressed.text("main .notice").contains("No new run started"));
}

#[test]
fn resume_is_the_main_action_of_a_failed_run_and_run_again_says_what_it_repeats() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([200, 200, 422].map(Answer::status));
    let run = id(&app.run_steps(
        ["reserve", "charge", "ship"].map(|id| recorder.step(id)).into_iter().collect(),
        json!({}),
    ));
    let tab = Tab::of(&app, "lead@example.com");
    let page = open(&tab, &run);
    assert_eq!(page.texts("main .button-primary"), ["Resume"]);
    let repeated = "repeats the finished steps “reserve” and “charge” under a new Idempotency-Key";
    assert!(page.text("#next").contains(repeated) && page.text("#next").contains("Goes on from ship"));
    assert!(page.attributes("main form", "data-confirm")[0].contains(repeated));
    assert_eq!(open(&Tab::of(&app, "member@example.com"), &run).texts("main form"), [""; 0]);
    let resume = page.form(&format!("/runs/{run}/resume"));
    app.advance(HOUR);

    assert_eq!(destination(&tab.submit(&resume)), format!("/runs/{run}"));

    assert_eq!(app.finished(&run)["status"], "SUCCESS");
    let second_press = Page::of(&tab.submit(&resume), 422);
    assert!(second_press.text("#refusal").contains("resumed it already"));
    assert_eq!((second_press.text("#resumes").as_str(), recorder.calls().len()), ("Once", 4));
    assert!(
        second_press.text("#run-side").contains("Tookunder 1 ms"),
        "the hour that it lay failed is not counted"
    );
}
