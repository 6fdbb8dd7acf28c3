//! Deliveries from a git host, proved with a repository's secret or with the host's App secret.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use super::{answers, git_identity};
use crate::domain::admission::Admission;
use crate::domain::git::deliveries::PullRequestState;
use crate::domain::git::installation::InstallationDeed;
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::{EarlyProof, Scheme};
use crate::domain::sources::{GIT_OUTLINE, GitReadings, HostDelivery};
use crate::domain::text::clip;
use crate::domain::trace::EventKey;
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind};

const GITLAB_TOKEN: &str = "X-Gitlab-Token";

/// The two webhooks of a git host, by whose secret signs them.
#[derive(PartialEq)]
pub(super) enum GitReceiver {
    Repository,
    App,
}

impl GitReceiver {
    /// How the call means to prove itself. GitLab sends the secret itself, or signs with a signing token, or both.
    fn scheme(&self, call: &InboundCall, secrets: impl FnOnce() -> Vec<Secret>) -> Scheme {
        let has = |header: &str| call.headers.get(header).is_some();
        if *self == Self::App || has(Scheme::Github.header()) || !(has(GITLAB_TOKEN) || has("x-gitlab-event"))
        {
            return Scheme::Github;
        }
        let token = Scheme::SharedSecret { header: GITLAB_TOKEN.to_owned() };
        let is_signed = has(Scheme::StandardWebhooks.header());
        if is_signed && call.check_signature(token.clone(), &secrets()).is_err() {
            Scheme::StandardWebhooks
        } else {
            token
        }
    }
}

impl Receiver for GitReceiver {
    fn kind(&self) -> EndpointKind {
        if *self == Self::App { EndpointKind::App } else { EndpointKind::Repository }
    }

    fn endpoints<'a>(&self, catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        if *self == Self::App {
            catalog.endpoints.values().filter(|endpoint| endpoint.kind == self.kind()).collect()
        } else {
            Vec::from_iter(catalog.endpoint_at(self.kind(), &address.to_ascii_lowercase()))
        }
    }

    fn outline(&self) -> Option<&'static Outline> {
        Some(&GIT_OUTLINE)
    }

    fn missing(&self) -> Problem {
        if *self == Self::App {
            Code::SignatureInvalid.because("No App secret is set for any host.")
        } else {
            Problem::not_found("repository")
        }
    }

    fn closure(&self, target: TargetEndpoint<'_>, place: &DeliveryTarget) -> Option<Closure> {
        Closure::of_repository(target.catalog, place)
    }

    fn verify(
        &self,
        call: &InboundCall,
        _: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<(), RefusalCause> {
        call.check_signature(self.scheme(call, || secrets.to_vec()), secrets)
    }

    fn early_proof(
        &self,
        call: &InboundCall,
        _: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<EarlyProof, RefusalCause> {
        call.early_proof(self.scheme(call, || secrets.to_vec()), secrets)
    }

    fn admission(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Admission {
        Admission::by(&self.scheme(call, || target.secrets_for(call).unwrap_or_default()))
    }

    /// The team that reads the log may not be among those who can read a confidential issue.
    fn redact(&self, payload: Payload, _: TargetEndpoint<'_>) -> Payload {
        let stub = HostDelivery::of(&Headers::default(), &payload).ok().and_then(|it| it.confidential_stub());
        stub.map_or(payload, Payload::of)
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let delivery = HostDelivery::of(&call.headers, payload)?;
        let named = delivery.repository();
        let connection =
            named.map(|named| git_identity::find(named, endpoint, catalog)).transpose()?.flatten();
        let place = connection.map_or_else(
            || DeliveryTarget::of(endpoint),
            |connection| DeliveryTarget::Repository(connection.id.clone()),
        );
        let ignored = |reason: &str| DeliveryContent::Ignored(reason.to_owned());
        let content = match (connection, named) {
            _ if delivery.event == "ping" => ignored("A ping: the webhook is set up correctly."),
            _ if delivery.confidential_stub().is_some() => ignored(
                "It is about a confidential issue or an internal comment, which is never acted on, because others \
                 can read what a run publishes.",
            ),
            (Some(_), _) => DeliveryContent::Events(events(&delivery, &call.digest())),
            (None, Some(named)) => {
                ignored(&format!("The repository {} is not registered.", clip(named.full_name, 200)))
            }
            (None, None) => {
                match delivery.installation_change().filter(|_| *self == Self::App).map(|it| it.deed) {
                    Some(InstallationDeed::Retired(_)) => {
                        ignored("The App has lost repositories. Those that depend on it become inactive.")
                    }
                    Some(_) => ignored(
                        "The App has gained repositories. Those that it had lost become active again.",
                    ),
                    None => ignored("The delivery is about no repository."),
                }
            }
        };
        Ok(ParsedDelivery { place, name: delivery.event, content })
    }

    fn answer(&self, VerifiedCall { call, payload, receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        let mut receipt = receipt?;
        if receipt.events.is_empty() {
            let id = payload.and_then(|payload| HostDelivery::of(&call.headers, payload).ok()?.id());
            receipt.events.push(EventKey { id: id.map(str::to_owned), nth: 0 });
        }
        Ok(answers::for_events(&receipt, StatusCode::ACCEPTED))
    }
}

fn events(delivery: &HostDelivery<'_>, body_digest: &str) -> Vec<DeliveredEvent> {
    let event = |GitReadings { occurrences, unread }| DeliveredEvent {
        id: Some(clip(delivery.id().unwrap_or(body_digest), 200)),
        readings: occurrences,
        unread,
        ..DeliveredEvent::default()
    };
    GitReadings::of(delivery, body_digest).into_iter().map(event).collect()
}

/// Takes in what a stored delivery says of a repository's name, of a pull request, or of the App's installation.
pub(super) async fn follow(
    engine: &Engine,
    TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    headers: &Headers,
    payload: &Payload,
) -> Result<()> {
    let Ok(delivery) = HostDelivery::of(headers, payload) else { return Ok(()) };
    if let Some(named) = delivery.repository() {
        git_identity::record(engine, named, endpoint, catalog).await;
        if let Some(change) = delivery.pull_request_change()
            && let Ok(Some(repository)) = git_identity::find(named, endpoint, catalog)
        {
            let status = match change.state {
                PullRequestState::Merged => PullRequestStatus::Merged,
                PullRequestState::Closed => PullRequestStatus::Closed,
                PullRequestState::Reopened => PullRequestStatus::Open,
            };
            engine.hear_of_pull_request(repository.id.clone(), change.number, status, change.at).await;
        }
    }
    // A repository's leads can sign at its own URL, so only the App is believed about itself. No later delivery says
    // this again, so a failure here is answered as one, and the host is asked to send it again.
    match delivery.installation_change().filter(|_| endpoint.kind == EndpointKind::App) {
        Some(change) => engine.follow_installation(endpoint.address.clone(), change).await,
        None => Ok(()),
    }
}
