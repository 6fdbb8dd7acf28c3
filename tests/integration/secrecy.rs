//! A secret or a URL token is shown once, and is nowhere afterwards.

use crate::support::*;

#[test]
fn no_secret_reaches_the_log_the_audit_trail_a_later_read_or_the_disk() {
    let mut server = Process::start();
    let (recorder, service) = (server.recorder(), server.service(json!({})));
    let template = server.template(json!({ "steps": [recorder.step("call")] }));
    let (repository, webhook) = (server.repository(), server.webhook(&template));
    let automation = server.on_failure(&repository, json!({ "templateId": template }));
    let (hook, host_app) =
        (server.hook(&automation), server.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" })));
    let gitlab = server.event_endpoint(json!({ "preset": "gitlab", "secret": "pasted-gitlab-secret" }));
    let slack = server
        .trigger(&service, json!({ "source": "slack", "filter": { "type": "command", "name": "/go" } }));
    let issue = |path: String, body: Value| text(&server.admin().post(&path, body).json["secret"]).to_owned();
    let signing =
        issue(format!("/api/v1/workflow-templates/{template}/webhook/signing-secret/rotate"), json!({}));
    let (webhook, token) =
        (webhook.with_secret(&signing), webhook.url.rsplit('/').next().unwrap().to_owned());

    repository.fail(1, "main", "a").is(202);
    host_app.fail(1, "main", "a").is(202);
    hook.bearer("{}")
        .header("x-hero-webhook-secret", &hook.secret)
        .header("cookie", "id=cookie-value")
        .send()
        .is(202);
    gitlab.unsigned(r#"{"object_kind":"push"}"#).header("x-gitlab-token", &gitlab.secret).send().is(202);
    slack.slack("command=%2Fgo&token=slack-token&response_url=slack-reply-url").form_encoded().send().is(200);
    webhook.autoswe("{}").header("x-original-uri", &webhook.url).send().is(202);
    webhook.autoswe("{").send().is(400);
    webhook.skewed(900).autoswe("{}").send().is(401);
    let mistyped = [("GET", ""), ("POST", "/extra"), ("POST", "x")];
    let mistyped =
        mistyped.map(|(method, tail)| Request::new(method, format!("{}{tail}", webhook.url)).send().text);
    server.admin().post("/api/v1/users", json!({ "email": "new@example.com", "password": PASSWORD })).is(201);
    server.settle();

    let mut secrets = vec![
        issue(format!("/api/v1/connections/{}/rotate", repository.id), json!({})),
        issue(format!("/api/services/{service}/triggers/{}/regenerate", slack.id), json!({})),
        issue("/api/v1/tokens".into(), json!({ "name": "Spare" })),
        server.cast.admin.token.clone(),
        token,
    ];
    secrets.extend([repository, webhook, hook, host_app, gitlab, slack].map(|endpoint| endpoint.secret));
    secrets.extend([PASSWORD, "cookie-value", "slack-token", "slack-reply-url"].map(String::from));

    let mut places = vec![("answers to mistyped URLs".to_owned(), mistyped.concat())];
    let mut read = |path: String| places.push((path.clone(), server.admin().get(&path).is(200).to_string()));
    for list in [
        "automations/events",
        "connections",
        "decisions",
        "deliveries",
        "endpoints",
        "runs",
        "users",
        "workflow-templates",
    ] {
        read(format!("/api/v1/{list}"));
        server
            .admin()
            .items(&format!("/api/v1/{list}"))
            .iter()
            .for_each(|item| read(format!("/api/v1/{list}/{}", id(item))));
    }
    ["/api/v1/audit?limit=500".into(), "/api/v1/tokens".into(), format!("/api/services/{service}/triggers")]
        .into_iter()
        .for_each(read);
    server.kill();
    places.push(("the log".into(), server.log()));
    for file in std::fs::read_dir(server.database.directory()).unwrap().map(|entry| entry.unwrap().path()) {
        places.push((
            file.display().to_string(),
            String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into(),
        ));
    }

    assert!(server.log().contains("TRACE"), "the log should be at its most talkative");
    for (place, content) in &places {
        let leaked = Vec::from_iter(secrets.iter().filter(|secret| content.contains(*secret)));
        assert!(leaked.is_empty(), "{place} holds {leaked:?}");
    }
}

#[test]
fn a_steps_credentials_are_shown_only_to_those_who_may_change_it() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let step = with(
        recorder.step("call"),
        json!({ "url": format!("{}/in-path", recorder.url), "headers": { "X-Key": "in-header" } }),
    );
    let template = app.template(json!({ "steps": [step] }));
    app.start_run(&app.on_demand(&template), json!({}));
    app.settle();
    let path = format!("/api/v1/workflow-templates/{template}");
    let shown =
        |reply: Reply| ["in-path", "in-header"].map(|secret| reply.is(200).to_string().contains(secret));

    assert_eq!(shown(app.lead().get(&path)), [true; 2]);
    assert_eq!(shown(app.admin().get("/api/v1/audit")), [false; 2]);
    for path in [&path, &format!("{path}/versions"), "/api/v1/workflow-templates", "/api/v1/runs"] {
        assert_eq!(shown(app.member().get(path)), [false; 2], "{path}");
    }
}
