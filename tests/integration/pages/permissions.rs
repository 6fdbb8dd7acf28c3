//! Who may open and send what. A route that is missing from the table fails a test.

use std::collections::BTreeSet;

use regex::Regex;

use super::tab::Tab;
use crate::permissions::{furnish, rows};
use crate::support::*;

/// Method, path, the statuses for nobody, outsider, member, shared-team lead and owner's lead, then any fields.
/// `out` is a redirect to the sign-in page. Rows run in order and the lead goes last, so what removes a thing
/// comes after what needs it.
const TABLE: &str = "
GET  /static/<asset>                                 200 200 200 200 200
GET  /                                               out 303 303 303 303
GET  /login                                          200 303 303 303 303
POST /login                                          422 422 422 422 422 email=unknown@example.com&password=wrong
GET  /login/link?token=unknown                       404 404 404 404 404
POST /login/link                                     404 404 404 404 404 token=unknown
GET  /login/sso                                      404 404 404 404 404
GET  /login/sso/callback                             404 404 404 404 404
GET  /admin/single-sign-on                           out 403 403 403 403
POST /admin/single-sign-on                           out 403 403 403 403
POST /admin/single-sign-on/disconnect                out 403 403 403 403
POST /admin/users/<member>/unlink                    out 404 403 404 404
GET  /setup                                          out out out out out
POST /setup                                          404 404 404 404 404 email=new@example.com&password=long+enough&repeated=long+enough
GET  /account                                        out 200 200 200 200
POST /account/password                               out 422 422 422 422 currentPassword=wrong
POST /account/tokens                                 out 200 200 200 200 name=New
POST /account/tokens/<token>/revoke                  out 404 404 404 303
GET  /admin/decisions                                out 200 200 200 200
GET  /admin/decisions?connectionId=<repository>      out 404 200 200 200
GET  /admin/decisions.csv                            out 200 200 200 200
GET  /admin/decisions.csv?connectionId=<repository>  out 404 200 200 200
GET  /admin/decisions/<decision>                     out 404 200 200 200
GET  /held                                           out 200 200 200 200
POST /admin/decisions/<decision>/discard             out 404 403 403 409
POST /admin/decisions/<decision>/start-batch         out 404 403 403 409
POST /held/discard                                   out 404 403 403 303 automationId=<automation>
POST /admin/automations/<automation>/stop-holding    out 404 403 403 409
GET  /pause                                          out 200 200 200 200
GET  /pause/banners                                  out 200 200 200 200
POST /pause                                          out 403 403 403 403
POST /resume                                         out 403 403 403 403
POST /pause                                          out 404 403 404 303 teamId=<team>
POST /resume                                         out 404 403 404 303 teamId=<team>
POST /pause                                          out 404 403 403 303 automationId=<automation>
POST /resume                                         out 404 403 403 303 automationId=<automation>
GET  /spend                                          out 200 200 200 200
GET  /alerts                                         out 200 200 200 200
POST /alerts/<alert>/dismiss                         out 404 403 404 303
GET  /runs                                           out 200 200 200 200
GET  /runs/<run>                                     out 404 200 200 200
GET  /runs/<team_run>                                out 404 200 404 200
GET  /runs/<team_run>/steps/<position>/log           out 404 200 404 200
GET  /runs/<team_run>/steps/<position>/transcript    out 404 404 404 200
GET  /runs/<team_run>/patch                          out 404 404 404 404
POST /runs/<waiting_run>/answer                      out 404 422 404 422 answer=approve&stepId=another
POST /runs/<waiting_run>/cancel                      out 404 403 404 303
POST /runs/<team_run>/allow-host                     out 404 403 404 403 commandId=<command>&host=example.invalid
POST /runs/<team_run>/resume                         out 404 403 404 422
POST /runs/<team_run>/again                          out 404 403 404 303
GET  /deliveries                                     out 200 200 200 200
GET  /deliveries/<delivery>                          out 404 200 200 200
GET  /deliveries/<delivery>/body                     out 404 404 404 200
POST /admin/decisions/<decision>/link                out 404 403 403 403 userId=<member>
POST /admin/decisions/<decision>/retry               out 404 403 403 303
POST /admin/automations/<automation>/decisions/<held>/retry out 404 403 403 303
GET  /overview                                       out 200 200 200 200
GET  /search?q=main                                  out 200 200 200 200
GET  /admin/automations/<automation>/why-not         out 404 200 200 200
POST /admin/automations/<automation>/why-not/retry   out 404 403 403 303 events=dec_gone
GET  /admin/automations/<automation>/replay          out 404 403 403 200
POST /admin/automations/<automation>/replay          out 404 403 403 303 until=2020-01-01
GET  /admin/automations/<automation>/resume-failed   out 404 303 303 200
POST /admin/automations/<automation>/resume-failed   out 404 403 403 303
GET  /bulk-jobs/<job>                                out 404 200 404 200
POST /bulk-jobs/<job>/stop                           out 404 403 404 303
GET  /deliveries/<delivery>/automate                 out 404 403 403 200
GET  /admin/automations/new?deliveryId=<delivery>&source=github.event out 404 403 403 200
POST /deliveries/<delivery>/replay                   out 404 403 403 303
GET  /admin/automations                              out 200 200 200 200
GET  /admin/automations/new?connectionId=<repository> out 404 403 403 200
GET  /admin/automations/new?teamId=<team>            out 404 403 404 200
POST /admin/automations/new                          out 404 403 403 200 connectionId=<repository>
GET  /admin/automations/<automation>                 out 404 200 200 200
GET  /admin/automations/<team_automation>            out 404 200 404 200
POST /admin/automations/<automation>/test            out 404 200 200 200
GET  /admin/automations/<automation>/edit            out 404 403 403 200
POST /admin/automations/<automation>/edit            out 404 403 403 200
GET  /admin/automations/<automation>/run             out 404 403 403 200
POST /admin/automations/<automation>/run             out 404 403 403 303 key=once
POST /admin/automations/<automation>/hook            out 404 403 403 200
POST /admin/automations/<automation>/switch          out 404 403 403 303 enabled=false
POST /admin/automations/<automation>/remove          out 404 403 403 303
GET  /endpoints                                      out 200 200 200 200
GET  /endpoints/new                                  out 200 403 200 200
POST /endpoints/new                                  out 404 403 404 200 teamId=<team>&name=New&preset=gitlab
GET  /endpoints/new/app                              out 403 403 403 403
POST /endpoints/new/app                              out 403 403 403 403 host=git.example.com
GET  /triggers/new                                   out 200 403 200 200
POST /triggers/new                                   out 404 403 404 200 teamId=<team>&name=new&source=generic&template=Go
GET  /endpoints/<endpoint>                           out 404 200 404 200
GET  /endpoints/<app>                                out 404 404 404 404
GET  /endpoints/<endpoint>/activity                  out 404 303 404 303
GET  /endpoints/<endpoint>/edit                      out 404 403 404 200
POST /endpoints/<endpoint>/edit                      out 404 403 404 422 name=
GET  /endpoints/<changes>/rules                      out 404 200 404 200
POST /endpoints/<changes>/rules                      out 404 403 404 422 press=reset
GET  /endpoints/<changes>/rule                       out 404 403 404 200
POST /endpoints/<changes>/rule                       out 404 403 404 303 do=save&event=any.change
POST /endpoints/<endpoint>/previous-secrets/<secret>/end out 404 403 404 404
POST /endpoints/<endpoint>/rotate                    out 404 403 404 200
POST /endpoints/<endpoint>/enabled                   out 404 403 404 303 enabled=false
POST /endpoints/<endpoint>/limits                    out 404 403 404 303 ratePerMinute=5
POST /endpoints/<endpoint>/delete                    out 404 403 404 303
GET  /templates                                      out 200 200 200 200
GET  /templates/new                                  out 200 403 200 200
POST /templates/new                                  out 200 403 200 200 press=add-input&complete=true
GET  /templates/<template>                           out 404 200 404 200
GET  /templates/<template>/edit                      out 404 403 404 200
POST /templates/<template>/edit                      out 404 403 404 200 press=add-input&complete=true
POST /templates/<template>/active                    out 404 403 404 303 active=true
POST /templates/<template>/version                   out 404 403 404 303 version=1
POST /templates/<template>/webhook                   out 404 403 404 200
POST /templates/<template>/webhook/secret            out 404 403 404 200
POST /templates/<template>/webhook/require           out 404 403 404 303 required=false
POST /templates/<template>/webhook/secret/delete     out 404 403 404 303
POST /templates/<template>/webhook/delete            out 404 403 404 303
GET  /services                                       out 200 200 200 200
GET  /services/new                                   out 403 403 403 403
POST /services/new                                   out 403 403 403 403 name=New&teamId=<team>
POST /services/workspaces                            out 403 403 403 403 name=new
POST /services/workspaces/<workspace>/delete         out 403 403 403 403
GET  /services/<service>                             out 404 403 404 403
POST /services/<service>                             out 404 403 404 403 name=Renamed
POST /services/<service>/delete                      out 404 403 404 403
GET  /admin/audit                                    out 403 403 403 403
GET  /admin/settings                                 out 403 403 403 403
POST /admin/settings/<setting>                       out 403 403 403 403 value=5&teamId=<team>
POST /admin/settings/<setting>/reset                 out 403 403 403 403 teamId=<team>
POST /endpoints/switch-on                            out 403 403 403 403 teamId=<team>
POST /admin/settings/<switch>/enable                 out 403 403 403 403 teamId=<team>
GET  /admin/users                                    out 403 403 403 403
POST /admin/users                                    out 403 403 403 403
GET  /admin/users/new                                out 403 403 403 403
GET  /admin/users/<member>                           out 403 403 403 403
POST /admin/users/<member>/admin                     out 404 403 404 404 admin=true
POST /admin/users/<member>/password                  out 404 403 404 404 password=long+enough&repeated=long+enough
POST /admin/users/<member>/remove                    out 404 403 404 404
GET  /organizations/new                              out 403 403 403 403
POST /organizations                                  out 403 403 403 403 name=New
GET  /organizations/<organization>                   out 404 403 403 403
POST /organizations/<organization>                   out 404 403 403 403 name=Renamed
GET  /connections                                    out 200 200 200 200
GET  /connections/new                                out 403 403 403 403
POST /connections                                    out 403 403 403 403 teamId=<team>&url=https://github.com/example/new
GET  /connections/<repository>                       out 404 200 200 200
GET  /connections/<repository>/settings              out 404 200 200 200
POST /connections/<repository>/webhook               out 404 403 403 409
POST /connections/<repository>/switch                out 404 403 403 303 active=true
POST /connections/<repository>/remove                out 404 403 403 403
POST /connections/<repository>/shares                out 404 403 403 303 teamId=<partner_team>
POST /connections/<repository>/shares/<partner_team>/remove out 404 403 403 303
GET  /git-hosts/new                                  out 403 403 403 403
GET  /git-hosts/import                               out 403 403 403 403
POST /git-hosts                                      out 403 403 403 403 url=github.com&token=a-token
GET  /git-hosts/<git_host>                           out 403 403 403 403
POST /git-hosts/<git_host>                           out 403 403 403 403 token=a-token
POST /git-hosts/<git_host>/test                      out 403 403 403 403
POST /git-hosts/<git_host>/disconnect                out 403 403 403 403
GET  /git-hosts/<git_host>/import                    out 403 403 403 403
POST /git-hosts/<git_host>/import                    out 403 403 403 403 teamId=<team>&repositories=example/new
POST /admin/users/<member>/accounts                  out 404 403 404 404 host=github.com&login=new&accountId=2
POST /admin/users/<member>/accounts/<account>/remove out 404 403 404 404
GET  /integrations                                   out 403 403 403 403
GET  /integrations/<integration>                     out 403 403 403 403
POST /integrations/<integration>                     out 403 403 403 403 secret=token
POST /integrations/<integration>/test                out 403 403 403 403
POST /integrations/jira/webhook                      out 403 403 403 403
POST /integrations/<integration>/disconnect          out 403 403 403 403
POST /sandbox/test                                   out 403 403 403 403
GET  /mailboxes                                      out 403 403 403 403
GET  /mailboxes/new                                  out 403 403 403 403
POST /mailboxes/new                                  out 403 403 403 403 name=New
GET  /mailboxes/callback?code=a&state=b              out 403 403 403 403
GET  /mailboxes/<mailbox>                            out 404 403 404 403
POST /mailboxes/<mailbox>                            out 404 403 404 403 name=Renamed
GET  /mailboxes/<mailbox>/sign-in                    out 404 403 404 403
POST /mailboxes/<mailbox>/test                       out 404 403 404 403
POST /mailboxes/<mailbox>/delete                     out 404 403 404 403
GET  /admin/schedules                                out 200 200 200 200
GET  /admin/schedules/preview                        out 200 200 200 200
POST /admin/automations/<schedule>/poll              out 404 403 404 303
GET  /recipes/label-to-pull-request                  out 200 200 200 200
GET  /recipes/label-to-pull-request?connectionId=<repository> out 404 403 404 200
POST /recipes/label-to-pull-request/host             out 403 403 403 403 url=https://github.com&token=a
POST /recipes/label-to-pull-request/repository       out 404 403 404 303 repository=<repository>
POST /recipes/label-to-pull-request/agent            out 403 403 403 403 connectionId=<repository>
POST /recipes/label-to-pull-request/grant            out 403 403 403 403 connectionId=<repository>
POST /recipes/label-to-pull-request/switch           out 403 403 403 403 connectionId=<repository>
POST /recipes/label-to-pull-request/account          out 403 403 403 403 connectionId=<repository>&login=a
POST /recipes/label-to-pull-request/automation       out 404 403 404 422 connectionId=<repository>
GET  /agent                                          out 403 403 403 403
POST /agent                                          out 403 403 403 403 kind=claude&path=claude&model=a&maxCostUsd=1
GET  /agent/test                                     out 403 403 403 403
POST /agent/test                                     out 403 403 403 403
GET  /commands                                       out 403 403 403 403
GET  /commands/new                                   out 403 403 403 403
POST /commands/new                                   out 403 403 403 403 name=new&program=true
GET  /commands/<command>                             out 404 403 404 403
POST /commands/<command>                             out 404 403 404 403 name=new&program=true
POST /commands/<command>/delete                      out 404 403 404 403
GET  /teams/<team>/grants                            out 404 200 404 200
POST /teams/<team>/grants                            out 404 403 404 403 channels=*
GET  /teams/<team>/secrets                           out 404 200 404 200
POST /teams/<team>/secrets                           out 404 403 404 303 name=NEW&origin=https://example.com&value=a-value
POST /teams/<team>/secrets/<secret>/delete           out 404 403 404 303
GET  /teams/<team>/messages                          out 404 403 404 200
GET  /teams/<team>/messages/<message>                out 404 403 404 200
POST /teams/<team>/messages/<message>/redeliver      out 404 403 404 303
GET  /teams/<team>/alerts                            out 404 200 404 200
POST /teams/<team>/alerts                            out 404 403 404 303 kind=webhook
POST /teams/<team>/alerts/test                       out 404 403 404 303
POST /teams/<team>/alerts/remove                     out 404 403 404 303
GET  /teams/<team>/callbacks                         out 404 200 404 200
POST /teams/<team>/callbacks                         out 404 403 404 200 name=New&url=https://example.com/new
GET  /callbacks/<callback>                           out 404 403 404 200
POST /callbacks/<callback>                           out 404 403 404 303 name=Renamed&url=https://example.com/runs
POST /callbacks/<callback>/previous-secrets/<secret>/end out 404 403 404 404
POST /callbacks/<callback>/rotate                    out 404 403 404 200
POST /callbacks/<callback>/delete                    out 404 403 404 303
GET  /teams                                          out 200 200 200 200
GET  /teams/new                                      out 403 403 403 403
POST /teams                                          out 403 403 403 403 name=New
GET  /teams/<team>                                   out 404 200 404 200
POST /teams/<team>                                   out 404 403 404 303 name=Renamed
POST /teams/<team>/active                            out 404 403 404 403 active=false
POST /teams/<team>/members                           out 404 403 404 303 email=member@example.com&role=MEMBER
POST /teams/<team>/members/<member>/role             out 404 403 404 303 role=MEMBER
POST /teams/<team>/members/<member>/remove           out 404 403 404 303
POST /logout                                         out out out out out
";

pub fn furnished_table(app: &TestApp) -> String {
    let mut things = furnish(app);
    let repository = &things.iter().find(|(name, _)| *name == "repository").unwrap().1;
    let rotated = app.admin().post(&format!("/api/v1/connections/{repository}/rotate"), json!({})).is(200);
    let held = Endpoint::of(rotated, &app.clock).fail(3, "main", "c").is(202);
    things.extend([
        ("held", text(&held["decisionId"]).into()),
        ("position", "0".into()),
        ("integration", "slack".into()),
        ("asset", "logo.svg".into()),
        ("switch", "workflow.inboundEventsEnabled".into()),
    ]);
    things.iter().fold(TABLE.to_owned(), |table, (name, id)| table.replace(&format!("<{name}>"), id))
}

#[test]
fn the_table_has_every_route() {
    let blank = Regex::new(r"<\w+>|\{[^}]+\}").unwrap();
    let shape = |method: &str, path: &str| {
        format!("{method} {}", blank.replace_all(path.split('?').next().unwrap(), "_"))
    };
    let routes = sluicegate::pages::routes();
    let served: BTreeSet<_> = routes.iter().map(|route| shape(route.method.as_str(), route.path)).collect();
    let tried: BTreeSet<_> = rows(TABLE).map(|row| shape(row[0], row[1])).collect();

    assert_eq!(Vec::from_iter(served.symmetric_difference(&tried)), [""; 0]);
}

#[test]
fn every_route_answers_each_caller_as_the_table_says() {
    let app = TestApp::start();
    let table = furnished_table(&app);
    let people = ["outsider", "member", "partner", "lead"];
    let tabs = people.map(|name| Tab::of(&app, &format!("{name}@example.com")));
    let callers = Vec::from_iter([Tab::new(&app)].into_iter().chain(tabs).map(|tab| (tab.csrf(), tab)));

    let mut wrong = Vec::new();
    for row in rows(&table) {
        let statuses = Vec::from_iter(callers.iter().map(|(csrf, tab)| {
            let request = tab.request(row[0], row[1]).header("x-csrf-token", csrf);
            let reply = tab.send(&request.form_encoded().body(row[7..].concat()));
            match reply.header("location") {
                Some(location) if location.starts_with("/login") => "out".to_owned(),
                _ => reply.status.to_string(),
            }
        }));
        if statuses[..] != row[2..7] {
            wrong.push(format!("{} answered {}", row[..7].join(" "), statuses.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_post_is_taken_without_its_own_csrf_token() {
    let app = TestApp::start();
    let table = furnished_table(&app);
    let admin = Tab::of(&app, "admin@example.com");
    let anothers = Tab::of(&app, "admin@example.com").csrf();
    admin.csrf();
    let audit = app.admin().items("/api/v1/audit");

    for row in rows(&table).filter(|row| row[0] == "POST") {
        for token in [String::new(), "csrf=&".to_owned(), format!("csrf={anothers}&")] {
            let reply = admin.request("POST", row[1]).form_encoded().body(token + &row[7..].concat()).send();
            reply.is(403);
            assert!(reply.text.contains("Reload the page"), "{} answered {}", row[1], reply.text);
        }
    }
    assert_eq!(app.admin().items("/api/v1/audit"), audit);
}
