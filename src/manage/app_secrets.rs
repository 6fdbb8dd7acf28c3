//! The secret of a git host's App, whose one webhook serves every registered repository on that host.

use super::endpoints::{self, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use crate::domain::repository;
use crate::domain::signature::Scheme;
use crate::store::models::{Endpoint, EndpointKind};

/// Every host's secret is tried against an unverified body, so their number bounds that work.
const MAX_HOSTS: usize = 10;

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAppSecret {
    pub host: String,
    pub secret: Option<Secret>,
}

pub fn create(caller: &Caller, new: NewAppSecret) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let host = repository::host(&new.host)?;
        if tx.catalog.endpoint_at(EndpointKind::App, &host).is_some() {
            return Err(
                Code::Conflict.at("host", format!("{host} already has an App secret; rotate that one"))
            );
        }
        if tx.catalog.endpoints.values().filter(|endpoint| endpoint.kind == EndpointKind::App).count()
            >= MAX_HOSTS
        {
            return Err(Code::Conflict.because(format!("At most {MAX_HOSTS} hosts may have an App secret.")));
        }
        let endpoint = Endpoint::new(EndpointKind::App, &host, &host, tx.now);
        endpoints::create_with_secret(tx, endpoint, &Scheme::Github, RotationRequest::to(new.secret))
    })
}
