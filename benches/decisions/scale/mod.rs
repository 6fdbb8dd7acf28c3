//! Deciding and reading with 10,000 automations stored, and 10,000 or 10 million decisions.

mod fill;
mod pages;

use std::cell::Cell;

use self::pages::Timings;
use crate::gate::{Gate, note};
use crate::rates::{self, Figures};
use crate::{load, median, setting};

const FEW: u64 = 10_000;

/// Each round's times on a quiet server, and while deliveries pour in.
#[derive(Default)]
struct Readings {
    quiet: Vec<Timings>,
    busy: Vec<Timings>,
}

impl Readings {
    async fn read(&mut self, gate: &Gate, filled: &fill::Filled) -> anyhow::Result<()> {
        let readers = pages::Readers::sign_in(gate).await?;
        self.quiet.push(readers.time(filled).await?);
        let is_over = Cell::new(false);
        let reading = async {
            let busy = readers.time(filled).await;
            is_over.set(true);
            busy
        };
        let pouring = load::pour(gate.server.address, &filled.senders, &is_over);
        self.busy.push(tokio::try_join!(reading, pouring)?.0);
        gate.settle().await
    }
}

pub async fn measure() -> anyhow::Result<()> {
    let (many, rounds) = (setting("DECISIONS", 10_000_000)?, setting("ROUNDS", 3)?);
    let (gate, filled) = fill::start(many).await?;
    println!("Idle with {many} decisions, Sluicegate has {}.", gate.server.memory()?);
    let (mut empty, mut full) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        println!("Round {round}");
        let fresh = Gate::start(None).await?;
        let senders = fresh.repositories(1, &fresh.template(note()).await?, "**").await?;
        empty.push(rates::of_gate(&fresh, &senders).await?.0);
        drop(fresh);
        full.push(rates::of_gate(&gate, &filled.senders).await?.0);
        empty.last().into_iter().zip(full.last()).for_each(|(empty, full)| {
            empty.print("empty");
            full.print("full");
        });
    }
    let share = Figures::over(&full).answered / Figures::over(&empty).answered;
    println!("The full database keeps {:.0}% of the empty one's rate.", share * 100.0);

    // The sizes take turns, since the machine's speed drifts during the minutes that filling takes.
    let (mut small, mut large) = (Readings::default(), Readings::default());
    for _ in 0..rounds {
        let (fresh, few) = fill::start(FEW).await?;
        small.read(&fresh, &few).await?;
        drop(fresh);
        large.read(&gate, &filled).await?;
    }
    println!("Milliseconds with {FEW} and {many} decisions: quiet, then while deliveries pour in");
    for (index, (page, _)) in large.quiet.first().into_iter().flatten().enumerate() {
        let typical = |rounds: &[Timings]| median(rounds.iter().map(|timings| timings[index].1));
        let pair = |few: &[Timings], many: &[Timings]| {
            let (few, many) = (typical(few), typical(many));
            format!("{few:>7.1}{many:>7.1}{:>6.1}×", many / few)
        };
        println!("  {page:<58}{}   {}", pair(&small.quiet, &large.quiet), pair(&small.busy, &large.busy));
    }
    Ok(())
}
