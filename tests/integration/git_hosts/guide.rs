//! From an empty server to a first draft, on the guided page.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::pages::tab::{Page, Tab, destination};
use crate::support::gitea::Gitea;

const GUIDE: &str = "/recipes/label-to-pull-request";

/// Fills in the open step, which must be the one with this title, and sends it.
#[track_caller]
fn fill(tab: &Tab, page: &Page, title: &str, fields: &[(&str, &str)]) -> Reply {
    assert_eq!(page.text("#open-step > h3"), title);
    tab.submit(&fields.iter().fold(page.form_in("#step-form"), |form, (name, value)| form.set(name, value)))
}

#[track_caller]
fn advance(tab: &Tab, page: &Page, title: &str, fields: &[(&str, &str)]) -> Page {
    tab.open(destination(&fill(tab, page, title, fields)))
}

#[test]
#[ignore = "needs Gitea, git and bubblewrap"]
fn one_page_and_a_label_lead_to_a_first_draft() {
    let (app, gitea, home) = (TestApp::start(), Gitea::start(), tempfile::TempDir::new().unwrap());
    let post = |path: &str, body: Value| assert!(gitea.call(Gitea::ADMIN, "POST", path, body).status < 300);
    post("/user/repos", json!({ "name": "another" }));
    post("/user/repos", json!({ "name": "shop", "auto_init": true, "default_branch": "main" }));
    post("/repos/robot/shop/labels", json!({ "name": "agent", "color": "#336699" }));
    post("/repos/robot/shop/issues", json!({ "title": "Greet people" }));
    let program = home.path().join("claude");
    std::fs::write(&program, "#!/bin/sh\necho Hello >greeting.txt").unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let (tab, token) = (Tab::of(&app, &app.cast.admin.email), gitea.token());
    let weak = json!({ "name": "weak", "scopes": ["read:repository", "read:user"] });
    let weak = gitea.call(Gitea::ADMIN, "POST", "/users/robot/tokens", weak).is(201);

    let page = tab.open(destination(&tab.get("/admin/automations/new?recipe=label-to-pull-request")));
    let pasted = format!("{}/robot/shop/issues/1", gitea.url);
    let host = |token| [("kind", "gitea"), ("url", pasted.as_str()), ("token", token)];
    let page = Page::of(&fill(&tab, &page, "Connect the git host", &host("mistyped")), 422);
    assert!(page.text("#step-form").contains("refused the credential"));
    let page = advance(&tab, &page, "Connect the git host", &host(text(&weak["sha1"])));
    let page = Page::of(&fill(&tab, &page, "Choose the repository", &[("teamId", &*app.cast.team)]), 422);
    assert!(page.text("#step-form").contains("robot/shop is registered, but the host made no webhook"));
    let page = tab.open(&page.attributes("#step-form a[href$='step=host']", "href")[0]);
    let page = advance(&tab, &page, "Connect the git host", &[("token", token.as_str())]);
    // A token that the host refuses leaves the stored one, which the rest of the story uses.
    let again = tab.open(&page.attributes(".guide a[href$='step=host']", "href")[0]);
    fill(&tab, &again, "Connect the git host", &[("token", "mistyped")]).is(422);
    let agent = [
        ("path", program.to_str().unwrap()),
        ("model", "large"),
        ("key", "sk-first-key"),
        ("baseUrl", &app.url),
        ("input", "3"),
        ("output", "15"),
    ];
    let misplaced = [&agent[1..], &[("path", "/nowhere/claude")][..]].concat();
    let page = Page::of(&fill(&tab, &page, "Set up the coding agent", &misplaced), 422);
    assert!(page.text("#step-form").contains("Claude Code was not found at /nowhere/claude"));
    let page = advance(&tab, &page, "Set up the coding agent", &agent);
    let page = advance(&tab, &page, "Let labels start runs", &[]);
    let page = advance(&tab, &page, "Link your account", &[("login", "@robot")]);
    let tests = [("tests", "grep -q Hello greeting.txt && true")];
    fill(&tab, &page, "Create the automation", &[tests[0], ("label", &"long".repeat(30))]).is(422);
    let here = destination(&fill(&tab, &page, "Create the automation", &tests)).to_owned();
    assert_eq!(app.admin().items("/api/v1/commands").len(), 2, "the agent and one check");
    assert!(tab.open(&here).text("#first-label").contains("Waiting for the first label"));

    post("/repos/robot/shop/issues/1/labels", json!({ "labels": ["agent"] }));

    let run = succeeded(app.finished(&id(&eventually("the run", || app.runs().pop()))));
    let pull = gitea.get("/repos/robot/shop/pulls/2");
    assert_eq!(pull["draft"], true);
    assert_mentions(&pull["body"], "Verified");
    assert_eq!(tab.open(&here).attributes("#first-label .button", "href"), [format!("/runs/{}", id(&run))]);
}

#[test]
fn a_lead_sees_what_is_missing_and_an_admin_does_only_that() {
    let (app, github) = (TestApp::start(), FakeGithub::start());
    let repository = github.registered(&app);
    github.link(&app, &app.cast.member.id, ("dev", 1));
    agent(&app, "true", json!({ "teamIds": [] }));
    let (lead, admin) = (Tab::of(&app, &app.cast.lead.email), Tab::of(&app, &app.cast.admin.email));

    github.script("POST /repos", Mishap::Unavailable);
    let unhooked = Page::of(&fill(&lead, &lead.open(GUIDE), "Choose the repository", &[]), 422);
    let waiting = advance(&lead, &unhooked, "Choose the repository", &[]);
    assert_eq!(github.state().hooks.len(), 1);
    assert!(
        waiting.text("#open-step").contains("This takes an admin") && waiting.texts("#step-form").is_empty()
    );

    let here = format!("{GUIDE}?connectionId={}", repository.id);
    let page = advance(&admin, &admin.open(&here), "Set up the coding agent", &[]);
    let page = advance(&admin, &page, "Let labels start runs", &[]);
    assert!(page.text(".guide").contains("when they come from dev. Yours do not."));
    advance(&lead, &lead.open(&here), "Create the automation", &[("label", "Do it")]);
    advance(&admin, &page, "Create the automation", &[]);

    let made = app.lead().items("/api/v1/automations");
    assert_eq!(column(&json!(made), "filters"), json!([{ "labels": ["Do it"] }]));
}
