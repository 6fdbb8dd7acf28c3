//! Deliveries from a git host, signed with a repository's secret or with the host's App secret.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use serde_json::Value;

use super::answers;
use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::git::markdown;
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::repository::is_full_name;
use crate::domain::signature::Scheme;
use crate::domain::sources::{
    Facts, GIT_OUTLINE, Occurrence, SourceKind, ci_failure, github_event, issue_label, pr_feedback,
};
use crate::domain::text::clip;
use crate::domain::trace::EventKey;
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Connection, Endpoint, EndpointKind};

pub(super) fn event_name(headers: &Headers) -> Result<&str> {
    let name = ["x-github-event", "x-gitea-event", "x-forgejo-event"]
        .into_iter()
        .find_map(|header| headers.get(header));
    name.ok_or_else(|| Code::InvalidEvent.because("The X-GitHub-Event header is missing."))
}

pub(super) fn delivery_id(headers: &Headers) -> Option<&str> {
    ["x-github-delivery", "x-gitea-delivery", "x-forgejo-delivery"]
        .into_iter()
        .find_map(|header| headers.get(header))
}

/// The repository a delivery says it is about.
struct RepositoryRef<'a> {
    full_name: &'a str,
    id: Option<i64>,
}

impl<'a> RepositoryRef<'a> {
    fn of(payload: &'a Value) -> Option<Self> {
        let repository = &payload["repository"];
        Some(Self { full_name: repository["full_name"].as_str()?, id: repository["id"].as_i64() })
    }

    fn find<'c>(&self, endpoint: &Endpoint, catalog: &'c Catalog) -> Result<Option<&'c Connection>> {
        let is = |known: Option<i64>| self.id.is_some() && known == self.id;
        if let Some(id) = &endpoint.connection_id {
            let connection = catalog.connection(id)?;
            if is(connection.host_repository_id)
                || is(connection.app_repository_id)
                || connection.is_called(&connection.host, self.full_name)
            {
                return Ok(Some(connection));
            }
            let (expected, other) = (&connection.full_name, clip(self.full_name, 200));
            return Err(Code::RepositoryMismatch
                .because(format!("This URL is for {expected}, but the delivery is about {other}.")));
        }
        // An App hears every repository it is installed on, so one that merely took over a name is a stranger.
        let on_host =
            || catalog.connections.values().filter(|connection| connection.host == endpoint.address);
        let by_name = |connection: &&Connection| {
            connection.vouched_name().eq_ignore_ascii_case(self.full_name)
                && (connection.app_repository_id.is_none() || self.id.is_none())
        };
        Ok(on_host().find(|connection| is(connection.app_repository_id)).or_else(|| on_host().find(by_name)))
    }

    /// The repository with the host's id for it and its present name, if either is news.
    fn updated(&self, connection: &Connection, by_app: bool, catalog: &Catalog) -> Option<Connection> {
        let known = if by_app {
            (connection.app_repository_id, connection.vouched_name())
        } else {
            (connection.host_repository_id, &*connection.full_name)
        };
        let is_name_taken = || {
            catalog
                .connections
                .values()
                .any(|other| other.id != connection.id && other.is_called(&connection.host, self.full_name))
        };
        if known == (self.id, self.full_name)
            || self.id.is_none()
            || !is_full_name(self.full_name)
            || (!by_app && is_name_taken())
        {
            return None;
        }
        let renamed = Connection { full_name: self.full_name.to_owned(), ..connection.clone() };
        Some(if by_app {
            let origin = connection.url.strip_suffix(connection.vouched_name())?;
            Connection { app_repository_id: self.id, url: format!("{origin}{}", self.full_name), ..renamed }
        } else {
            Connection { host_repository_id: self.id, ..renamed }
        })
    }
}

/// Stores the repository's id and name as the delivery gives them. If this fails, the next delivery tries again.
pub(super) async fn record_identity(
    engine: &Engine,
    TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    payload: Payload,
) {
    let updated = |catalog: &Catalog, endpoint: &Endpoint, payload: &Payload| {
        let named = RepositoryRef::of(payload.outline())?;
        named.updated(named.find(endpoint, catalog).ok()??, endpoint.kind == EndpointKind::App, catalog)
    };
    if updated(catalog, endpoint, &payload).is_none() {
        return;
    }
    let endpoint = endpoint.clone();
    let recorded = engine.app_state.store.configure(move |conn, catalog| {
        Ok(updated(catalog, &endpoint, &payload).map(|connection| connection.save(conn)).transpose()?)
    });
    if let Err(problem) = recorded.await {
        tracing::warn!(%problem, "could not record a repository's name and id");
    }
}

/// The two webhooks of a git host, by whose secret signs them.
#[derive(PartialEq)]
pub(super) enum GitReceiver {
    Repository,
    App,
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

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let name = event_name(&call.headers)?.to_lowercase();
        let named = RepositoryRef::of(payload.outline());
        let connection = named.as_ref().map(|named| named.find(endpoint, catalog)).transpose()?.flatten();
        let place = connection.map_or_else(
            || DeliveryTarget::of(endpoint),
            |connection| DeliveryTarget::Repository(connection.id.clone()),
        );
        let content = match (connection, named) {
            _ if name == "ping" => {
                DeliveryContent::Ignored("A ping: the webhook is set up correctly.".to_owned())
            }
            (Some(_), _) => DeliveryContent::Events(vec![event(call, &name, payload)]),
            (None, Some(named)) => DeliveryContent::Ignored(format!(
                "The repository {} is not registered.",
                clip(named.full_name, 200)
            )),
            (None, None) => DeliveryContent::Ignored("The delivery is about no repository.".to_owned()),
        };
        Ok(ParsedDelivery { place, name, content })
    }

    fn answer(&self, VerifiedCall { call, receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        let mut receipt = receipt?;
        if receipt.events.is_empty() {
            receipt.events.push(EventKey { id: delivery_id(&call.headers).map(str::to_owned), nth: 0 });
        }
        Ok(answers::for_events(&receipt, StatusCode::ACCEPTED))
    }
}

/// What any event of a git host says of itself.
pub(super) fn event_facts(call: &InboundCall, name: &str, digest: &str, body: &Value) -> github_event::Facts {
    github_event::Facts::read(name, delivery_id(&call.headers), digest, body)
        .signed_with(call.headers.get(Scheme::Github.header()))
}

fn event(call: &InboundCall, name: &str, payload: &Payload) -> DeliveredEvent {
    let (id, digest) = (delivery_id(&call.headers), call.digest());
    let mut event =
        DeliveredEvent { id: Some(clip(id.unwrap_or(&digest), 200)), ..DeliveredEvent::default() };
    let body = payload.outline();
    let is_feedback = name == "issue_comment" || name.starts_with("pull_request_");
    let not = |wanted: &str| Err(format!("The event is `{}`, not {wanted}.", clip(name, 100)));
    let failure = if name == "workflow_run" {
        ci_failure::Facts::read(body).map(Facts::CiFailure)
    } else {
        not("a workflow run")
    };
    let label = if name == "issues" {
        issue_label::Facts::read(&digest, payload.json()).map(Facts::IssueLabel)
    } else {
        not("a labelling")
    };
    let feedback = if is_feedback {
        pr_feedback::Facts::read(name, &digest, payload.json()).map(Facts::PrFeedback)
    } else {
        not("a review or a comment")
    };
    for (source, read) in [
        (SourceKind::CiFailure, failure),
        (SourceKind::IssueLabel, label),
        (SourceKind::PrFeedback, feedback),
    ] {
        match read {
            Ok(facts @ Facts::CiFailure(_)) => {
                event.readings.push(Occurrence { facts, payload: payload.clone() })
            }
            Ok(facts) => event
                .readings
                .push(Occurrence { facts, payload: Payload::of(markdown::as_shown(payload.json())) }),
            Err(reason) => event.unread.push((source, reason)),
        }
    }
    let facts = Facts::GithubEvent(event_facts(call, name, &digest, body));
    event.readings.push(Occurrence { facts, payload: payload.clone() });
    event
}
