//! What happens besides the ordinary traffic.

use super::company::Company;
use crate::support::*;

pub fn orders_burst(company: &mut Company) {
    company.burst("orders", 100);
}

pub fn alert_storm(company: &mut Company) {
    company.burst("alertmanager", 30);
}

pub fn bursts_past_the_daily_caps(company: &mut Company) {
    company.burst("stripe", 550);
    company.burst("tickets", 16);
    company.await_alert("DAILY_CAP");
}

/// Nobody has to do anything.
pub fn short_outage(company: &mut Company) {
    company.fickle.set_down(true);
    company.burst("orders", 12);
    company.burst("shopify", 3);
    company.pass(MINUTE * 8, MINUTE);
    company.await_alert("RETRYING");
    bring_target_back(company);
    assert_eq!(failed_runs(company), 0);
}

pub fn begin_long_outage(company: &mut Company) {
    company.fickle.set_down(true);
    company.burst("orders", 6);
}

pub fn end_long_outage(company: &mut Company) {
    bring_target_back(company);
    company.await_alert("RUN_FAILED");
    company.await_alert("SWITCHED_OFF");
}

/// What a lead does on finding the alerts in the morning.
pub fn deal_with_failures(company: &mut Company) {
    for sender in &company.senders {
        let (app, automation) = (&company.app, &sender.automation);
        if app.lead().get(&format!("/api/v1/automations/events/{automation}")).json["enabled"] == false {
            app.change_automation(automation, json!({ "enabled": true }));
        }
        let reply = app.lead().post(&format!("/api/v1/automations/{automation}/resume-failed"), json!({}));
        assert!(reply.status < 300, "{}", reply.text);
    }
    eventually("every failed run to be resumed", || (failed_runs(company) == 0).then_some(()));
    company.await_quiet();
}

/// A lead who is unsure after the outage replays what each sender sent last, resends among it.
pub fn needless_replays(company: &mut Company) {
    let lead = company.app.lead();
    for sender in &company.senders {
        let selected = ["DECIDED", "DUPLICATE"].iter().flat_map(|result| {
            lead.items(&format!(
                "/api/v1/deliveries?automationId={}&result={result}&limit=3",
                sender.automation
            ))
        });
        for delivery in selected.filter(|delivery| delivery["outcome"] == "STARTED") {
            let replayed =
                lead.post(&format!("/api/v1/deliveries/{}/replay", id(&delivery)), json!({})).is(200);
            assert_eq!(replayed["items"][0]["result"], "DUPLICATE", "{}", sender.name);
        }
    }
    company.await_quiet();
}

pub fn pause(company: &mut Company) {
    company.app.admin().post("/api/v1/pause", json!({})).is(200);
    company.burst("pushes", 6);
}

pub fn end_pause(company: &mut Company) {
    company.app.admin().post("/api/v1/resume", json!({})).is(204);
    company.await_quiet();
}

pub fn restart(company: &mut Company) {
    company.app.restart_after(MINUTE * 4);
    company.await_quiet();
}

pub fn clock_jump(company: &mut Company) {
    let right = company.app.clock.now();
    company.app.clock.set_machine_time(right + DAY * 30);
    company.burst("orders", 3);
    company.pass(SECOND * 3, SECOND);
    company.app.clock.set_machine_time(right + SECOND * 3);
}

/// The clock moves on only as far as the next probe. The other runs must be woken by its answer.
fn bring_target_back(company: &Company) {
    company.fickle.set_down(false);
    company.pass(SECOND * 15, SECOND * 15);
    eventually("every run to end", || company.next_run().is_none().then_some(()));
    company.await_quiet();
}

fn failed_runs(company: &Company) -> usize {
    company.listed("runs", "status=FAILED") + company.listed("runs", "status=TIMED_OUT")
}
