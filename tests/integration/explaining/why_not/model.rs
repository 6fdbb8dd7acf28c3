//! Mixed traffic through the real server, checked after each step against a model that shares no code with it.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const STARTED: &str = "STARTED";
const FILTERED: &str = "FILTERED";

/// A source and one of its episodes. The rest of an alert follows from these, so a resend is the same alert.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Alert {
    source: u8,
    episode: u8,
    /// A resolved alert is of a kind that the automation does not listen for.
    is_resolved: bool,
}

impl Alert {
    fn is_critical(self) -> bool {
        (self.source + self.episode) % 3 != 2
    }

    fn fails(self) -> bool {
        (self.source, self.episode) == (1, 0)
    }

    fn json(self) -> Value {
        let firing =
            alert(self.source, self.episode, if self.is_critical() { "critical" } else { "warning" });
        let status = if self.is_resolved { "resolved" } else { "firing" };
        with(firing, json!({ "status": status, "fails": self.fails() }))
    }
}

#[derive(Debug, Clone)]
enum Step {
    Send(Vec<Alert>),
    Resend(usize),
    LetCooldownsLapse,
    ToggleCooldown,
    ToggleFilter,
    ToggleCap,
    ToggleSwitch,
    DecideAgain(usize),
    Replay(usize),
    /// Presses the button of one of Why not?'s groups.
    Press(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let alert = (0..2u8, 0..6u8, prop::bool::weighted(0.25))
        .prop_map(|(source, episode, is_resolved)| Alert { source, episode, is_resolved });
    let step = prop_oneof![
        8 => prop::collection::btree_set(alert, 1..4).prop_map(|alerts| Step::Send(Vec::from_iter(alerts))),
        3 => (0..60usize).prop_map(Step::Resend),
        1 => Just(Step::LetCooldownsLapse),
        2 => Just(Step::ToggleCooldown),
        2 => Just(Step::ToggleFilter),
        1 => Just(Step::ToggleCap),
        1 => Just(Step::ToggleSwitch),
        2 => (0..60usize).prop_map(Step::DecideAgain),
        2 => (0..60usize).prop_map(Step::Replay),
        2 => (0..60usize).prop_map(Step::Press),
    ];
    prop::collection::vec(step, 22..28)
}

#[derive(Default)]
struct Model {
    is_off: bool,
    takes_warnings: bool,
    has_no_cooldown: bool,
    is_capped: bool,
    /// Each delivery's alerts, with what kept each from the guards, if anything did.
    deliveries: Vec<Vec<(Alert, Option<&'static str>)>>,
    outcomes: BTreeMap<Alert, &'static str>,
    runs: Vec<Alert>,
    /// For each alert that has a run, how many deliveries had been logged when it started.
    started_after: BTreeMap<Alert, usize>,
    /// How many of the runs started before the cooldowns last lapsed.
    lapsed: usize,
}

impl Model {
    const CAP: usize = 3;

    fn passes_over(&self, alert: Alert) -> Option<&'static str> {
        let matches = !alert.is_resolved && (alert.is_critical() || self.takes_warnings);
        if matches { self.is_off.then_some("DISABLED") } else { Some(FILTERED) }
    }

    fn limit(&self, alert: Alert) -> Option<&'static str> {
        if !self.has_no_cooldown && self.runs[self.lapsed..].iter().any(|run| run.source == alert.source) {
            return Some("SUPPRESSED_COOLDOWN");
        }
        (self.is_capped && self.runs.len() >= Self::CAP).then_some("SUPPRESSED_DAILY_CAP")
    }

    fn decide(&mut self, alert: Alert) -> &'static str {
        let outcome = self.limit(alert).unwrap_or(STARTED);
        self.outcomes.insert(alert, outcome);
        self.runs.extend((outcome == STARTED).then_some(alert));
        self.started_after.extend((outcome == STARTED).then_some((alert, self.deliveries.len())));
        outcome
    }

    fn has_started(&self, alert: Alert) -> bool {
        self.runs.contains(&alert)
    }

    fn receive(&mut self, alerts: &[Alert]) {
        let delivery = Vec::from_iter(alerts.iter().map(|alert| (*alert, self.passes_over(*alert))));
        self.deliveries.push(delivery.clone());
        for (alert, passed_over) in &delivery {
            if passed_over.is_none() && !self.outcomes.contains_key(alert) {
                self.decide(*alert);
            }
        }
    }

    fn replay(&mut self, delivery: usize, place: usize) {
        let (alert, before) = self.deliveries[delivery][place];
        let now = self.passes_over(alert);
        self.deliveries[delivery][place].1 = before.and(now);
        if now.is_none() && !self.has_started(alert) {
            self.decide(alert);
        }
    }

    /// Each alert of the automation's own kind, with its cause and the delivery that makes it recent.
    fn events(&self) -> BTreeMap<Alert, (&'static str, usize)> {
        let mut events = BTreeMap::new();
        for (index, delivery) in self.deliveries.iter().enumerate() {
            for (alert, passed_over) in delivery.iter().filter(|(alert, _)| !alert.is_resolved) {
                if !self.has_started(*alert) {
                    events
                        .insert(*alert, (self.outcomes.get(alert).copied().or(*passed_over).unwrap(), index));
                } else if passed_over.is_none() {
                    events
                        .entry(*alert)
                        .or_insert((if alert.fails() { "RUN_FAILED" } else { STARTED }, index));
                }
            }
        }
        events
    }

    /// The causes that may lead. They are several if one delivery's alerts have an equal claim.
    fn leading_causes(&self) -> Vec<&'static str> {
        let events = self.events();
        let Some(latest) = events.values().map(|(_, at)| *at).max().filter(|_| !self.is_off) else {
            let idle = if self.deliveries.is_empty() { "NOTHING_ARRIVED" } else { FILTERED };
            return vec![if self.is_off { "AUTOMATION_OFF" } else { idle }];
        };
        // Each alert of a delivery that has had no run, with what stopped it and what would stop it now.
        let stopped_at = |delivery: Option<usize>| {
            let stopped =
                events.iter().filter(|(alert, (_, at))| Some(*at) == delivery && !self.has_started(**alert));
            Vec::from_iter(
                stopped
                    .map(|(alert, (was, _))| (*alert, *was, self.passes_over(*alert).or(self.limit(*alert)))),
            )
        };
        let newest = stopped_at(Some(latest));
        let earlier = stopped_at(self.outcomes.keys().map(|alert| events[alert].1).max());
        let with_last_run = self.runs.last().map(|alert| events[alert].1);
        let is_resent = |index: usize| {
            let has_run = |alert: &Alert| self.started_after.get(alert).is_some_and(|after| *after <= index);
            self.deliveries[index].iter().any(|(alert, _)| has_run(alert))
        };
        let claims: [Vec<&str>; 6] = [
            newest
                .iter()
                .filter_map(|(.., now)| now.filter(|now| *now != FILTERED || self.outcomes.is_empty()))
                .collect(),
            newest.iter().filter(|(.., now)| now.is_none()).map(|(_, was, _)| *was).collect(),
            events
                .values()
                .filter(|(cause, at)| *cause == "RUN_FAILED" && Some(*at) == with_last_run)
                .map(|it| it.0)
                .collect(),
            newest.iter().filter_map(|(.., now)| *now).collect(),
            earlier
                .iter()
                .filter(|(alert, ..)| self.outcomes.contains_key(alert))
                .map(|(_, was, now)| now.unwrap_or(*was))
                .collect(),
            Vec::from_iter((latest + 1..self.deliveries.len()).any(is_resent).then_some("DUPLICATE")),
        ];
        claims.into_iter().find(|causes| !causes.is_empty()).unwrap_or_default()
    }
}

struct Scene {
    app: TestApp,
    endpoint: Endpoint,
    automation: String,
    model: Model,
}

impl Scene {
    fn set() -> Self {
        let app = TestApp::start();
        let fail = with(
            app.script("false", json!({})),
            json!({ "if": { "path": "payload.fails", "op": "is_checked" } }),
        );
        let template =
            app.template(json!({ "steps": [{ "id": "note", "kind": "note", "text": "Seen." }, fail] }));
        let (endpoint, automation) = on_critical_alerts(&app, json!({ "templateId": template }));
        Self { app, endpoint, automation, model: Model::default() }
    }

    /// Oldest first.
    fn deliveries(&self) -> Vec<Value> {
        self.app.lead().items("/api/v1/deliveries?limit=500").into_iter().rev().collect()
    }

    fn save(&self) {
        let Model { is_off, takes_warnings, has_no_cooldown, is_capped, .. } = self.model;
        let severities = if takes_warnings { &["critical", "warning"][..] } else { &["critical"] };
        let changes = json!({
            "enabled": !is_off,
            "filters": firing(&self.endpoint, severities),
            "cooldownMinutes": if has_no_cooldown { 0 } else { 30 },
            "maxRunsPerDay": if is_capped { Model::CAP } else { 500 },
        });
        self.app.change_automation(&self.automation, changes);
    }

    fn toggle(&mut self, setting: fn(&mut Model) -> &mut bool) {
        *setting(&mut self.model) ^= true;
        self.save();
    }

    fn send(&mut self, alerts: &[Alert]) {
        notify(&self.endpoint, &Vec::from_iter(alerts.iter().map(|alert| alert.json())));
        self.model.receive(alerts);
    }

    /// Each alert that has a decision, with the id of its current one.
    fn decisions(&self) -> BTreeMap<Alert, String> {
        let mut decisions = BTreeMap::new();
        for (logged, modelled) in self.deliveries().iter().zip(&self.model.deliveries) {
            for (status, (alert, _)) in logged["statuses"].as_array().unwrap().iter().zip(modelled) {
                decisions.extend(status["decision"]["id"].as_str().map(|id| (*alert, id.to_owned())));
            }
        }
        decisions
    }

    fn decide_again(&mut self, pick: usize) {
        let decisions = self.decisions();
        let Some((&alert, decision)) = decisions.iter().cycle().nth(pick) else { return };
        let path = format!("/api/v1/automations/events/{}/fires/{decision}/retry", self.automation);
        let reply = self.app.lead().post(&path, json!({}));
        match self.model.has_started(alert) || self.model.passes_over(alert).is_some() {
            true => assert!((400..500).contains(&reply.status), "{}", reply.text),
            false => assert_eq!(reply.is(200)["outcome"], self.model.decide(alert)),
        }
    }

    /// Whatever a button offers must start its run. Returns whether there was a button.
    fn press(&mut self, pick: usize) -> bool {
        let answer = why_not(&self.app, &self.automation, "");
        let offered = answer["groups"].as_array().unwrap().iter().filter(|group| !group["action"].is_null());
        let Some(group) = offered.cycle().nth(pick) else { return false };
        let (decisions, deliveries) = (self.decisions(), self.deliveries());
        for taken in act(&self.app, group).as_array().unwrap() {
            assert_eq!(taken["outcome"], STARTED, "{taken}");
            let runs = self.model.runs.len();
            match text(&taken["event"]).split_once(':') {
                Some((delivery, place)) => {
                    let delivery = deliveries.iter().position(|logged| logged["id"] == delivery).unwrap();
                    self.model.replay(delivery, place.parse().unwrap());
                }
                None => {
                    let (alert, _) = decisions.iter().find(|(_, id)| taken["event"] == id.as_str()).unwrap();
                    self.model.decide(*alert);
                }
            }
            assert_eq!(self.model.runs.len(), runs + 1, "{taken}");
        }
        true
    }

    fn play(&mut self, step: &Step) {
        let sent = self.model.deliveries.len();
        match *step {
            Step::Send(ref alerts) => self.send(alerts),
            Step::Resend(pick) if sent > 0 => {
                let alerts =
                    Vec::from_iter(self.model.deliveries[pick % sent].iter().map(|(alert, _)| *alert));
                self.send(&alerts);
            }
            Step::LetCooldownsLapse => {
                self.app.advance(MINUTE * 31);
                self.model.lapsed = self.model.runs.len();
            }
            Step::ToggleCooldown => self.toggle(|model| &mut model.has_no_cooldown),
            Step::ToggleFilter => self.toggle(|model| &mut model.takes_warnings),
            Step::ToggleCap => self.toggle(|model| &mut model.is_capped),
            Step::ToggleSwitch => self.toggle(|model| &mut model.is_off),
            Step::DecideAgain(pick) => self.decide_again(pick),
            Step::Replay(pick) if sent > 0 && !self.model.is_off => {
                replay(&self.app, &self.deliveries()[pick % sent]["id"]).is(200);
                (0..self.model.deliveries[pick % sent].len())
                    .for_each(|place| self.model.replay(pick % sent, place));
            }
            Step::Press(pick) => _ = self.press(pick),
            Step::Resend(_) | Step::Replay(_) => {}
        }
    }

    fn check(&self) {
        let model = &self.model;
        assert_eq!(self.app.settle().len(), model.runs.len());
        let logged = |delivery: &Value| {
            let statuses = delivery["statuses"].as_array().unwrap().iter();
            Vec::from_iter(
                statuses.map(|it| it["outcome"].as_str().unwrap_or_else(|| text(&it["result"])).to_owned()),
            )
        };
        let modelled = |delivery: &Vec<(Alert, Option<&'static str>)>| {
            Vec::from_iter(
                delivery.iter().map(|(alert, stop)| stop.unwrap_or_else(|| model.outcomes[alert]).to_owned()),
            )
        };
        assert_eq!(
            Vec::from_iter(self.deliveries().iter().map(logged)),
            Vec::from_iter(model.deliveries.iter().map(modelled))
        );

        let answer = why_not(&self.app, &self.automation, "");
        let (first, allowed) = (&answer["items"][0], model.leading_causes());
        let is_right = first["cause"].as_str().map_or(allowed.is_empty(), |cause| allowed.contains(&cause));
        assert!(is_right, "expected one of {allowed:?}, got {first}");
        let (mut shown, mut counted) = (BTreeMap::<&str, u64>::new(), BTreeMap::<&str, u64>::new());
        for group in answer["groups"].as_array().unwrap() {
            *shown.entry(text(&group["cause"])).or_default() += group["count"].as_u64().unwrap();
        }
        model.events().into_values().for_each(|(cause, _)| *counted.entry(cause).or_default() += 1);
        assert_eq!(shown, counted);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 20, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn statuses_and_the_leading_cause_follow_the_model_and_the_fixes_get_each_event_one_run(steps in steps()) {
        let mut scene = Scene::set();
        for step in &steps {
            scene.play(step);
            scene.check();
        }

        let model = &mut scene.model;
        (model.is_off, model.is_capped, model.takes_warnings, model.has_no_cooldown) = (false, false, true, true);
        scene.save();
        while scene.press(0) {}

        scene.check();
        let mut runs = scene.model.runs.clone();
        runs.sort();
        prop_assert_eq!(runs, Vec::from_iter(scene.model.events().into_keys()));
    }
}
