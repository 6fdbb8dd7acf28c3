//! Asking GitHub again for deliveries that it could not hand over, since it never retries by itself.
//!
//! A redelivery is decided like any other, so one that did get through after all is a duplicate.

use super::prelude::*;
use crate::clients::git_host::{Features, Host};
use crate::clients::{ClientError, RetryAdvice};
use crate::store::models::{Endpoint, EndpointKind};

/// How far back a server looks when it starts, which is as long as github.com can send a delivery again.
const AFTER_DOWNTIME: Duration = Duration::from_hours(72);
/// Later looks are hourly, and this is long enough to count the attempts that they asked for.
const WHILE_UP: Duration = Duration::from_hours(6);

impl Engine {
    /// One host's trouble is logged, and keeps no other webhook from being looked at.
    /// Says whether it is finished, which it is not if a host may answer better later.
    pub async fn ask_for_missed_deliveries(&self, after_downtime: bool) -> Result<bool> {
        let catalog = self.catalog().await?;
        let since = self.app_state.clock.now() - if after_downtime { AFTER_DOWNTIME } else { WHILE_UP };
        let mut is_finished = true;
        for endpoint in catalog.endpoints.values() {
            let name = endpoint.connection_id.as_ref().map_or(endpoint.address.as_str(), |id| id.as_str());
            match self.ask_again(&catalog, endpoint, since.max(endpoint.created_at)).await {
                Ok(0) => {}
                Ok(asked) => {
                    tracing::info!(webhook = name, asked, "asked GitHub again for deliveries that failed")
                }
                Err(fault) => {
                    is_finished &= fault.recourse == RetryAdvice::None;
                    tracing::warn!(webhook = name, %fault, "could not ask GitHub for deliveries that failed")
                }
            }
        }
        Ok(is_finished)
    }

    async fn ask_again(
        &self,
        catalog: &Catalog,
        endpoint: &Endpoint,
        since: Timestamp,
    ) -> Result<usize, ClientError> {
        let repository = endpoint.connection_id.as_ref().and_then(|id| catalog.connections.get(id));
        let host = match (endpoint.kind, repository) {
            (EndpointKind::Repository, Some(repository)) if repository.active => &repository.host,
            (EndpointKind::App, _) => &endpoint.address,
            _ => return Ok(0),
        };
        let is_wanted =
            Settings::of(catalog, catalog.team_of(&catalog.owner_of(endpoint))).is_on(Setting::Redelivery);
        let host =
            catalog.host_called(host).ok().filter(|host| is_wanted && Features::of(host.kind).redelivery);
        let Some(host) = host else { return Ok(0) };
        let access = host.access(&self.app_state.vault).map_err(ClientError::permanent)?;
        let (host, url) =
            (Host { access, now: self.app_state.clock.now() }, self.app_state.url("/api/v1/webhooks/git"));
        match repository {
            Some(repository) => {
                let opened = host.open(&repository.name_on_host()).await?;
                opened.redeliver_failed(&format!("{url}/{}", repository.id), since).await
            }
            None => host.redeliver_failed(&url, since).await,
        }
    }
}
