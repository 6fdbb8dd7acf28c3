//! The access gate: the host's own permissions, on top of the team's.

use super::*;

#[test]
fn a_label_waits_for_the_hosts_word_and_needs_write_permission() {
    let Scene { app, github, repository, member } = Scene::set();
    let automation = listening(&app, &repository.id, LABELS, json!({}));
    app.set("github.accessGate", json!(" Enforce "));

    let allowed = label(&repository, &member, (1, 0), "agent");
    assert_eq!(allowed.outcome(), "HELD");
    succeeded(run_of(&app, &allowed));

    // The second is another account that has taken over the login.
    let mut refused = Value::Null;
    for (issue, on_host) in [(2, (1, "read")), (3, (99, "admin"))] {
        github.state().people.insert("dev".into(), on_host);
        refused = decided(&app, &label(&repository, &member, (issue, 0), "agent"));
        assert_eq!(refused["outcome"], "SUPPRESSED_PRECONDITION");
        assert_mentions(&refused["reason"], "may not write");
    }

    github.state().people.insert("dev".into(), (1, "write"));
    app.admin()
        .post(&format!("/api/v1/automations/events/{automation}/fires/{}/retry", id(&refused)), json!({}));
    eventually("the second run", || (app.runs().len() == 2).then_some(()));
}

#[test]
fn reading_takes_read_permission_and_launching_takes_write() {
    let Scene { app, github, repository, .. } = Scene::set();
    let automation = app.on_failure(&repository, json!({}));
    repository.fail(1, "main", "a").is(202);
    let own = format!("/api/v1/automations/events/{automation}");
    let sees = |caller: Caller<'_>| {
        let lists = ["connections", "automations", "decisions", "runs", "deliveries"];
        lists.map(|list| !caller.items(&format!("/api/v1/{list}")).is_empty())
    };
    let becomes = |permission: &'static str| {
        github.state().people.insert("lead".into(), (2, permission));
        app.advance(HOUR + MINUTE);
    };
    app.set("github.accessGate", json!("enforce"));

    eventually("the member's permission", || (sees(app.member()) == [true; 5]).then_some(()));
    assert_eq!((sees(app.lead()), sees(app.admin())), ([false; 5], [true; 5]));
    app.lead().get(&own).is(404);

    github.link(&app, &app.cast.lead.id, ("lead", 2));
    eventually("write permission", || {
        (app.lead().patch(&own, json!({ "maxRunsPerDay": 5 })).status == 200).then_some(())
    });

    becomes("read");
    eventually("read permission", || {
        (app.lead().patch(&own, json!({ "maxRunsPerDay": 6 })).status == 403).then_some(())
    });
    app.lead().post(&format!("/api/v1/automations/{automation}/run"), json!({})).refuses(403, "FORBIDDEN");
    app.lead().patch(&own, json!({ "enabled": false })).is(200);

    becomes("none");
    eventually("no permission", || (sees(app.lead()) == [false; 5]).then_some(()));
}

#[test]
fn a_backtest_says_which_of_the_hosts_answers_it_took_for_granted() {
    let Scene { app, github: _github, repository, member } = Scene::set();
    let automation = listening(&app, &repository.id, LABELS, json!({}));
    app.set("github.accessGate", json!("enforce"));
    run_of(&app, &label(&repository, &member, (3, 0), "agent"));
    label(&repository, &member, (4, 0), "bug").is(202);
    let backtest =
        |changes| app.admin().post(&format!("/api/v1/automations/{automation}/backtest"), changes).is(200);

    assert_eq!(backtest(json!({}))["summary"], "Would have started 1 run, just as it did.");
    let wider = backtest(json!({ "filters": { "labels": ["agent", "bug"] } }));

    assert_eq!((&wider["counts"], app.decisions().len()), (&json!({ "STARTED": 2 }), 1));
    assert_mentions(&wider["notes"][1], "the git host would have been asked about 1 event");
}

#[test]
fn no_side_door_lets_a_lead_reach_a_repository_that_the_host_does_not() {
    let Scene { app, github, repository, member } = Scene::set();
    github.link(&app, &app.cast.lead.id, ("lead", 2));
    let automation = listening(&app, &repository.id, LABELS, json!({}));
    let labelled = label(&repository, &member, (1, 0), "agent");
    let run = id(&run_of(&app, &labelled));
    let webhook = app.webhook(&app.template(json!({})));
    let everywhere = json!({ "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["*"], "enabled": false });
    let everywhere = listening(&app, "", LABELS, everywhere);
    github.state().people.insert("lead".into(), (2, "read"));
    app.set("github.accessGate", json!("enforce"));
    eventually("read permission", || {
        (app.lead().get(&format!("/api/v1/runs/{run}")).status == 200).then_some(())
    });

    for route in [
        format!("runs/{run}/run-again"),
        format!("runs/{run}/resume"),
        format!("deliveries/{}/replay", text(&labelled.json["deliveryId"])),
        format!("automations/{automation}/replay"),
        format!("automations/{automation}/replay-all"),
        format!("automations/{automation}/resume-failed"),
        format!("automations/{automation}/hook"),
        format!("automations/{everywhere}/backtest"),
    ] {
        let refused = app.lead().post(&format!("/api/v1/{route}"), json!({})).refuses(403, "FORBIDDEN");
        assert_mentions(&refused["detail"], "github.accessGate");
    }
    let named = webhook.unsigned(json!({ "connectionId": repository.id }).to_string()).send();
    assert_mentions(&named.is(403)["detail"], "access gate");
    assert_eq!(app.runs().len(), 1);
}
