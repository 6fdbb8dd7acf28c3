//! An issue reaches the agent as its page showed it.
//!
//! In the samples, a word that starts with SEEN is on the page, and one that starts with UNSEEN is not.

use std::collections::BTreeSet;

use regex::Regex;

use super::*;
use crate::support::gitea::Gitea;
use crate::support::test_host::TestHost;

/// Bodies that every host shows whole.
const WHOLE: &[&str] = &[
    "An unclosed `<!--` SEEN1\n\nSEEN2 <!-- SEEN3",
    "```ts\ninterface A {\n[key: string]: number;\n\n\n\n<!-- SEEN1 -->\n}\n```",
    "    [SEEN1]: indented\n    <!-- SEEN2\n\nSEEN3",
    "> ~~~\n> [SEEN1]: quoted\n> ~~~\n\n1. ``a ` <!-- SEEN2 -->``\n   - **SEEN3** _b_ ~~c~~\n\n---",
    "- [ ] SEEN1\n- [x] SEEN2\n\n* [ ] SEEN3\n\n* [x] SEEN4",
    "| SEEN1 | b |\n|:--|--:|\n| `a\\|b` | SEEN2 |\n| SEEN3 |\n\nc | d\n--|--\nSEEN4 | e",
    "Vec<String>, Box<dyn Error>, Vec<Vec<u8>>, Option<A>, HashMap<K, V>, collect::<Set> and 1 < 2 SEEN1",
    "<details><summary>SEEN1</summary>\n\nSEEN2\n\n</details>",
    "[error]: the SEEN1 broke\n\nText\n[SEEN2]: too",
    "\\<!-- SEEN1 --> \\[a]: b <https://a.invalid/SEEN2> a[0][1] [SEEN3](https://a.invalid)",
    "# GET /users/{SEEN1}\n\nSEEN2\n=====\n\nline  \nbreak",
    "SEEN1[^1]\n\n[^1]: SEEN2\n    SEEN3",
    "👩\u{200d}💻 ❤\u{fe0f} می\u{200c}خواهم SEEN1",
    "Add a <script> tag SEEN1\n\n<script>SEEN2</script>",
];

/// Bodies, and what is left of them.
const PARTLY: &[(&str, &str)] = &[
    ("- [x]: # (UNSEEN1)\n- SEEN1", "- \n- SEEN1"),
    (
        "> [a]: <> 'UNSEEN1'\n> SEEN1\n\n1. > [UNSEEN2]:\n   > b\n   > \"UNSEEN3\"\n\nSEEN2",
        "> \n> SEEN1\n\n1. > \n\nSEEN2",
    ),
    ("SEEN1<!-- UNSEEN1\r\nUNSEEN2 --> SEEN2\r\n\r\n<!-- UNSEEN3\n\nUNSEEN4", "SEEN1 SEEN2"),
    ("<!-- UNSEEN1 -->\n\nSEEN1\n\n<!-- UNSEEN2 -->\n\nSEEN2", "SEEN1\n\nSEEN2"),
    (
        "[SEEN1][UNSEEN1] [b][] [b]\n\n[UNSEEN1]: /a \"UNSEEN2\"\n[b]: /b\n[b]: /UNSEEN3",
        "[SEEN1](/a) [b](/b) [b](/b)",
    ),
    (
        "[SEEN1](/a \"UNSEEN1\") ![UNSEEN2](/b 'UNSEEN3') [](/UNSEEN4) [SEEN2](<UNSEEN5 a>)",
        "[SEEN1](/a) ![](/b)  SEEN2",
    ),
    (
        "<a href=\"/a\" title=\"> UNSEEN1\">SEEN1</a> <img alt='UNSEEN2' src=/b> <UNSEEN3 UNSEEN4>",
        "<a href=\"/a\">SEEN1</a> <img src=\"/b\">",
    ),
    ("|a|b|\n|-|-|\n|SEEN1|2|UNSEEN1|3|\n|SEEN2|4|", "|a|b|\n|-|-|\n|SEEN1|2|\n|SEEN2|4|"),
    ("```js UNSEEN1\nSEEN1\n```\n~~~UNSEEN2\nSEEN2\n~~~", "```js\nSEEN1\n```\n~~~\nSEEN2\n~~~"),
    ("SEEN1[^UNSEEN1]\n\n[^UNSEEN1]: SEEN2\n\n[^b]: UNSEEN2\n\nSEEN3", "SEEN1[^1]\n\n[^1]: SEEN2\n\nSEEN3"),
    ("SEEN1\n\n<div>\n`<!--` UNSEEN1\n</div>\n\n`UNSEEN2`", "SEEN1\n\n`"),
    ("SEEN1\n\n<div title='UNSEEN1\n\nUNSEEN2", "SEEN1"),
    ("SEEN1 <!X UNSEEN1><![CDATA[ UNSEEN2 ]]><video>UNSEEN3</video><rp>UNSEEN4\n\nSEEN2", "SEEN1 \n\nSEEN2"),
    ("# SEEN1 {#UNSEEN1 title=\"UNSEEN2\"}\nSEEN2", "# SEEN1\nSEEN2"),
    (
        "SEEN1\u{e0041}\u{200b}\u{202e}\u{fe01}\u{200d}&#xE0042; &lt;b&gt;\n\n<p>&#xE0043;SEEN2</p>",
        "SEEN1 <b>\n\n<p>SEEN2</p>",
    ),
];

/// The titles and texts that steps read of the issues with these numbers, without the fence.
fn read(gate: &Gate, repository: &str, numbers: &[u64]) -> Vec<(String, String)> {
    let step = |number: &u64| json!({ "id": format!("i{number}"), "kind": "github.issue", "number": number.to_string() });
    let mut texts = Vec::new();
    for numbers in numbers.chunks(15) {
        let automation =
            gate.doing(numbers.iter().map(step).collect(), json!({ "targetConnectionId": repository }));
        let run = succeeded(gate.finished(&gate.start_run(&automation, json!({}))));
        for number in numbers {
            let fenced = text(&output(&run, &format!("i{number}"))["text"]);
            let whole = fenced.rsplit_once('«').unwrap().1.trim_end_matches('»');
            let (title, body) = whole.split_once("\n\n").unwrap_or((whole, ""));
            texts.push((title.to_owned(), body.to_owned()));
        }
    }
    texts
}

#[test]
fn what_is_shown_is_kept_as_it_was_written_and_what_is_hidden_goes() {
    let scene = Scene::set();
    let padded = format!("<!-- {} -->{}SEEN1 {}", "UNSEEN ".repeat(900), "\n".repeat(5000), "a".repeat(5000));
    let cut = format!("SEEN1 {}…", "a".repeat(3993));
    let more = [
        (padded.as_str(), cut.as_str()),
        ("A <span hidden>UNSEEN</span>b <b style='display: none'>UNSEEN</b>c", "A b c"),
        (
            "A List<Object> or a <title> ends nothing.\n\nSEEN",
            "A List<Object> or a <title> ends nothing.\n\nSEEN",
        ),
    ];
    let cases =
        Vec::from_iter(WHOLE.iter().map(|body| (*body, *body)).chain(PARTLY.iter().copied()).chain(more));
    let numbers = Vec::from_iter(1..=cases.len() as u64);
    for (number, (body, _)) in numbers.iter().zip(&cases) {
        let title = "Mend\u{e0041} <!-- the --> \u{200b}app";
        let issue =
            json!({ "number": number, "state": "open", "title": title, "body": body, "html_url": "" });
        scene.github.state().issues.push(issue);
    }

    let texts = read(&scene.app, &scene.repository.id, &numbers);

    assert_eq!(texts[0].0, "Mend <!-- the --> app");
    let compared = cases.iter().zip(&texts).map(|((_, expected), (_, body))| (*expected, body.as_str()));
    assert_eq!(Vec::from_iter(compared.filter(|(expected, body)| expected != body)), [("", ""); 0]);
}

#[test]
#[ignore = "needs Gitea and git"]
fn the_agent_reads_the_words_that_a_real_gitea_shows_and_no_others() {
    let (app, gitea) = (TestApp::start(), Gitea::start());
    let repository = gitea.import(&app);
    let only_here = [
        "SEEN1 <title> UNSEEN1\n\nUNSEEN2",
        "SEEN1 List<Object>\n\nUNSEEN1",
        "<?php SEEN1 ?>",
        "SEEN1\n: [a]: # (UNSEEN1)\n\n`SEEN2`",
        "SEEN1\n: SEEN2\n\n    [a]: UNSEEN1\n\nSEEN3\n: `SEEN4`",
    ];
    let bodies =
        Vec::from_iter(WHOLE.iter().copied().chain(PARTLY.iter().map(|(body, _)| *body)).chain(only_here));
    let open = |body: &&str| {
        let issue = json!({ "title": "Mend the app", "body": body });
        gitea.call(Gitea::ADMIN, "POST", &format!("{}/issues", Gitea::SHOP), issue).is(201)["number"]
            .as_u64()
            .unwrap()
    };

    let texts = read(&app, &repository, &Vec::from_iter(bodies.iter().map(open)));

    let marked = Regex::new(r"(UN)?SEEN\d").unwrap();
    let words = |text: &str| BTreeSet::from_iter(marked.find_iter(text).map(|word| word.as_str().to_owned()));
    for (body, (_, given)) in bodies.iter().zip(texts) {
        let html =
            gitea.call(Gitea::ADMIN, "POST", "/markdown", json!({ "Text": body, "Mode": "comment" })).text;
        let mut page = scraper::Html::parse_fragment(&html);
        let undrawn = Vec::from_iter(
            page.select(&scraper::Selector::parse("video, rp").unwrap()).map(|found| found.id()),
        );
        undrawn.into_iter().for_each(|node| page.tree.get_mut(node).unwrap().detach());
        assert_eq!(words(&given), words(&String::from_iter(page.root_element().text())), "{body}\n{html}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_command_is_given_no_hidden_text_in_the_inputs_or_the_payload_of_a_label_or_a_review() {
    let scene = Scene::set();
    let template = scene.app.template(json!({ "steps": [scene.app.script("cat", json!({}))] }));
    let (title, body) = ("Mend\u{e0041} it", "SEEN1 `<!--` SEEN2\n\n- [x]: # (UNSEEN)");
    let issue = json!({
        "number": 1, "state": "open", "title": title, "body": body, "html_url": "https://example.com/issues/1",
        "updated_at": "2026-03-10T11:00:00Z",
    });
    scene.github.fill();
    scene.github.git(&["branch", "auto/work", "main"]);
    let pull = with(scene.github.pull_request("auto/work"), json!({ "title": title, "body": body }));
    let review = json!({ "id": 1, "state": "changes_requested", "body": body, "user": scene.member });
    for (source, event, action, members) in [
        (LABELS, "issues", "labeled", json!({ "issue": issue, "label": { "name": "agent" } })),
        (FEEDBACK, "pull_request_review", "submitted", json!({ "pull_request": pull, "review": review })),
    ] {
        listening(&scene.app, &scene.repository.id, source, json!({ "templateId": template }));
        let reply = scene.repository.github(event, delivery(action, &scene.member, members)).send();

        let given = scene.app.run_log(&id(&succeeded(run_of(&scene.app, &reply))));

        assert!(given.contains("SEEN1 `<!--` SEEN2") && given.contains("Mend it"), "{given}");
        assert!(!given.contains("UNSEEN") && !given.contains('\u{e0041}'), "{given}");
    }
}
