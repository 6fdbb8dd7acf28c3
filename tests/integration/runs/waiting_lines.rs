//! Seeded stories of arrivals, time, pauses and discards, each checked against what holding promises.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::holding::{Line, assert_no_overlap, pass};
use super::*;

const SCOPES: [&str; 2] = ["left", "right"];

pub fn story(servers: &[&TestApp], seed: u64, when_limited: &str, debounce: u32) {
    let (app, mut random) = (servers[0], StdRng::seed_from_u64(seed));
    let limits = json!({ "oneAtATime": true, "whenLimited": when_limited, "debounceSeconds": debounce });
    let line = Line::new(app, limits);
    let own = json!({ "automationId": line.automation });
    let (mut arrivals, mut discarded) = (Vec::new(), Vec::new());
    for _ in 0..60 {
        let server = servers[random.random_range(0..servers.len())];
        let earlier = random.random_range(0..arrivals.len().max(1));
        match (random.random_range(0..20), arrivals.get(earlier)) {
            (0, _) => drop(server.lead().post("/api/v1/pause", own.clone()).is(200)),
            (1..=2, _) => drop(server.lead().post("/api/v1/resume", own.clone()).is(204)),
            (3..=8, _) => app.advance_with_runs_open(SECOND * random.random_range(1..8)),
            (9, Some((_, decision))) => {
                let path = format!("/api/v1/decisions/{}/discard", text(decision));
                discarded.extend((server.lead().post(&path, json!({})).status == 200).then_some(earlier));
            }
            (10, Some(&(scope, _))) => {
                assert_eq!(line.event(scope, &earlier.to_string()).to(server).send().outcome(), "duplicate");
            }
            _ => {
                let scope = SCOPES[random.random_range(0..SCOPES.len())];
                let answer = line.event(scope, &arrivals.len().to_string()).to(server).send().is(202);
                arrivals.push((scope, answer["decisionId"].clone()));
            }
        }
    }
    app.lead().post("/api/v1/resume", own).is(204);
    eventually("the lines to empty", || {
        pass(app, 7);
        (app.database.rows("holds") + app.database.rows("open_runs") == 0).then_some(())
    });

    let (mut starts, may_supersede) = (0, when_limited == "latest" || debounce > 0);
    for scope in SCOPES {
        let own: Vec<_> = arrivals.iter().enumerate().filter(|(_, arrival)| arrival.0 == scope).collect();
        let mut runs = Vec::new();
        for &(n, (_, id)) in &own {
            let (decision, is_last) = (app.decision(id), n == own[own.len() - 1].0);
            match text(&decision["outcome"]) {
                "DISCARDED" if discarded.contains(&n) => {}
                "SUPERSEDED" if may_supersede && !is_last && !discarded.contains(&n) => {}
                "STARTED" if !discarded.contains(&n) => {
                    runs.push(app.run(text(&decision["runId"])));
                    assert_eq!(runs[runs.len() - 1]["steps"][0]["output"]["text"], n.to_string());
                }
                _ => panic!("arrival {n} of seed {seed} ended as {decision}"),
            }
        }
        assert_no_overlap(&runs);
        starts += runs.len();
    }
    assert_eq!((app.decisions().len(), app.runs().len()), (arrivals.len(), starts));
}

#[test]
fn every_arrival_ends_once_and_runs_start_in_order_without_overlap() {
    for (seed, (when_limited, debounce)) in
        (0..8).zip([("queue", 0), ("latest", 0), ("queue", 3), ("latest", 3)].iter().cycle())
    {
        story(&[&TestApp::start()], seed, when_limited, *debounce);
    }
}
