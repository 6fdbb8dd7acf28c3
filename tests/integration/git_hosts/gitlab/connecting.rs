//! The token, importing, the webhook, names with subgroups, and the access gate.

use super::*;
use crate::files::Shell;
use crate::pages::tab::Tab;

#[test]
fn a_token_is_tested_for_its_scope_and_gitlab_com_needs_no_kind() {
    let (app, gitlab) = (TestApp::start(), FakeGitlab::start());
    let connect = |host: Value| app.admin().post("/api/v1/git-hosts", host);
    let host = format!("/api/v1/git-hosts/{}", id(&connect(gitlab.as_host()).is(201)));
    let tested = || app.admin().post(&format!("{host}/test"), json!({})).is(200)["message"].clone();

    assert_eq!(tested(), "GitLab accepts the token as robot.");
    gitlab.state().scopes = vec!["read_api", "write_repository"];
    assert_mentions(&tested(), "lacks the scope api");
    app.admin().patch(&host, json!({ "token": "another" })).is(200);
    assert_mentions(&tested(), "refused the credential");

    let mixed_up = connect(json!({ "url": "https://github.com", "kind": "gitlab", "token": "unused" }));
    assert_mentions(&mixed_up.is(400)["detail"], "github.com is GitHub");
    let hosted = connect(json!({ "url": "GitLab.com/", "token": "unused" })).is(201);
    assert_eq!([&hosted["kind"], &hosted["apiUrl"]], ["gitlab", "https://gitlab.com/api/v4"]);
}

#[test]
fn importing_reads_every_page_and_keeps_one_working_webhook() {
    let (app, gitlab) = (TestApp::start(), FakeGitlab::start());
    gitlab.state().other_projects = (1..=215).map(|number| format!("example/team-{number}/issues")).collect();
    gitlab.state().refuses_local_hooks = true;
    let host =
        format!("/api/v1/git-hosts/{}", id(&app.admin().post("/api/v1/git-hosts", gitlab.as_host()).is(201)));
    assert_eq!(app.admin().items(&format!("{host}/repositories")).len(), 216);

    let import = json!({ "teamId": app.cast.team, "repositories": [PROJECT, "example/team-215/issues"] });
    let items = app.admin().post(&format!("{host}/import"), import).is(200)["items"].clone();

    assert_mentions(&items[0]["webhookError"], "Invalid url given. If this server has a private address");
    let registered = Value::from(app.admin().items("/api/v1/connections"));
    assert!(column(&registered, "fullName").as_array().unwrap().contains(&json!("example/team-215/issues")));

    gitlab.state().refuses_local_hooks = false;
    let connection = format!("/api/v1/connections/{}", text(&items[0]["connectionId"]));
    let set_up = || {
        app.lead().post(&format!("{connection}/webhook"), json!({})).is(204);
        Value::from(gitlab.state().hooks.clone())
    };
    set_up();
    let secret = app.lead().post(&format!("{connection}/rotate"), json!({})).is(200)["secret"].clone();
    let hooks = set_up();
    assert_eq!((column(&hooks, "id"), column(&hooks, "token")), (json!([1]), json!([secret])));
    gitlab.state().hooks[0]["alert_status"] = "disabled".into();
    assert_eq!(column(&set_up(), "alert_status"), json!(["executable"]));

    let ping = Request::new("POST", text(&hooks[0]["url"])).header("x-gitlab-token", text(&secret));
    assert!(ping.body(r#"{"object_kind":"ping"}"#).send().status < 300);
    assert!(app.last_delivery().to_string().contains("set up correctly"));

    let endpoint = app.admin().get(&connection).is(200)["endpointId"].clone();
    let page = Tab::of(&app, &app.cast.lead.email).get(&format!("/endpoints/{}", text(&endpoint))).text;
    assert!(page.contains("Secret token") && page.contains("Pipeline events") && !page.contains("GitHub"));
}

#[test]
fn a_project_in_a_subgroup_has_one_name_however_its_address_is_written() {
    let app = TestApp::start();
    let register =
        |url: &str| app.admin().post("/api/v1/connections", json!({ "teamId": app.cast.team, "url": url }));
    let first =
        register("https://gitlab.com/acme/platform/shop/-/merge_requests/12/diffs?view=inline").is(201);
    assert_eq!(
        [&first["fullName"], &first["url"]],
        ["acme/platform/shop", "https://gitlab.com/acme/platform/shop"]
    );
    for same in [
        "git@gitlab.com:acme/platform/shop.git",
        "ssh://git@altssh.gitlab.com:443/acme/platform/shop.git",
        " www.gitlab.com/Acme/Platform/shop/ ",
        "https://gitlab.com/acme/platform/shop/tree/main",
    ] {
        register(same).refuses(409, "CONFLICT");
    }
    assert_mentions(&register("acme/platform/shop").is(400)["detail"], "must name the host too");
    assert_mentions(
        &register("https://gitlab.com/groups/acme/platform").is(400)["detail"],
        "a group's address",
    );
    assert_eq!(register("https://git.example.com/acme/api/pulls/3").is(201)["fullName"], "acme/api");
    assert_eq!(
        register("https://git.example.com/acme/api/security.git").is(201)["fullName"],
        "acme/api/security"
    );

    let shell = Shell::new(&app.database);
    let exported = String::from_iter(shell.export().into_values());
    assert!(exported.contains("https://git.example.com/acme/api/security.git"), "{exported}");
    shell.ok("apply exported");
    assert_eq!(app.admin().items("/api/v1/connections").len(), 3);
}

#[test]
#[ignore = "needs git"]
fn patterns_reach_into_subgroups() {
    let Project { app, gitlab, .. } = Project::imported();
    let page = format!("{}/{PROJECT}/-/pipelines", gitlab.url);
    let patterns =
        ["example/*", "example/platform/*", "shop", PROJECT, &page, "example/other/*", "example/shop"];
    let members = json!({ "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["*"] });
    let automation = listening(&app, "", LABELS, members);

    let heard = patterns.map(|pattern| {
        app.change_automation(&automation, json!({ "repositoryPatterns": [pattern] }));
        let before = app.decisions().len();
        gitlab.label_issue("Mend the app", "", "agent");
        app.decisions().len() > before
    });

    assert_eq!(heard, [true, true, true, true, true, false, false]);
}

#[test]
#[ignore = "needs git"]
fn the_gate_goes_by_the_role_that_an_account_has_or_inherits() {
    let Project { app, gitlab, connection } = Project::imported();
    listening(&app, &connection, LABELS, json!({}));
    app.set("github.accessGate", json!("enforce"));
    let label = |membership: Value| {
        gitlab.state().members.insert(DEVELOPER, membership);
        let issue = gitlab.state().add_issue(json!({}));
        decided(&app, &gitlab.deliver_labelling(issue, DEVELOPER, "agent").unwrap())["outcome"].clone()
    };

    assert_eq!(label(json!({ "access_level": 30 })), "STARTED");
    app.settle();
    for refused in [
        json!({ "access_level": 20 }),
        json!({ "access_level": 50, "state": "blocked" }),
        json!({ "access_level": 40, "membership_state": "awaiting" }),
    ] {
        assert_eq!(label(refused), "SUPPRESSED_PRECONDITION");
    }

    for (level, visibility, reads) in [
        (20, "private", true),
        (10, "private", false),
        (10, "internal", true),
        (0, "internal", false),
        (0, "public", true),
    ] {
        let mut state = gitlab.state();
        state.project["visibility"] = visibility.into();
        state.members.remove(DEVELOPER);
        state.members.extend((level > 0).then(|| (DEVELOPER, json!({ "access_level": level }))));
        drop(state);
        app.advance(HOUR + MINUTE);
        eventually("the role's permission", || {
            (app.member().items("/api/v1/connections").is_empty() != reads).then_some(())
        });
    }
}
