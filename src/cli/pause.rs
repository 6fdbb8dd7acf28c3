//! `sluicegate pause` and `sluicegate resume`. Both work whether or not a server is running.

use anyhow::bail;
use clap::Args;

use super::operator;
use crate::app::Storage;
use crate::manage::Caller;
use crate::manage::pauses::{self, PauseScope};

/// With neither flag, everything.
#[derive(Args)]
pub(super) struct PauseFlags {
    /// Only this team
    #[arg(long, value_name = "NAME|ID", conflicts_with = "automation")]
    team: Option<String>,
    /// Only this automation
    #[arg(long, value_name = "NAME|ID")]
    automation: Option<String>,
}

fn pick<'a, Id: Clone + std::fmt::Display + 'a>(
    noun: &str,
    typed: &str,
    all: impl Iterator<Item = (&'a Id, &'a String)>,
) -> anyhow::Result<Id> {
    let wanted = typed.trim().to_lowercase();
    let found: Vec<_> =
        all.filter(|(id, name)| id.to_string() == wanted || name.to_lowercase() == wanted).collect();
    match found.as_slice() {
        [(id, _)] => Ok((*id).clone()),
        [] => bail!("there is no {noun} called {typed}"),
        several => {
            let ids: Vec<String> = several.iter().map(|(id, _)| id.to_string()).collect();
            bail!("more than one {noun} is called {typed}; give one of {}", ids.join(", "))
        }
    }
}

impl PauseFlags {
    async fn scope(self, caller: &Caller) -> anyhow::Result<PauseScope> {
        let catalog = caller.engine.app_state.store.catalog(std::time::Duration::ZERO).await?;
        let teams = catalog.teams.values().map(|team| (&team.id, &team.name));
        let automations = catalog.automations.values().map(|entry| (&entry.id, &entry.name));
        Ok(PauseScope {
            team_id: self.team.map(|typed| pick("team", &typed, teams)).transpose()?,
            automation_id: self
                .automation
                .map(|typed| pick("automation", &typed, automations))
                .transpose()?,
        })
    }

    pub(super) async fn pause(self, storage: &Storage) -> anyhow::Result<()> {
        let caller = existing(storage).await?;
        let pause = pauses::pause(&caller, self.scope(&caller).await?).await?;
        println!("{} is paused. Arrivals are held, and runs stop before their next step.", pause.name);
        Ok(())
    }

    pub(super) async fn resume(self, storage: &Storage) -> anyhow::Result<()> {
        let caller = existing(storage).await?;
        pauses::resume(&caller, self.scope(&caller).await?).await?;
        match pauses::list(&caller).await?.into_iter().map(|pause| pause.name).collect::<Vec<_>>().as_slice()
        {
            [] => println!("Nothing is paused."),
            names => println!("Still paused: {}.", names.join(", ")),
        }
        Ok(())
    }
}

/// Opens an existing database as the operator. In the wrong directory it fails instead of creating a new one.
pub(super) async fn existing(storage: &Storage) -> anyhow::Result<Caller> {
    super::backup::existing(storage)?;
    operator(storage).await
}
