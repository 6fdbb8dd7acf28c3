//! Where a tried event would come in: what the receiver there reads from it, and why it might never arrive.

use super::trial::Trial;
use crate::domain::sources::sample::Specimen;
use crate::domain::sources::{Occurrence, SourceKind, When};
use crate::engine::receivers::UnsentCalls;
use crate::engine::{DeliveredEvent, DeliveryContent, DeliveryTarget};
use crate::explain::prelude::*;
use crate::policy::grants::Grants;
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};

impl Trial<'_> {
    pub(super) fn read(&self, tx: &Transaction<'_>, specimen: Specimen) -> Result<DeliveryContent> {
        let (headers, query, body, answer) = match specimen {
            Specimen::Posted { headers, query, body, answer } => {
                (headers, query, body, answer.map(|boxed| *boxed))
            }
            Specimen::Found(found) => {
                return Ok(DeliveryContent::Events(vec![DeliveredEvent::of(None, *found)]));
            }
            Specimen::Impossible(reason) => return Ok(DeliveryContent::Ignored(reason)),
        };
        let (catalog, endpoint) = (tx.catalog, self.endpoint(tx)?);
        let calls = UnsentCalls { app_state: self.app_state, catalog, endpoint: &endpoint, now: tx.now };
        // What was typed comes before what a sample has.
        let untyped = query.iter().filter(|(name, _)| self.query.get(name).is_none());
        let query = self.query.iter().chain(untyped).collect();
        let mut content = calls.read(self.headers.iter().chain(headers.iter()).collect(), &query, &body);
        // The sample knows what the host would answer, but only a connected host can be asked.
        if let (Some(answer), DeliveryTarget::Repository(id), DeliveryContent::Events(events)) =
            (answer, &self.place, &mut content)
            && catalog.host_called(&catalog.connection(id)?.host).is_ok()
        {
            let readings = events.iter_mut().flat_map(|event| &mut event.readings);
            readings.for_each(|reading| reading.facts.learn(answer.clone()));
        }
        Ok(content)
    }

    /// The endpoint that the source's calls arrive at. A hook and Jira's webhook may have yet to be made.
    fn endpoint(&self, tx: &Transaction<'_>) -> Result<Endpoint> {
        let catalog = tx.catalog;
        let kind = match self.when.source() {
            SourceKind::Hook => EndpointKind::Hook,
            SourceKind::TemplateWebhook => EndpointKind::TemplateWebhook,
            SourceKind::JiraTransition => EndpointKind::Jira,
            _ => EndpointKind::Trigger,
        };
        let found = match &self.place {
            DeliveryTarget::Repository(id) => catalog.endpoint_at(EndpointKind::Repository, id.as_str()),
            DeliveryTarget::Endpoint(id) => catalog.endpoints.get(id),
            DeliveryTarget::Tracker(..) => catalog.endpoints.values().find(|endpoint| endpoint.kind == kind),
            DeliveryTarget::Automation(id) => catalog.endpoint_of(id, kind),
        };
        let unmade = matches!(kind, EndpointKind::Hook | EndpointKind::Jira)
            .then(|| Endpoint::new(kind, "", "", tx.now));
        found.cloned().or(unmade).ok_or_else(|| Problem::not_found("endpoint"))
    }

    pub(super) fn unmade_endpoint(&self, catalog: &Catalog) -> Option<&'static str> {
        match self.when.source() {
            SourceKind::Hook if catalog.endpoint_of(&self.automation.id, EndpointKind::Hook).is_none() => {
                Some("No call can arrive until its hook is generated, on the saved automation's page.")
            }
            SourceKind::JiraTransition
                if catalog.endpoints.values().all(|one| one.kind != EndpointKind::Jira) =>
            {
                Some("No transition can arrive until an admin sets up Jira's webhook under Integrations.")
            }
            _ => None,
        }
    }

    /// Why the repository or the event endpoint starts nothing now. A trigger or a hook is closed with its automation.
    pub(super) fn closure(&self, tx: &Transaction<'_>) -> Result<Option<String>> {
        if matches!(self.place, DeliveryTarget::Automation(_)) || self.when.source().is_polled() {
            return Ok(None);
        }
        let endpoint = self.endpoint(tx)?;
        let calls =
            UnsentCalls { app_state: self.app_state, catalog: tx.catalog, endpoint: &endpoint, now: tx.now };
        Ok(calls.closure(&self.place))
    }

    /// Why an issue or a message would never be offered to the automation.
    pub(super) fn withheld(&self, catalog: &Catalog, occurrence: &Occurrence) -> Option<String> {
        let team = catalog.team_of(&self.automation.owner());
        if let When::Mail(filters) = self.when {
            let mailbox = catalog.mailboxes.get(&filters.mailbox_id);
            let is_granted =
                mailbox.is_some_and(|mailbox| mailbox.is_granted_to(self.automation.team_id.as_ref()));
            return (!is_granted).then(|| "the mailbox is not granted to the team".to_owned());
        }
        let ungranted = Grants { catalog, team }.project(&occurrence.facts.jira_issue()?.project).err();
        let repository = catalog.connections.get(self.automation.connection_id.as_ref()?)?;
        let idle = team.filter(|team| !team.active).map(|team| format!("the team {} is inactive", team.name));
        // A transition still arrives at an inactive repository, and is logged there.
        let is_unpolled = !repository.active && self.when.source().is_polled();
        ungranted
            .or(idle)
            .or(is_unpolled.then(|| format!("the repository {} is inactive", repository.full_name)))
    }
}
