//! One metered call, from the record of its stake to the record of its cost.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use hyper::StatusCode;
use hyper::header::HeaderMap;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, mpsc, oneshot};
use tokio::task::spawn_blocking;

use super::Shared;
use super::answers::{self, Piece, Reply};
use super::purse::Stake;
use crate::clients::ClientResult;
use crate::clients::models::forwarding::{Answer, Content, Event, Fault, PreparedCall, Upstream};
use crate::domain::metering::{Request, UsageReader};
use crate::domain::money::Usd;
use crate::domain::prices::Price;
use crate::runner::transcript::Exchange;

/// How long an answer is still read after the command has hung up, to learn what it cost.
const READ_AFTER_HANG_UP: Duration = Duration::from_mins(2);
/// A command that takes no event for this long loses the rest of the stream.
const SLOWEST_READER: Duration = Duration::from_mins(1);
/// A refusal comes sooner than this. A proxy that gives up waiting takes longer, and may answer with any server error.
const SLOWEST_REFUSAL: Duration = Duration::from_secs(20);

/// A request that fits the budget.
pub(super) struct AdmittedCall {
    pub pending: PendingRequest,
    pub price: Price,
    pub stake: Stake,
    pub exchange: Exchange,
    pub caller: Caller,
    /// The memory of its body, and its place among the calls that are under way.
    pub room: OwnedSemaphorePermit,
    pub place: OwnedSemaphorePermit,
}

/// A parsed request. It holds its turn until it has been written out again, so only one is in memory.
pub(super) struct PendingRequest {
    pub request: Request,
    pub path: String,
    pub headers: HeaderMap,
    pub turn: OwnedMutexGuard<()>,
}

/// The command's end of a call. Both channels close when it hangs up.
pub(super) struct Caller {
    pub begin: oneshot::Sender<Beginning>,
    pub pieces: mpsc::Sender<Piece>,
}

pub(super) enum Beginning {
    Whole(Reply),
    Stream(HeaderMap),
}

/// What has become of a call that was sent.
enum Outcome {
    Answered(Reply),
    Failed(Box<Fault>),
    Streamed { fault: Option<String>, is_delivered: bool },
    Abandoned,
}

impl PendingRequest {
    fn prepare(self, upstream: &Upstream, output_limit: u64) -> ClientResult<PreparedCall> {
        let Self { request, path, headers, turn: _turn } = self;
        upstream.prepare(&path, &headers, Some(&request.limited_to(output_limit)))
    }
}

impl AdmittedCall {
    pub async fn make(self, shared: Arc<Shared>) {
        let Self { pending, price, mut stake, mut exchange, caller, room, place: _place } = self;
        let (mut reader, allowance) = (pending.request.reader(), stake.allowance);
        let (is_streamed, hides_usage) = (pending.request.is_streamed(), pending.request.adds_usage_chunk());
        let (upstream, mut begin, pieces) = (shared.upstream.clone(), Some(caller.begin), caller.pieces);
        let prepared = spawn_blocking(move || pending.prepare(&upstream, allowance.output_limit)).await;

        let is_recorded = shared.purse.save().await.is_ok();
        let sent_at = shared.clock.elapsed();
        let outcome = match prepared {
            Ok(Err(error)) => Outcome::Failed(Box::new(error.into())),
            Ok(Ok(call)) if is_recorded && !pieces.is_closed() => {
                stake.cost = None;
                let relay =
                    Relay { reader: &mut reader, exchange: &mut exchange, pieces: &pieces, hides_usage };
                let hung_up = async {
                    pieces.closed().await;
                    tokio::time::sleep(READ_AFTER_HANG_UP).await;
                };
                tokio::select! {
                    outcome = relay.run(&shared.upstream, call, room, &mut begin) => outcome,
                    () = hung_up => Outcome::Abandoned,
                }
            }
            _ => {
                exchange.refuse(
                    "The call was not sent, because the command hung up or its stake could not be stored.",
                );
                drop(stake);
                return shared.purse.save().await.unwrap_or_default();
            }
        };

        // A stream has its status before the model writes, and a whole answer only afterwards.
        let is_late = !is_streamed && shared.clock.elapsed() >= sent_at + SLOWEST_REFUSAL;
        let may_be_billed =
            |fault: &Fault| fault.may_be_billed || (is_late && matches!(fault.status, 408 | 500..));
        let is_free = matches!(&outcome, Outcome::Failed(fault) if !may_be_billed(fault));
        stake.cost = if is_free { Some(Usd::default()) } else { reader.cost(price) };
        let fault = match &outcome {
            Outcome::Failed(fault) => Some(fault.message.clone()),
            Outcome::Streamed { fault, .. } => fault.clone(),
            Outcome::Answered(_) | Outcome::Abandoned => None,
        };
        match fault {
            Some(fault) => {
                exchange.fail(&fault);
                shared.troubles.lock().note_fault(fault);
            }
            None => shared.troubles.lock().note_answer(allowance.is_lowered && reader.reached_limit()),
        }
        let usage = reader.usage();
        if usage.is_some() || stake.cost.is_none() {
            exchange.settle(usage, stake.cost.unwrap_or(allowance.stake));
        }
        shared.purse.learn(&reader);
        drop((exchange, stake));
        // If this fails, the stake stays on record until a later write.
        shared.purse.save().await.ok();

        let reply = match outcome {
            Outcome::Answered(reply) => reply,
            Outcome::Failed(fault) => answers::failed(shared.upstream.provider(), *fault),
            Outcome::Streamed { is_delivered: true, .. } => {
                return pieces.send_timeout(Piece::End, SLOWEST_READER).await.unwrap_or_default();
            }
            Outcome::Streamed { .. } | Outcome::Abandoned => return,
        };
        if let Some(begin) = begin {
            begin.send(Beginning::Whole(reply)).ok();
        }
    }
}

/// Those who are shown an answer as it arrives.
struct Relay<'a> {
    reader: &'a mut UsageReader,
    exchange: &'a mut Exchange,
    pieces: &'a mpsc::Sender<Piece>,
    /// A caller that did not ask for the usage takes the first choice of every chunk, and that chunk has none.
    hides_usage: bool,
}

impl Relay<'_> {
    async fn run(
        self,
        upstream: &Arc<Upstream>,
        call: PreparedCall,
        room: OwnedSemaphorePermit,
        begin: &mut Option<oneshot::Sender<Beginning>>,
    ) -> Outcome {
        let sent = upstream.send(call).await;
        drop(room);
        match sent {
            Err(fault) => Outcome::Failed(fault),
            Ok(Answer { headers, content: Content::Whole(body) }) => {
                self.reader.read(&body);
                self.exchange.answer(&body);
                Outcome::Answered(answers::whole(StatusCode::OK, headers, &body))
            }
            Ok(Answer { headers, content: Content::Events(events) }) => {
                if let Some(begin) = begin.take() {
                    begin.send(Beginning::Stream(headers)).ok();
                }
                self.stream(events).await
            }
        }
    }

    /// Reads to the end, where the usage is, whether or not the command does.
    async fn stream(self, mut events: BoxStream<'static, Result<Event, String>>) -> Outcome {
        let (mut fault, mut is_delivered) = (None, true);
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(broken) => {
                    return Outcome::Streamed { fault: fault.or(Some(broken)), is_delivered: false };
                }
            };
            if !event.json.is_null() {
                self.reader.read(&event.json);
                self.exchange.event(&event.json);
            }
            let is_only_usage = event.fault.is_none()
                && event.json["usage"].is_object()
                && event.json["choices"][0].is_null();
            let is_hidden = self.hides_usage && is_only_usage;
            fault = fault.or(event.fault);
            if is_delivered && !is_hidden {
                let piece = Piece::Event(event.encoded);
                is_delivered = self.pieces.send_timeout(piece, SLOWEST_READER).await.is_ok();
            }
        }
        Outcome::Streamed { fault, is_delivered }
    }
}
