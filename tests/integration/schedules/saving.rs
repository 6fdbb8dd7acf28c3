use super::try_schedule;
use crate::support::*;

#[test]
fn what_is_typed_loosely_is_saved_clean() {
    let app = TestApp::start();
    let saved = |filters| try_schedule(&app, filters).is(201)["filters"].clone();

    assert_eq!(
        saved(json!({ "cron": " 0  9 * *\tmon, fri\r\n", "timezone": " america/new york " })),
        json!({ "mode": "recurring", "cron": "0 9 * * MON,FRI", "timezone": "America/New_York", "catchUp": "latest" })
    );
    for typed in
        ["CRON_TZ=Asia/Tokyo 0 9 * * *", "\"tz=asia/tokyo 0 9 * * *\"", "CRON_TZ='Asia/Tokyo'\r\n0 9 * * *"]
    {
        let filters = saved(json!({ "cron": typed }));
        assert_eq!([&filters["cron"], &filters["timezone"]], ["0 9 * * *", "Asia/Tokyo"], "{typed}");
    }
    assert_eq!(saved(json!({ "cron": "@Daily" }))["cron"], "0 0 * * *");
    assert_eq!(saved(json!({ "cron": "\"0 9 ? January monday – friday\"" }))["cron"], "0 9 * JAN MON-FRI");
    assert_eq!(saved(json!({ "runAt": "2027-01-05 9:00" }))["runAt"], "2027-01-05T09:00:00.000Z");
    for at in [json!("2027-01-05 10:00"), json!("2027-01-05T09:00:00Z"), json!(1_799_139_600_000_i64)] {
        assert_eq!(
            saved(json!({ "runAt": at, "timezone": "Europe/Berlin" }))["runAt"],
            "2027-01-05T09:00:00.000Z"
        );
    }
}

#[test]
fn each_refusal_names_its_field_and_its_cause() {
    let app = TestApp::start();
    for (filters, cause) in [
        (json!({}), "cron: give a pattern"),
        (json!({ "cron": "0 9 * *" }), "five fields"),
        (
            json!({ "cron": "0 0 9 * * 1" }),
            "seconds. Schedules fire on whole minutes, so write 0 9 * * 1, where 1 is Monday",
        ),
        (
            json!({ "cron": "0 30 9 ? * MON-FRI *" }),
            "seconds and a year. Schedules fire on whole minutes, so write 30 9 * * MON-FRI",
        ),
        (json!({ "cron": "0 9 * * ? *" }), "as in AWS, write 0 9 * * *"),
        (json!({ "cron": "0 9 * * ? 2027" }), "a year"),
        (json!({ "cron": "0 9 * * * /usr/bin/backup" }), "nothing after them"),
        (json!({ "cron": "CRON_TZ=Berlin 0 9 * * *" }), "did you mean Europe/Berlin?"),
        (
            json!({ "cron": "CRON_TZ=Asia/Tokyo 0 9 * * *", "timezone": "UTC" }),
            "CRON_TZ=Asia/Tokyo, but the time zone is UTC",
        ),
        (json!({ "cron": "0 25 * * *" }), "`25` cannot be the hour"),
        (json!({ "cron": "*/0 * * * *" }), "cannot be the minute"),
        (json!({ "cron": "0 9 * * fünf" }), "cannot be the day of the week"),
        (json!({ "cron": "*/90 * * * *" }), "cannot step by 90"),
        (json!({ "cron": "0 22-2 * * *" }), "from low to high"),
        (json!({ "cron": "0 0 30 2 *" }), "never fires"),
        (json!({ "cron": "0 9 * * *", "timezone": "Berlin" }), "did you mean Europe/Berlin?"),
        (json!({ "cron": "0 9 * * *", "catchUp": "some" }), "latest, skip, all"),
        (json!({ "cron": "0 9 * * *", "runAt": "2027-01-01" }), "runAt: is for the mode once"),
        (json!({ "mode": "once" }), "runAt: give the date"),
        (json!({ "runAt": "tomorrow" }), "is not a date and time"),
        (json!({ "runAt": i64::MAX }), "is not a date and time"),
        (json!({ "runAt": "2026-03-10 11:59" }), "has passed"),
        (json!({ "cron": "*/4 * * * *" }), "at least 5 minutes apart"),
        (json!({ "cron": "*/7 * * * *" }), "at 12:56 and 13:00"),
        (json!({ "cron": "1,58 0,23 * * *" }), "at 23:58 and 00:01"),
    ] {
        let reply = try_schedule(&app, filters);
        assert_mentions(&reply.json["detail"], cause);
        reply.refuses(400, "INVALID_FILTERS");
    }
}

#[test]
fn two_schedules_of_one_automation_keep_their_distance() {
    let app = TestApp::start();
    let save = |one: Value, other: Value| {
        let when = [one, other].map(|filters| json!({ "source": "schedule.fire", "filters": filters }));
        app.try_automation(json!({ "teamId": app.cast.team, "when": when }))
    };
    let nine = || json!({ "cron": "0 9 * * *" });

    save(nine(), json!({ "cron": "5 9 * * *" })).is(201);
    save(json!({ "cron": "0 9 * * 1" }), json!({ "cron": "0 9 * * 2" })).is(201);
    for close in [
        nine(),
        json!({ "cron": "56 8 29 2 *" }),
        json!({ "cron": "2 10 * * *", "timezone": "Europe/London" }),
        json!({ "runAt": "2031-05-01 09:04" }),
    ] {
        assert_mentions(&save(nine(), close).is(400)["detail"], "when[1].filters.");
    }
}

#[test]
fn the_floor_is_a_setting_and_raising_it_stops_no_other_change() {
    let app = TestApp::start();
    app.set("schedules.minIntervalMinutes", json!(1));
    let automation = id(&try_schedule(&app, json!({ "cron": "* * * * *" })).is(201));
    app.set("schedules.minIntervalMinutes", json!(60));

    try_schedule(&app, json!({ "cron": "*/30 * * * *" })).refuses(400, "INVALID_FILTERS");
    app.change_automation(&automation, json!({ "name": "Often" }));
}

#[test]
fn what_the_clock_never_brings_is_refused_unless_another_when_does() {
    let app = TestApp::start();
    let daily = json!({ "source": "schedule.fire", "filters": { "cron": "0 9 * * *" } });
    let save = |whens: Value, members: Value| {
        app.try_automation(with(json!({ "teamId": app.cast.team, "when": whens }), members))
    };
    let saying = |text: &str| json!({ "templateId": app.template(json!({ "steps": [{ "id": "say", "kind": "note", "text": text }] })) });

    for (members, code, path) in [
        (saying("hero:trigger/payload.order"), "INVALID_TEMPLATE", "payload.order"),
        (saying("hero:trigger/actor"), "INVALID_TEMPLATE", "trigger.actor"),
        (json!({ "condition": { "pointer": "/ready", "op": "exists" } }), "INVALID_FILTERS", "payload.ready"),
    ] {
        assert_mentions(&save(json!([daily]), members.clone()).refuses(400, code)["detail"], path);
        save(json!([daily, { "source": "api.call" }]), members).is(201);
    }
    save(json!([daily]), saying("{{trigger.source}} on {{weekday}}")).is(201);
}
