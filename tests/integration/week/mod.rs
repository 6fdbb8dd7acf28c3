//! An ordinary week: several senders together under untouched defaults, with the mishaps that a week brings.
//!
//! To add a sender, write a function in `senders.rs` and list it in `SENDERS`. To add an incident, write a function in
//! `incidents.rs` and give it an hour in `INCIDENTS`.

mod company;
mod count;
mod incidents;
mod senders;

use self::company::Company;
use self::senders::{Sender, Setup};

const SEED: u64 = 15;
const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const SENDERS: &[fn(&Setup) -> Sender] = &[
    senders::orders,
    senders::tickets,
    senders::stripe,
    senders::shopify,
    senders::alertmanager,
    senders::pushes,
    senders::ci_failures,
    senders::trigger,
    senders::schedule,
];

/// It happens after that hour's ordinary traffic, and must be over within the hour.
type Incident = fn(&mut Company);

const INCIDENTS: &[(&str, u32, Incident)] = &[
    ("Monday", 10, incidents::orders_burst),
    ("Monday", 14, incidents::short_outage),
    ("Tuesday", 9, incidents::alert_storm),
    ("Tuesday", 16, incidents::bursts_past_the_daily_caps),
    ("Wednesday", 3, incidents::restart),
    ("Wednesday", 10, incidents::pause),
    ("Wednesday", 12, incidents::restart),
    ("Wednesday", 13, incidents::end_pause),
    ("Thursday", 8, incidents::clock_jump),
    ("Thursday", 20, incidents::begin_long_outage),
    ("Friday", 1, incidents::end_long_outage),
    ("Friday", 8, incidents::deal_with_failures),
    ("Saturday", 11, incidents::needless_replays),
];

#[test]
fn every_selected_event_is_acted_on_once_or_waits_behind_an_alert() {
    let seed = std::env::var("SLUICEGATE_WEEK_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let mut company = Company::open(seed, SENDERS);
    let mut waiting = Vec::new();
    for day in DAYS {
        for hour in 0..24 {
            company.begin_hour();
            for (.., incident) in INCIDENTS.iter().filter(|(on, at, _)| (*on, *at) == (day, hour)) {
                incident(&mut company);
            }
        }
        company.end_day();
        waiting.push(count::check(&company, day));
    }
    println!("Waiting at the end of each day: {waiting:?}");
    assert!(waiting[1] > 0 && waiting[3] > 0, "the caps and the long outage should leave work waiting");
    assert_eq!(waiting[6], 0, "everything should be done by the end of the week");
}
