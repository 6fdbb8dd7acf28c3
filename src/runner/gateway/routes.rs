//! Which requests the gateway takes, and the checks that come before one is sent.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::HeaderMap;
use hyper::http::request::Parts;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{Interval, MissedTickBehavior};

use super::answers::{self, Refusal, Reply};
use super::exchange::{AdmittedCall, Beginning, Caller, PendingRequest};
use super::{Shared, reading};
use crate::clients::models::forwarding::{Answer, Content};
use crate::domain::commands::Shortfall;
use crate::domain::integration::Provider;
use crate::domain::metering::{Api, Request, Unbounded};
use crate::domain::secret::Secret;
use crate::domain::text::clip;
use crate::policy::settings::Settings;

/// How many calls of one command can be under way. Further ones wait.
pub(super) const MAX_CALLS: usize = 64;
/// A refused request costs no money, so only this keeps a loop of them from occupying the server.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(5);
const FREE_CALLS_A_MINUTE: u32 = 120;
/// How many events wait for a command that reads slowly, before the provider is made to wait.
const BUFFERED_EVENTS: usize = 8;

#[derive(Clone, Copy)]
enum Route {
    Metered(Api),
    CountTokens,
    Models,
}

impl Route {
    /// The route and the path to call. Of the request's own target, only the name of a model is passed on.
    fn of(provider: Provider, head: &Parts) -> Option<(Self, String)> {
        let path = head.uri.path().strip_prefix("/v1/")?;
        let route = match (provider, head.method.as_str(), path) {
            (Provider::Anthropic, "POST", "messages") => Self::Metered(Api::Messages),
            (Provider::Anthropic, "POST", "messages/count_tokens") => Self::CountTokens,
            (Provider::OpenAi, "POST", "chat/completions") => Self::Metered(Api::ChatCompletions),
            (Provider::OpenAi, "POST", "responses") => Self::Metered(Api::Responses),
            (_, "GET", "models") => Self::Models,
            (_, "GET", _) if path.strip_prefix("models/").is_some_and(is_model_name) => Self::Models,
            _ => return None,
        };
        let query = if head.uri.query() == Some("beta=true") { "?beta=true" } else { "" };
        Some((route, format!("{path}{query}")))
    }
}

/// Whether a provider can read this part of a path only as a name, and not as the way to another route.
fn is_model_name(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter))
}

pub(super) fn pace() -> Interval {
    let mut pace = tokio::time::interval(BETWEEN_REQUESTS);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pace
}

impl Shared {
    pub(super) async fn answer(self: Arc<Self>, request: hyper::Request<Incoming>) -> Reply {
        let (head, mut body) = request.into_parts();
        let answered = self.route(head, &mut body).await;
        reading::discard(&mut body).await;
        answered.unwrap_or_else(|refusal| refusal.reply(self.upstream.provider()))
    }

    async fn route(self: &Arc<Self>, head: Parts, body: &mut Incoming) -> Result<Reply, Refusal> {
        self.pace.lock().await.tick().await;
        if !self.has_token(&head.headers) {
            let reason =
                "This is not the token of this attempt. Send the API key from the command's environment.";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, reason));
        }
        match Route::of(self.upstream.provider(), &head) {
            Some((Route::Metered(api), path)) => self.metered(api, path, head.headers, body).await,
            Some((route, path)) => self.free(route, path, head.headers, body).await,
            None => Err(self.no_route(&head)),
        }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let bearer = text("authorization").and_then(Secret::from_bearer);
        text("x-api-key").into_iter().chain(bearer.as_ref().map(Secret::expose)).any(|key| self.token.is(key))
    }

    fn no_route(&self, head: &Parts) -> Refusal {
        let served = match self.upstream.provider() {
            Provider::Anthropic => "/v1/messages",
            Provider::OpenAi => "/v1/chat/completions and /v1/responses",
        };
        let asked = clip(&self.redactor.text(&format!("{} {}", head.method, head.uri.path())), 80);
        let reason = format!("The gateway does not serve {asked}. Ask the model through POST {served}.");
        let refusal = Refusal::new(StatusCode::NOT_FOUND, reason);
        // Agents look for routes that they can do without.
        if head.method.is_safe() { refusal } else { self.noted(refusal) }
    }

    /// Keeps the refusal of a request that could not be read, for the transcript and the step's error.
    fn noted(&self, refusal: Refusal) -> Refusal {
        self.recorder.refusal(&refusal.reason);
        self.troubles.lock().note_refusal(&refusal.reason);
        refusal
    }

    async fn metered(
        self: &Arc<Self>,
        api: Api,
        path: String,
        headers: HeaderMap,
        body: &mut Incoming,
    ) -> Result<Reply, Refusal> {
        let (bytes, room) = reading::read(body, &self.room).await.map_err(|refusal| self.noted(refusal))?;
        let place = self.calls.clone().acquire_owned().await.map_err(|_| Refusal::unavailable())?;
        let (shared, turn) = (self.clone(), self.turn.clone().lock_owned().await);
        // The turn goes along, since this work goes on if the command hangs up.
        let check = move || {
            let json = reading::parse(&bytes).map_err(|refusal| shared.noted(refusal))?;
            let exchange = shared.recorder.request(api, &json);
            Ok::<_, Refusal>((Request::check(api, json), exchange, turn))
        };
        let (checked, mut exchange, turn) =
            spawn_blocking(check).await.map_err(|_| Refusal::unavailable())??;
        let priced =
            checked.and_then(|request| match Settings::of(&self.catalog, None).price_of(request.model()) {
                Some(price) => Ok((request, price)),
                None => Err(Unbounded::NoPrice(request.model().to_owned())),
            });
        let (request, price) = priced.map_err(Refusal::from).inspect_err(|refusal| {
            exchange.refuse(&refusal.reason);
            self.troubles.lock().note_refusal(&refusal.reason);
        })?;
        let stake = self.purse.admit(&request, price).await.map_err(|needed| {
            self.troubles.lock().note_out_of_money(self.clock.elapsed(), needed);
            let cause = self.purse.budget().explain(Shortfall::Refused { needed });
            let reason = format!("Sluicegate refused this call, because {cause}.");
            exchange.refuse(&reason);
            // Clients would retry a 429.
            Refusal::new(StatusCode::FORBIDDEN, reason)
        })?;

        let ((begin, begun), (pieces, received)) = (oneshot::channel(), mpsc::channel(BUFFERED_EVENTS));
        let call = AdmittedCall {
            pending: PendingRequest { request, path, headers, turn },
            price,
            stake,
            exchange,
            caller: Caller { begin, pieces },
            room,
            place,
        };
        self.detached.send(call).map_err(|_| Refusal::unavailable())?;
        Ok(match begun.await.map_err(|_| Refusal::unavailable())? {
            Beginning::Whole(reply) => reply,
            Beginning::Stream(headers) => answers::streamed(headers, received),
        })
    }

    async fn free(
        self: &Arc<Self>,
        route: Route,
        path: String,
        headers: HeaderMap,
        body: &mut Incoming,
    ) -> Result<Reply, Refusal> {
        let allowed = self.free_calls.take("", FREE_CALLS_A_MINUTE, "free calls");
        allowed.map_err(|problem| Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem.to_string()))?;
        let (bytes, _room) = reading::read(body, &self.room).await?;
        let (upstream, turn) = (self.upstream.clone(), self.turn.clone().lock_owned().await);
        let prepare = move || {
            let _turn = turn;
            // A provider fetches the URLs in a request even if it is only to count the tokens.
            let request = match route {
                Route::CountTokens => Some(Request::check(Api::Messages, reading::parse(&bytes)?)?),
                _ => None,
            };
            Ok::<_, Refusal>(upstream.prepare(&path, &headers, request.as_ref().map(Request::body)))
        };
        let sent = match spawn_blocking(prepare).await.map_err(|_| Refusal::unavailable())?? {
            Ok(call) => self.upstream.send(call).await,
            Err(error) => Err(Box::new(error.into())),
        };
        match sent {
            Ok(Answer { headers, content: Content::Whole(body) }) => {
                Ok(answers::whole(StatusCode::OK, headers, &body))
            }
            Ok(_) => Err(Refusal::new(
                StatusCode::BAD_GATEWAY,
                "The model's API answered a free call with a stream.",
            )),
            Err(fault) => Ok(answers::failed(self.upstream.provider(), *fault)),
        }
    }
}
