//! URLs as senders store them, the methods they use, and their checks.

use super::*;

fn bearer(method: &str, url: &str, endpoint: &Endpoint) -> Request {
    Request::new(method, url).header("authorization", format!("Bearer {}", endpoint.secret))
}

#[test]
fn a_url_works_as_it_was_stored_but_a_triggers_is_exact() {
    let address = free_address();
    let app = TestApp::published(&address.to_string(), &format!("http://{address}/gate"));
    let (template, endpoint) = (app.template(json!({})), app.event_endpoint(json!({ "scheme": "bearer" })));
    app.on_event(&endpoint, json!({}), json!({}));
    let (hook, webhook) = (app.hook(&app.on_demand(&template)), app.webhook(&template));

    for to in [&endpoint, &hook, &webhook] {
        let ends = ["/", "//", "?from=monitor", "/?a=1", "%20", "%0D%0A", "/%20", "%C2%A0"];
        let starts = ["/gate//api/", "//gate/api/", "/Gate/API/", "/api//"];
        let ended = ends.map(|end| ("POST", format!("{}{end}", to.url)));
        let started = starts.map(|start| ("POST", to.url.replace("/gate/api/", start)));
        for (method, url) in
            ended.into_iter().chain(started).chain(["PUT", "PATCH"].map(|it| (it, to.url.clone())))
        {
            let call =
                bearer(method, &url, to).body(json!({ "sent": app.database.rows("deliveries") }).to_string());
            assert_eq!(call.send().outcome(), "STARTED", "{method} {url}");
        }
    }
    bearer("POST", &endpoint.url.to_uppercase(), &endpoint).body("down").send().is(202);
    let mut repository = app.repository();
    repository.url.push('/');
    repository.github("ping", "{}").send().is(202);

    let mut trigger = app.trigger(&app.service(json!({})), json!({}));
    trigger.url.push('/');
    trigger.generic("{}").send().refuses(401, "UNAUTHENTICATED");
}

#[test]
fn a_check_is_answered_alike_everywhere_and_leaves_nothing() {
    let app = TestApp::start();
    let (template, endpoint) = (app.template(json!({})), app.event_endpoint(json!({ "scheme": "bearer" })));
    app.on_event(&endpoint, json!({}), json!({}));
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let known =
        [endpoint, trigger, app.hook(&app.on_demand(&template)), app.webhook(&template), app.repository()];
    let unknown = ["triggers/trg_0123456789abcdef", "webhooks/wh_none", "webhooks/events/ep_none"];

    let usual = Request::new("GET", &known[0].url).send().text;
    let unknown = unknown.map(|path| (format!("{}/api/v1/{path}", app.url), &known[0]));
    for (url, to) in known.iter().map(|to| (to.url.clone(), to)).chain(unknown) {
        for request in [Request::new("GET", &url), bearer("GET", &format!("{url}?state=down"), to)] {
            let reply = request.send();
            assert_eq!((reply.status, &reply.text), (200, &usual), "{url}");
        }
        assert_eq!(Request::new("HEAD", &url).send().status, 200, "{url}");
    }
    assert_eq!(["deliveries", "decisions", "alerts"].map(|table| app.database.rows(table)), [0; 3]);
}

#[test]
fn a_get_carries_an_event_only_where_that_is_allowed() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "scheme": "url-secret", "allowGet": true }));
    app.on_event(&endpoint, json!({}), json!({}));
    let base = endpoint.url.split('?').next().unwrap();
    let call = |method: &str, secret: &str, rest: &str| {
        Request::new(method, format!("{base}?token={secret}{rest}")).send()
    };

    call("GET", &endpoint.secret, "").is(200);
    call("HEAD", &endpoint.secret, "&door=open").is(200);
    call("GET", "wrong", "&door=open").refuses(401, "SIGNATURE_INVALID");
    let outcomes = ["&door=open", "&door=open", "&type=door&door=shut&key=a&key=b"]
        .map(|rest| call("GET", &endpoint.secret, rest).outcome());
    assert_eq!(outcomes, ["STARTED", "duplicate", "STARTED"]);
    assert_eq!(app.last_delivery()["body"], json!({ "type": "door", "door": "shut", "key": ["a", "b"] }));
    assert!(!app.last_delivery().to_string().contains(&endpoint.secret));

    let change = |members: Value| app.lead().patch(&endpoint_path(&endpoint), members);
    assert_mentions(&change(json!({ "scheme": "github" })).is(400)["detail"], "allowGet");
    assert_eq!(change(json!({ "allowGet": false })).is(200)["allowGet"], false);
    call("GET", &endpoint.secret, "&door=ajar").is(200);
    assert_eq!(app.runs().len(), 2);
}
