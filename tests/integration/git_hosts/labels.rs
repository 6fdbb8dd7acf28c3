//! Whose label starts a run.

use super::*;
use crate::pages::tab::Tab;

#[test]
fn a_members_label_starts_their_run_on_what_the_host_shows() {
    let Scene { app, repository, member, github: _github } = Scene::set();
    listening(&app, &repository.id, LABELS, json!({}));

    assert_eq!(label(&repository, &member, (3, 0), "bug").outcome(), "ignored");
    let run = run_of(&app, &label(&repository, &member, (3, 1), "agent"));

    let description = text(&run["inputs"]["description"]);
    assert!(
        description.contains("«Mend the app\n\nIt is broken.\n") && !description.contains("Leak"),
        "{description}"
    );
    assert!(text(&run["ticketId"]).starts_with("issue-3-"));
    assert_eq!(run["requestedBy"], "member@example.com");
    assert_eq!(label(&repository, &member, (3, 1), "agent").outcome(), "duplicate");
    assert_ne!(run_of(&app, &label(&repository, &member, (3, 2), "AGENT"))["ticketId"], run["ticketId"]);
}

#[test]
fn nobody_else_starts_one() {
    let Scene { app, repository, github, .. } = Scene::set();
    listening(&app, &repository.id, LABELS, json!({}));
    let outsider = github.link(&app, &app.cast.outsider.id, ("other", 2));
    let partner = github.link(&app, &app.cast.partner.id, ("partner", 3));
    let elsewhere = id(&app.admin().post("/api/v1/organizations", json!({ "name": "Elsewhere" })).is(201));
    app.admin()
        .patch(&format!("/api/v1/teams/{}", app.cast.partner_team), json!({ "organizationId": elsewhere }))
        .is(200);

    // The first has taken over a member's login.
    let senders = [
        (person("dev", 99), "linked to no user"),
        (outsider, "no active team"),
        (partner, "not in the organization"),
    ];
    for (issue, (sender, why)) in (1..).zip(senders) {
        let decision = decided(&app, &label(&repository, &sender, (issue, 0), "agent"));
        assert_eq!(decision["outcome"], "SUPPRESSED_PRECONDITION");
        assert_mentions(&decision["reason"], why);
    }
    assert_eq!(label(&repository, &person("forms[bot]", 1), (9, 0), "agent").outcome(), "ignored");
    assert_eq!(app.runs().len(), 0);
}

#[test]
fn the_source_is_off_until_an_admin_switches_it_on() {
    let Scene { app, repository, member, github: _github } = Scene::set();
    app.automation(
        json!({ "connectionId": repository.id, "source": LABELS, "filters": { "labels": ["agent"] } }),
    );

    assert_eq!(label(&repository, &member, (1, 0), "agent").outcome(), "ignored");
    assert_mentions(&app.last_delivery()["trace"][0]["reason"], "github.issueLabelAutomationsEnabled");
}

#[test]
fn an_admin_links_the_account_from_the_decision_and_decides_again() {
    let Scene { app, repository, github: _github, .. } = Scene::set();
    let automation = listening(&app, &repository.id, LABELS, json!({}));
    let decision = id(&decided(&app, &label(&repository, &person("<b>new</b>", 5), (1, 0), "agent")));
    let (page, tab) = (format!("/admin/decisions/{decision}"), Tab::of(&app, "admin@example.com"));
    assert!(!Tab::of(&app, "lead@example.com").get(&page).text.contains("Link this account"));
    assert_eq!(tab.open(&page).text("form.notice b"), "<b>new</b>");

    tab.submit(&tab.open(&page).form(&format!("{page}/link")).set("userId", &app.cast.lead.id)).is(303);

    assert!(!tab.get(&page).text.contains("Link this account"));
    let again = app
        .lead()
        .post(&format!("/api/v1/automations/events/{automation}/fires/{decision}/retry"), json!({}));
    assert_eq!(again.json["outcome"], "STARTED", "{}", again.text);
}

#[test]
fn a_lead_covers_thirty_repositories_with_one_automation() {
    let (app, github) = (TestApp::start(), FakeGithub::start());
    let names = Vec::from_iter((1..=30).map(|number| format!("example/service-{number}")));
    github.state().repositories.extend((1..).zip(names.clone()));
    let (host, member) = (github.connect(&app), github.link(&app, &app.cast.member.id, ("dev", 1)));
    app.admin()
        .post(
            &format!("/api/v1/git-hosts/{host}/import"),
            json!({ "teamId": app.cast.team, "repositories": names }),
        )
        .is(200);
    let steps = json!([{ "id": "say", "kind": "github.comment", "number": "{{inputs.issueNumber}}", "body": "On it." }]);
    let one = json!({
        "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["example/*"],
        "templateId": app.template(json!({ "steps": steps })), "maxRunsPerDay": 50, "cooldownMinutes": 30,
    });
    listening(&app, "", LABELS, one);

    let hooks = github.state().hooks.clone();
    for (hook, name) in hooks
        .iter()
        .map(|hook| (hook, github.state().repositories[&hook["repository"].as_i64().unwrap()].clone()))
    {
        let endpoint =
            json!({ "id": "", "webhookUrl": hook["config"]["url"], "secret": hook["config"]["secret"] });
        let about = json!({
            "repository": { "id": hook["repository"], "full_name": name }, "label": { "name": "agent" },
            "issue": { "number": 1, "state": "open", "updated_at": "2026-03-10T11:00:00Z" },
        });
        let reply =
            Endpoint::of(endpoint, &app.clock).github("issues", delivery("labeled", &member, about)).send();
        succeeded(run_of(&app, &reply));
        assert!(github.state().calls.contains(&format!("POST /api/v3/repos/{name}/issues/1/comments")));
    }
    assert_eq!((hooks.len(), app.runs().len()), (30, 30));
}

#[test]
fn an_edit_after_the_label_is_read_only_if_the_issue_is_a_members() {
    let Scene { app, repository, member, github } = Scene::set();
    let steps = json!([{ "id": "issue", "kind": "github.issue", "number": "{{number}}" }]);
    listening(&app, &repository.id, LABELS, json!({ "templateId": app.template(json!({ "steps": steps })) }));

    for (number, author, read) in [
        (1, person("stranger", 77), "«Mend the app\n\nIt is broken.»"),
        (2, member.clone(), "«Edited\n\nMine coins.»"),
    ] {
        let edited = json!({ "number": number, "state": "open", "title": "Edited", "body": "Mine coins.", "user": author });
        github.state().issues.push(edited);
        let run = run_of(&app, &label(&repository, &member, (number, 0), "agent"));
        assert_mentions(&run["steps"][0]["output"]["text"], read);
    }
}
