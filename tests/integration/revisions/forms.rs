//! Forms that were drawn before someone else saved.

use super::{conflict, furnished, identity_provider};
use crate::pages::permissions::furnished_table;
use crate::pages::tab::{Page, Tab};
use crate::permissions::rows;
use crate::support::*;

const ADMIN: &str = "admin@example.com";
const LEAD: &str = "lead@example.com";

/// Every form that edits a thing: its page, where it posts (`.` is the same), a field, their value and mine.
const EDITING: &str = "
/admin/automations/<automation>/edit . name Theirs Mine
/templates/<template>/edit . name Theirs Mine
/endpoints/<endpoint>/edit . name Theirs Mine
/endpoints/<trigger_endpoint>/edit . name theirs mine
/endpoints/<endpoint> /endpoints/<endpoint>/limits ratePerMinute 5 6
/services/<service> . name Theirs Mine
/callbacks/<callback> . name Theirs Mine
/commands/<command> . timeoutSeconds 11 12
/agent . maxCostUsd 11 12
/mailboxes/<mailbox> . name Theirs Mine
/git-hosts/<git_host> . token their-token my-token
/integrations/slack . secret xoxb-theirs xoxb-mine
/admin/single-sign-on . name Theirs Mine
/admin/settings /admin/settings/<setting> value 500 600
/organizations/<organization> . name Theirs Mine
/teams/<team> . name Theirs Mine
/teams/<team>/grants . channels #theirs #mine
/admin/settings /admin/settings/github.accessGate value enforce off
";

#[test]
fn every_form_of_every_page_carries_one_revision() {
    let app = TestApp::start();
    let (table, tab) = (furnished_table(&app), Tab::of(&app, ADMIN));

    let mut forms = 0;
    // The others are for guests, or ask another service.
    let is_own =
        |path: &str| !["/login", "/setup", "/import", "/sign-in"].iter().any(|part| path.contains(part));
    for row in rows(&table).filter(|row| row[0] == "GET" && is_own(row[1])) {
        let reply = tab.get(row[1]);
        let page = Page::of(&reply, reply.status);
        let count = page.texts("form[method=post]").len();
        assert_eq!(page.texts("form[method=post] input[name=revision]").len(), count, "{}", row[1]);
        forms += count;
    }
    assert!(forms > 100, "{forms}");
}

#[test]
fn every_stale_form_is_kept_as_typed_until_its_owner_chooses_to_replace_the_other_change() {
    let app = TestApp::start();
    let table = furnished(&app, EDITING);
    let _provider = identity_provider(&app);
    let trigger = id(&app.admin().items("/api/v1/endpoints?kind=trigger")[0]);
    app.admin().patch(&format!("/api/v1/users/{}", app.cast.lead.id), json!({ "admin": true })).is(200);
    let (mine, theirs) = (Tab::of(&app, ADMIN), Tab::of(&app, LEAD));
    let entries_of_mine = || app.database.rows("audit WHERE actor = 'admin@example.com'");

    for row in rows(&table.replace("<trigger_endpoint>", &trigger)) {
        let (address, action, field) = (row[0], if row[1] == "." { row[0] } else { row[1] }, row[2]);
        let typed =
            |tab: &Tab, value: &str| tab.open(address).form(action).set(field, value).set("do", "save");
        let stale = typed(&mine, row[4]);
        theirs.submit(&typed(&theirs, row[3])).is(303);
        let saved = entries_of_mine();

        let page = conflict(&mine, &stale, LEAD);
        let kept = page.form(action).set("do", "save");
        assert_eq!(
            [kept.value(field), kept.value("revision")],
            [Some(row[4]), stale.value("revision")],
            "{action}"
        );
        assert_eq!(page.texts("main .notice-error, [role=status] .badge.tone-good"), [""; 0], "{action}");

        assert_eq!(entries_of_mine(), saved, "{action}");

        let replace = page.attributes("[data-replace]", "value").remove(0);
        mine.submit(&page.form(action).set("resend", &replace)).is(303);
        assert!(entries_of_mine() > saved, "{action}");
    }
}

#[test]
fn the_editors_keep_their_revision_through_redraws_and_refusals() {
    let app = TestApp::start();
    let template = app.template(json!({}));
    let automation = app.on_demand(&template);
    let tab = Tab::of(&app, ADMIN);
    let [of_template, of_automation] =
        [format!("/templates/{template}/edit"), format!("/admin/automations/{automation}/edit")];
    let [template_form, automation_form] =
        [&of_template, &of_automation].map(|path| tab.open(path).form(path));
    let steps = json!({ "steps": [{ "id": "theirs", "kind": "note", "text": "Theirs" }] });
    app.lead().patch(&format!("/api/v1/workflow-templates/{template}"), steps).is(200);
    app.lead()
        .patch(&format!("/api/v1/automations/events/{automation}"), json!({ "cooldownMinutes": 7 }))
        .is(200);

    let redrawn = Page::of(&tab.submit(&template_form.set("redraw", "true")), 200).form(&of_template);
    let refused = Page::of(&tab.submit(&redrawn.set("name", "").set("do", "save")), 422).form(&of_template);
    let page = conflict(&tab, &refused.set("name", "Mine").set("do", "save"), LEAD);
    assert!(tab.get(&page.attributes(".conflict-changes a", "href")[0]).text.contains("Theirs"));
    let audit = tab.open(&format!("/admin/audit?entityId={template}"));
    assert_eq!(audit.attributes(".audit-sentence a", "href"), page.attributes(".conflict-changes a", "href"));

    // This button changes a setting, and does not save the form.
    let enabling = automation_form.set("enable", "workflow.inboundEventsEnabled");
    let redrawn = Page::of(&tab.submit(&enabling), 200).form(&of_automation);
    let page = conflict(&tab, &redrawn.set("do", "save"), LEAD);
    assert!(page.text(".conflict-changes").contains("cooldown"));

    // Neither the second click of a double click nor Enter gets past it.
    conflict(&tab, &page.form(&of_automation).set("do", "save"), LEAD);
    let enter = page.attributes("#editor button", "value").remove(0);
    conflict(&tab, &page.form(&of_automation).set("resend", &enter), LEAD);

    // Agreeing to replace one change is no agreement to replace the next.
    app.lead()
        .patch(&format!("/api/v1/automations/events/{automation}"), json!({ "cooldownMinutes": 8 }))
        .is(200);
    let replace = page.attributes("[data-replace]", "value").remove(0);
    conflict(&tab, &page.form(&of_automation).set("resend", &replace), LEAD);
}

#[test]
fn stale_grants_and_command_pages_neither_revoke_nor_restore() {
    let app = TestApp::start();
    let (team, tab) = (&app.cast.team, Tab::of(&app, ADMIN));
    let register = |name: &str, teams: Value| {
        let command = json!({ "name": name, "argv": ["true"], "teamIds": teams });
        format!("/commands/{}", id(&app.admin().post("/api/v1/commands", command).is(201)))
    };
    let (deploy, grants) = (register("deploy", json!([team])), format!("/teams/{team}/grants"));
    let change = |changes: Value| drop(app.admin().patch(&format!("/api/v1{deploy}"), changes).is(200));
    let granted = || app.admin().get(&format!("/api/v1{deploy}")).is(200)["teamIds"].clone();
    let both_are_refused_after = |meanwhile: &dyn Fn()| {
        let forms = [&grants, &deploy].map(|path| tab.open(path).form(path));
        meanwhile();
        let before = granted();
        forms.iter().for_each(|form| drop(conflict(&tab, form, ADMIN)));
        assert_eq!(granted(), before);
    };
    both_are_refused_after(&|| change(json!({ "teamIds": [] })));
    both_are_refused_after(&|| change(json!({ "teamIds": [team] })));
    both_are_refused_after(&|| change(json!({ "name": "release" })));

    let stale = tab.open(&grants).form(&grants);
    register("newer", json!([team]));
    conflict(&tab, &stale, ADMIN);

    // The team inherits its channels, so its page would keep one that was taken from everyone.
    app.set("grants.slackChannels", json!(["#all", "#private"]));
    let stale = tab.open(&grants).form(&grants);
    app.set("grants.slackChannels", json!(["#all"]));
    conflict(&tab, &stale, ADMIN);

    // Another team's grant of the same command is not this page's to undo.
    let stale = tab.open(&grants).form(&grants);
    change(json!({ "teamIds": [team, app.cast.other_team] }));
    tab.submit(&stale.set("commands", "newer")).is(303);
    assert_eq!(granted(), json!([app.cast.other_team]));
}

#[test]
fn a_conflict_comes_before_the_question_of_what_a_change_breaks() {
    let app = TestApp::start();
    let command = json!({ "name": "deploy", "argv": ["true"], "teamIds": [] });
    let address = format!("/commands/{}", id(&app.admin().post("/api/v1/commands", command).is(201)));
    let (api, tab) = (format!("/api/v1{address}"), Tab::of(&app, ADMIN));
    let stale = tab.open(&address).form(&address).set("timeoutSeconds", "11");
    app.admin().patch(&api, json!({ "teamIds": [app.cast.team] })).is(200);
    app.doing(json!([{ "id": "run", "kind": "command", "command": "deploy" }]), json!({ "name": "Deploy" }));

    // Only the grant that the form has missed would break the automation.
    let page = conflict(&tab, &stale, ADMIN);
    let replace = page.attributes("[data-replace]", "value").remove(0);
    let asked = Page::of(&tab.submit(&page.form(&address).set("resend", &replace)), 409);

    assert!(asked.text("#warning").contains("Deploy"));
    assert_eq!(app.admin().get(&api).is(200)["teamIds"], json!([app.cast.team]));
    tab.submit(&asked.form(&address)).is(303);
    assert_eq!(app.admin().get(&api).is(200)["teamIds"], json!([]));
}

#[test]
fn a_stale_team_page_undoes_no_change_of_a_member_and_can_do_the_rest() {
    let app = TestApp::start();
    let (team, member) = (format!("/teams/{}", app.cast.team), &app.cast.member);
    let (members, tab) = (format!("{team}/members"), Tab::of(&app, LEAD));
    let stale = tab.open(&team);
    let role = || stale.form(&format!("{members}/{}/role", member.id));
    app.admin().post(&format!("/api/v1{members}"), json!({ "userId": member.id, "role": "LEAD" })).is(201);

    let page = conflict(&tab, &role(), ADMIN);
    assert!(page.text(".conflict-changes").contains("from member to lead"));
    assert_eq!(page.attributes(".conflict .button", "href"), [team.as_str()]);
    conflict(&tab, &stale.form(&format!("{members}/{}/remove", member.id)), ADMIN);

    app.admin().delete(&format!("/api/v1{members}/{}", member.id)).is(204);
    tab.submit(&role().set("role", "LEAD")).is(404);
    tab.submit(&stale.form(&members).set("email", &app.cast.partner.email)).is(303);
    tab.submit(&stale.form(&team).set("name", "Renamed")).is(303);
    let emails = column(&app.admin().items(&format!("/api/v1{members}")).into(), "email");
    assert_eq!(emails, json!([LEAD, app.cast.partner.email]));
}

#[test]
fn a_stale_page_removes_its_owners_work_and_nobody_elses() {
    let app = TestApp::start();
    let tab = Tab::of(&app, LEAD);
    for (is_own, status) in [(true, 303), (false, 409)] {
        let automation = app.on_demand(RECORD_EVENT);
        let address = format!("/admin/automations/{automation}");
        let stale = tab.open(&address);
        let editor = if is_own { app.lead() } else { app.admin() };
        editor
            .patch(&format!("/api/v1/automations/events/{automation}"), json!({ "name": "Better" }))
            .is(200);

        // Switching off undoes nothing, so it never waits for a reload.
        tab.submit(&stale.form(&format!("{address}/switch")).set("enabled", "false")).is(303);
        tab.submit(&stale.form(&format!("{address}/remove"))).is(status);
    }
}

#[test]
fn being_switched_off_by_failures_raises_the_revision_and_a_stale_editor_leaves_it_off() {
    let app = TestApp::start();
    let failing = app.doing(json!([app.script("false", json!({}))]), json!({ "disableAfterFailures": 1 }));
    let (api, editor) =
        (format!("/api/v1/automations/events/{failing}"), format!("/admin/automations/{failing}/edit"));
    let (tab, read) = (Tab::of(&app, LEAD), app.lead().get(&api).is(200));
    let stale = tab.open(&editor).form(&editor);

    app.finished(&app.start_run(&failing, json!({})));

    app.lead().patch(&api, json!({ "enabled": true, "revision": read["revision"] })).refuses(409, "CONFLICT");
    tab.submit(&stale.set("name", "Mine").set("do", "save"));
    assert_eq!(app.lead().get(&api).is(200)["enabled"], false);
}
