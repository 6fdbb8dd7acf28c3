//! Who else is affected when setting up the agent changes an integration or a price.

use crate::domain::integration::{IntegrationKind, Provider};
use crate::domain::steps::Step;
use crate::domain::text::{counted, join_list};
use crate::manage::prelude::*;

const MAX_NAMED: usize = 5;

/// A change to something that the agent shares with AI steps and other commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SharedChange {
    /// The provider was not connected before.
    Connection,
    Key,
    Address,
    Price,
}

impl SharedChange {
    /// What it changes for others, as a clause, given the catalog from before it. `None` if nobody else is affected.
    pub fn effect(self, catalog: &Catalog, provider: Provider, agent: &CommandId) -> Option<String> {
        let (kind, usual) = (IntegrationKind::from(provider), catalog.usual_provider());
        let title = kind.title();
        let changed = match self {
            Self::Key => format!("the {title} key"),
            Self::Address => format!("the {title} address"),
            Self::Price => "the model's price".to_owned(),
            Self::Connection => {
                // Anthropic, once it is connected, answers the steps that name no provider.
                let is_moved = |step: &Step| step.integration(usual) != step.integration(Provider::Anthropic);
                let moved =
                    named(templates(catalog, is_moved)).filter(|_| provider == Provider::Anthropic)?;
                return Some(format!(
                    "connecting {title} moves the AI steps of {moved} to it, as they name no provider"
                ));
            }
        };
        let commands = catalog.commands.values().filter(|command| command.id != *agent);
        let commands = commands.filter(|command| command.registration.model_provider == Some(provider));
        let mut users = templates(catalog, |step| step.integration(usual) == Some(kind));
        users.extend(commands.map(|command| format!("the command {}", command.name)));
        Some(format!("{changed} changes for {} too", named(users)?))
    }
}

/// The templates that some automation starts and that have such a step.
fn templates(catalog: &Catalog, is_affected: impl Fn(&Step) -> bool) -> Vec<String> {
    let has_step = |id: &TemplateId| {
        let steps = catalog.active_version(id).map(|version| version.steps.with_tools()).unwrap_or_default();
        steps.into_iter().any(|(_, step)| is_affected(step))
    };
    let is_started = |id: &TemplateId| catalog.automations.values().any(|row| row.template_id == *id);
    let affected =
        catalog.templates.values().filter(|row| row.active && has_step(&row.id) && is_started(&row.id));
    affected.map(|template| format!("the template {}", template.name)).collect()
}

fn named(mut users: Vec<String>) -> Option<String> {
    if users.len() > MAX_NAMED {
        let others = users.split_off(MAX_NAMED).len();
        users.push(counted(others as i64, "other"));
    }
    (!users.is_empty()).then(|| join_list(users, "and"))
}
