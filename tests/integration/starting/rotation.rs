//! A secret that was promised until a time works until then, unless someone ends it.

use super::*;
use crate::pages::tab::Tab;

type Call = fn(&Endpoint) -> Request;

#[test]
fn each_replaced_secret_of_every_kind_of_endpoint_keeps_its_own_end() {
    let app = TestApp::start();
    let (service, template, called) =
        (app.service(json!({})), app.template(json!({})), app.on_demand(RECORD_EVENT));
    let (events, repository, trigger) =
        (app.event_endpoint(json!({})), app.repository(), app.trigger(&service, json!({})));
    let host_app = app.endpoint("/api/v1/app-secrets", json!({ "host": "github.com" }));
    let ping: Call = |to| to.github("ping", "{}");
    let event: Call = |to| to.autoswe(r#"{"type": "paid"}"#);
    let kinds: [(String, Endpoint, Call); 6] = [
        (format!("/api/v1/endpoints/{}/rotate", events.id), events, event),
        (format!("/api/v1/connections/{}/rotate", repository.id), repository, ping),
        (format!("/api/v1/endpoints/{}/rotate", host_app.id), host_app, ping),
        (format!("/api/services/{service}/triggers/{}/regenerate", trigger.id), trigger, |to| {
            to.generic("{}")
        }),
        (format!("/api/v1/automations/{called}/hook"), app.hook(&called), |to| to.bearer("{}")),
        (
            format!("/api/v1/workflow-templates/{template}/webhook/signing-secret/rotate"),
            app.webhook(&template),
            event,
        ),
    ];
    let kinds = kinds.map(|(path, endpoint, call)| {
        let rotate = |hours: u32| {
            endpoint
                .with_secret(text(&app.admin().post(&path, json!({ "overlapHours": hours })).json["secret"]))
        };
        (path.clone(), [0, 24, 1, 0].map(rotate), call)
    });

    for (wait, works) in [
        (SECOND, [true, true, false, true]),
        (HOUR, [true, false, false, true]),
        (DAY, [false, false, false, true]),
    ] {
        app.settle();
        app.advance(wait);
        for (path, senders, call) in &kinds {
            assert_eq!(senders.each_ref().map(|sender| call(sender).send().status != 401), works, "{path}");
        }
    }
}

#[test]
fn five_old_secrets_are_the_most_and_each_can_be_ended() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let path = format!("/api/v1/endpoints/{}", endpoint.id);
    let rotate = || app.lead().post(&format!("{path}/rotate"), json!({}));
    let later = [(); 5].map(|()| endpoint.with_secret(text(&rotate().is(200)["secret"])));
    let statuses = || {
        [&endpoint, &later[0], &later[3], &later[4]]
            .map(|sender| sender.emit(json!({ "type": "paid" })).status)
    };

    assert_mentions(&rotate().refuses(409, "CONFLICT")["detail"], "5 old secrets");
    assert_eq!(statuses(), [202; 4]);

    let oldest =
        format!("{path}/previous-secrets/{}", id(&app.lead().get(&path).is(200)["previousSecrets"][4]));
    app.lead().delete(&oldest).is(204);
    app.lead().delete(&oldest).is(404);
    assert_eq!(statuses(), [401, 202, 202, 202]);
    let tab = Tab::of(&app, &app.cast.lead.email);
    let page = tab.open(&format!("/endpoints/{}", endpoint.id));
    assert_eq!(page.texts(".previous-secret").len(), 4);
    tab.submit(&page.form_in(".previous-secret form")).is(303);
    assert_eq!(statuses(), [401, 202, 401, 202]);
    rotate().is(200);
}
