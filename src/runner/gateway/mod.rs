//! The model gateway: one attempt of a sandboxed command calls its provider through the server, with a token in place
//! of the key, and no call leaves before its worst case is on record.

mod answers;
mod exchange;
mod purse;
mod reading;
mod routes;
mod serving;
mod troubles;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Interval;

use self::purse::Purse;
pub(super) use self::troubles::Report;
use self::troubles::Troubles;
use super::execution::{Execution, StepResult};
use super::transcript::Recorder;
use crate::clients::models::forwarding::Upstream;
use crate::clients::sandbox::{GATEWAY_ADDRESS, Job, PendingListener, RunningCommand};
use crate::domain::commands::CommandBudget;
use crate::domain::integration::Provider;
use crate::domain::redactor::Redactor;
use crate::domain::secret::Secret;
use crate::domain::time::Clock;
use crate::store::catalog::Catalog;
use crate::web::rate::RateLimiters;

const TOKEN_PREFIX: &str = "sgm_";
/// How long a command has to end by itself after its budget has refused a call.
const LAST_WORDS: Duration = Duration::from_secs(30);
/// How long the calls that a command left behind are read, to learn their cost.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// A gateway whose command has yet to start.
pub(super) struct GatewayPlan {
    pub token: Secret,
    pub budget: CommandBudget,
    upstream: Upstream,
}

/// A gateway whose command knows its address.
pub(super) struct AttachedGateway {
    plan: GatewayPlan,
    listener: PendingListener,
}

/// A gateway that is serving. Dropping it ends its connections and calls.
pub(super) struct Gateway {
    shared: Arc<Shared>,
    /// Takes the time for which unfinished calls are still read.
    stop: oneshot::Sender<Duration>,
    server: JoinSet<()>,
}

/// What all the requests of one attempt share.
struct Shared {
    token: Secret,
    upstream: Arc<Upstream>,
    /// The prices as they were when the attempt began.
    catalog: Arc<Catalog>,
    clock: Clock,
    purse: Arc<Purse>,
    recorder: Recorder,
    redactor: Redactor,
    troubles: Mutex<Troubles>,
    pace: tokio::sync::Mutex<Interval>,
    free_calls: RateLimiters,
    /// A permit for each byte of the requests that are in memory.
    room: Arc<Semaphore>,
    /// A permit for each call that is under way, whether or not the command still waits for it.
    calls: Arc<Semaphore>,
    /// Requests are parsed and admitted one at a time, in the order of their arrival.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Hands a call to the server's task, where it outlives its connection.
    detached: mpsc::UnboundedSender<exchange::AdmittedCall>,
}

impl GatewayPlan {
    pub fn new(work: &Execution<'_>, provider: Provider, budget: CommandBudget) -> StepResult<Self> {
        let (api, key) = work.catalog.model_api(provider, &work.app_state.vault)?;
        let upstream = Upstream::new(provider, api.clone(), key);
        Ok(Self { token: Secret::generate(TOKEN_PREFIX), budget, upstream })
    }

    /// Gives the job an address for the gateway, and the variables that point the provider's clients at it.
    pub fn attach(self, job: &mut Job) -> StepResult<AttachedGateway> {
        let listener = PendingListener::reserve(job, GATEWAY_ADDRESS).map_err(no_port)?;
        let (prefix, version) = match self.upstream.provider() {
            Provider::Anthropic => ("ANTHROPIC", ""),
            Provider::OpenAi => ("OPENAI", "/v1"),
        };
        job.env.push((format!("{prefix}_BASE_URL"), format!("http://{}{version}", listener.address())));
        job.env.push((format!("{prefix}_API_KEY"), self.token.expose().to_owned()));
        Ok(AttachedGateway { plan: self, listener })
    }
}

fn no_port(error: std::io::Error) -> String {
    format!("the model gateway could not listen on a port: {error}")
}

impl AttachedGateway {
    /// The attempt must be on record. From here until `Gateway::finish`, only the gateway may save the step's record.
    pub fn serve(
        self,
        work: &Execution<'_>,
        running: &mut RunningCommand,
        secrets: &[Secret],
    ) -> StepResult<Gateway> {
        let listener = self.listener.open(running).map_err(no_port)?;
        let GatewayPlan { token, budget, upstream } = self.plan;
        let clock = work.app_state.clock.clone();
        let redactor = || Redactor::new(secrets.iter().chain(upstream.key()));
        let (recorder, redactor) = (Recorder::new(redactor(), clock.clone()), redactor());
        let ((detached, calls), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let shared = Arc::new(Shared {
            token,
            upstream: Arc::new(upstream),
            catalog: work.context.catalog.clone(),
            purse: Arc::new(Purse::new(work, budget)),
            recorder,
            redactor,
            troubles: Mutex::default(),
            pace: routes::pace().into(),
            free_calls: RateLimiters::new(clock.clone()),
            room: Arc::new(Semaphore::new(reading::ROOM_BYTES)),
            calls: Arc::new(Semaphore::new(routes::MAX_CALLS)),
            turn: Arc::default(),
            detached,
            clock,
        });
        let mut server = JoinSet::new();
        server.spawn(serving::serve(shared.clone(), listener, calls, stopped));
        Ok(Gateway { shared, stop, server })
    }
}

impl Gateway {
    pub fn recorder(&self) -> &Recorder {
        &self.shared.recorder
    }

    /// The step's error, if the command goes on although its budget has stopped it, and so must be killed.
    pub fn overdue(&self) -> Option<String> {
        let refused_at = self.shared.troubles.lock().out_of_money_since()?;
        self.shared.report().stopped.filter(|_| self.shared.clock.elapsed() >= refused_at + LAST_WORDS)
    }

    /// Ends the token, and puts what was spent into the step's record. If the command was stopped, its unfinished
    /// calls are cut off too, so that the provider stops writing.
    pub async fn finish(self, work: &mut Execution<'_>, was_stopped: bool) -> Report {
        let Self { shared, stop, mut server } = self;
        stop.send(if was_stopped { Duration::ZERO } else { LAST_ANSWERS }).ok();
        server.join_next().await;
        shared.purse.write_into(&mut work.record);
        // The command has done its work, which a gap in its transcript must not undo.
        work.finish_transcript(&shared.recorder).await.ok();
        shared.report()
    }
}

impl Shared {
    fn report(&self) -> Report {
        self.troubles.lock().report(self.purse.budget(), self.purse.lost(), &self.redactor)
    }
}
