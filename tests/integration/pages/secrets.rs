//! A secret is on the page that answers its form, and on no page that a link leads to.

use std::collections::BTreeSet;

use super::tab::{Page, Tab};
use crate::support::*;

#[test]
fn no_link_leads_back_to_a_secret() {
    let app = TestApp::start();
    let (repository, template) = (app.repository(), app.template(json!({})));
    let (automation, events) = (app.on_demand(&template), app.event_endpoint(json!({})));
    let (tab, team) = (Tab::of(&app, "admin@example.com"), &app.cast.team);
    let csrf = tab.csrf();

    let secrets = [
        ("/account/tokens".to_owned(), "name=New".to_owned()),
        ("/connections".into(), format!("teamId={team}&url=https://github.com/example/new")),
        ("/endpoints/new".into(), format!("teamId={team}&name=New&preset=gitlab")),
        ("/endpoints/new/app".into(), "host=github.com".into()),
        ("/triggers/new".into(), format!("teamId={team}&name=new&source=generic&template=Go")),
        (format!("/endpoints/{}/rotate", events.id), String::new()),
        (format!("/admin/automations/{automation}/hook"), String::new()),
        (format!("/teams/{team}/callbacks"), "name=New&url=https://example.com/runs".into()),
        (format!("/templates/{template}/webhook"), String::new()),
        (format!("/templates/{template}/webhook/secret"), String::new()),
    ]
    .map(|(path, fields)| {
        let reply =
            tab.send(&tab.request("POST", &path).form_encoded().body(format!("csrf={csrf}&{fields}")));
        assert_eq!(reply.header("cache-control"), Some("no-store"), "{path}");
        let shown = Page::of(&reply, 200).texts(".secret code");
        assert!(!shown.is_empty(), "{path} shows no secret");
        // A template webhook's secret is the end of its URL.
        let secret = shown[0].trim_start_matches(&app.url).rsplit('/').next().unwrap().to_owned();
        assert!(secret.len() >= 20, "{path} shows {secret}");
        assert!(!reply.header("hx-replace-url").unwrap().contains(&secret), "{path}");
        secret
    });
    repository.fail(1, "main", "a");

    let (mut seen, mut waiting) = (BTreeSet::new(), vec!["/account".to_owned()]);
    while let Some(path) = waiting.pop() {
        let reply = tab.get(&path);
        assert!(reply.status < 400, "a link to {path} answered {}", reply.status);
        assert_eq!(secrets.iter().find(|secret| reply.text.contains(*secret)), None, "{path}");
        for link in Page::of(&reply, reply.status).attributes("a[href^='/']", "href") {
            let link = link.split('#').next().unwrap().to_owned();
            if seen.insert(link.clone()) {
                waiting.push(link);
            }
        }
    }
    for page in [format!("/endpoints/{}", events.id), format!("/templates/{template}"), "/admin/audit".into()]
    {
        assert!(seen.contains(&page), "no link leads to {page}");
    }
}
