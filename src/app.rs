//! Wiring: the data directory, the routes and the background loops.

use std::fs::{DirBuilder, File};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{ServerHandle, Service, ServiceRequest};
use actix_web::middleware::{Condition, DefaultHeaders, Next, from_fn};
use actix_web::{HttpServer, web};
use anyhow::{Context, anyhow, ensure};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::clients::http::GuardedClient;
use crate::clients::metrics::Metrics;
use crate::domain::problem::Result;
use crate::domain::public_url::PublicUrl;
use crate::domain::secret::Secret;
use crate::domain::time::{Clock, HOUR};
use crate::engine::{Engine, Timekeeper, receivers};
use crate::outbox::OutboxSender;
use crate::policy::{grants, settings};
use crate::runner::{FileSweeper, Runner};
use crate::state::AppState;
use crate::store::key_file::KeyFile;
use crate::store::ledger::{bulk_jobs, polls, queue, relay, status_comments};
use crate::store::vault::Vault;
use crate::store::{Location, Store, sealed};
use crate::web::prefix::serve_under;
use crate::web::requests;
use crate::web::routes::mount;
use crate::web::sender_paths::route_by_tidy_path;
use crate::{api, manage, pages};

const DATABASE_FILE: &str = "sluicegate.db";
const LOCK_FILE: &str = "server.lock";
const WORKERS_LOCK_FILE: &str = "workers.lock";
/// For each worker. With the size a body may have before it draws on the shared allowance, this bounds memory.
const MAX_CONNECTIONS: usize = 2048;
/// How long a stopping server waits for a chore. Releasing what a long pause held can take minutes.
const CHORE_GRACE: Duration = Duration::from_secs(2);

/// Where the data directory, the database and the master key are.
#[derive(Debug, Clone)]
pub struct Storage {
    pub data_dir: PathBuf,
    /// Without one, SQLite in the data directory.
    pub database_url: Option<Secret>,
    /// Without one, the key file in the data directory.
    pub master_key: Option<Secret>,
}

/// What a server is started with.
#[derive(Debug, Clone)]
pub struct Config {
    pub storage: Storage,
    /// `host:port`; port 0 takes a free one.
    pub listen: String,
    /// Without one, the address that is listened on.
    pub public_url: Option<String>,
    pub clock: Clock,
}

impl Storage {
    /// Opens, migrates and seeds the database. Commands use this without serving.
    pub async fn open(&self, clock: Clock, public_url: PublicUrl) -> anyhow::Result<Arc<Engine>> {
        // A new, empty database would answer every sender with 404, which most do not try again.
        let moved = self.data_dir.join(DATABASE_FILE).with_added_extension("moved");
        ensure!(
            self.exists() || !moved.exists(),
            "the database was moved to PostgreSQL; give its --database-url, or delete {} to start with an empty one",
            moved.display()
        );
        self.make_dir()?;
        let (store, vault) = self.open_with_key().await?;
        let app_state = Arc::new(AppState {
            store,
            clock,
            vault,
            metrics: Arc::new(Metrics::new()?),
            public_url,
            data_dir: self.data_dir.canonicalize()?,
        });
        manage::seed::seed(&app_state).await?;
        Ok(Arc::new(Engine::start(app_state)))
    }

    async fn open_with_key(&self) -> anyhow::Result<(Store, Vault)> {
        let (location, open_vault) =
            (self.location()?, || Vault::open(&self.data_dir, self.master_key.clone()));
        if !self.lacks_key()? {
            // An unusable key is refused before the database is touched.
            let vault = open_vault()?;
            return Ok((Store::open(location)?, vault));
        }
        // Beside stored secrets a new key file would be mistaken for theirs, so this key is written nowhere.
        let (store, stand_in) = (Store::open(location)?, Vault::with_key(&Secret::generate(""))?);
        let has_secrets = check_key(&store, stand_in.clone()).await?.is_of_another_key();
        Ok((store, if has_secrets { stand_in } else { open_vault()? }))
    }

    pub fn location(&self) -> anyhow::Result<Location> {
        match &self.database_url {
            Some(url) => Location::postgres(url.clone()),
            None => Ok(Location::Sqlite(self.data_dir.join(DATABASE_FILE))),
        }
    }

    pub fn exists(&self) -> bool {
        self.database_url.is_some() || self.data_dir.join(DATABASE_FILE).exists()
    }

    pub(crate) fn lacks_key(&self) -> anyhow::Result<bool> {
        let file = KeyFile { data_dir: &self.data_dir };
        Ok(self.master_key.is_none() && file.current()?.is_none() && file.next()?.is_none())
    }

    fn make_dir(&self) -> anyhow::Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.data_dir);
        made.with_context(|| format!("could not make the data directory {}", self.data_dir.display()))
    }

    /// SQLite has one server. Holding the lock proves that any lease in the database is from before a crash.
    pub(crate) fn lock(&self) -> anyhow::Result<File> {
        self.make_dir()?;
        let lock = File::create(self.data_dir.join(LOCK_FILE))?;
        lock.try_lock().map_err(|_| {
            anyhow!("another server is using {}; replicas need PostgreSQL", self.data_dir.display())
        })?;
        Ok(lock)
    }

    /// Any number of workers share SQLite with its server, and each holds this while it runs.
    pub fn lock_as_worker(&self) -> anyhow::Result<File> {
        let lock = File::create(self.data_dir.join(WORKERS_LOCK_FILE))?;
        lock.try_lock_shared().map_err(|_| {
            anyhow!("a command has {} to itself; wait for it to end", self.data_dir.display())
        })?;
        Ok(lock)
    }

    pub(crate) fn lock_out_workers(&self) -> anyhow::Result<File> {
        let lock = File::create(self.data_dir.join(WORKERS_LOCK_FILE))?;
        lock.try_lock().map_err(|_| anyhow!("a worker is using {}", self.data_dir.display()))?;
        Ok(lock)
    }
}

/// What drives a server's runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// Its own queue, which is idle while a worker is alive.
    Queue,
    Workers,
}

/// A running server.
pub struct App {
    pub engine: Arc<Engine>,
    pub address: SocketAddr,
    server: ServerHandle,
    stop: watch::Sender<bool>,
    tasks: JoinSet<()>,
    _lock: Option<File>,
}

impl App {
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        Self::start_with(config, Driver::Queue).await
    }

    pub async fn start_with(config: Config, driver: Driver) -> anyhow::Result<Self> {
        let lock = config.storage.database_url.is_none().then(|| config.storage.lock()).transpose()?;
        let listener = TcpListener::bind(config.listen.trim())
            .with_context(|| format!("could not listen on {}", config.listen))?;
        let address = listener.local_addr()?;
        let engine =
            config.storage.open(config.clock, public_url(config.public_url.as_deref(), address)?).await?;
        let app_state = engine.app_state.clone();
        check_master_key(&app_state).await?;
        let timekeeper = Timekeeper::start(app_state.clone()).await?;
        if lock.is_some() {
            let now = app_state.clock.now();
            let reclaim = move |conn: &mut _| {
                if !relay::has_workers(conn, now)? {
                    queue::reclaim_all(conn)?;
                }
                bulk_jobs::reclaim_all(conn)?;
                status_comments::reclaim_all(conn)?;
                Ok(polls::reclaim_all(conn)?)
            };
            app_state.store.write(reclaim).await?;
        }

        let shared = web::Data::from(engine.clone());
        let server = HttpServer::new(move || {
            let metrics = shared.app_state.metrics.clone();
            let prefix = shared.app_state.public_url.prefix().cloned();
            let (has_prefix, senders_prefix) = (prefix.is_some(), prefix.clone());
            let under_prefix = move |request: ServiceRequest, next: Next<BoxBody>| {
                serve_under(prefix.clone(), request, next)
            };
            actix_web::App::new()
                .app_data(shared.clone())
                .wrap_fn(move |mut request, service| {
                    route_by_tidy_path(senders_prefix.as_ref(), &mut request);
                    service.call(request)
                })
                .wrap(Condition::new(has_prefix, from_fn(under_prefix)))
                .wrap(
                    DefaultHeaders::new()
                        .add(("x-content-type-options", "nosniff"))
                        .add(("cache-control", "no-store")),
                )
                .wrap_fn(move |request, service| requests::observe(metrics.clone(), request, service))
                .configure(|config| mount(config, receivers::routes()))
                .configure(|config| mount(config, api::routes()))
                .configure(|config| pages::mount(config, &shared.app_state))
        });
        let server = server
            .max_connections(MAX_CONNECTIONS)
            .disable_signals()
            .shutdown_timeout(5)
            .listen(listener)?
            .run();

        let (stop, stopping) = watch::channel(false);
        let mut app = Self {
            engine: engine.clone(),
            address,
            server: server.handle(),
            stop,
            tasks: JoinSet::new(),
            _lock: lock,
        };
        app.tasks.spawn(async move {
            if let Err(error) = server.await {
                tracing::error!(%error, "the server stopped");
            }
        });
        let sender = OutboxSender {
            store: app_state.store.clone(),
            clock: app_state.clock.clone(),
            vault: app_state.vault.clone(),
            public_url: app_state.public_url.clone(),
            http: GuardedClient::default(),
            egress: settings::egress,
            granted: grants::alert_destination,
        };
        app.tasks.spawn(Arc::new(sender).work(stopping.clone()));
        app.tasks.spawn(timekeeper.work(stopping.clone()));
        app.tasks.spawn(engine.clone().write_status_comments(stopping.clone()));
        app.tasks.spawn(engine.poll_sources(stopping.clone()));
        app.tasks.spawn(FileSweeper::new(app_state.clone()).work(stopping.clone()));
        if driver == Driver::Queue {
            app.tasks.spawn(Arc::new(Runner::new(app_state)).work(stopping));
        }
        app.every(Duration::from_millis(250), |engine| async move { engine.release_held().await });
        app.every(Duration::from_secs(1), |engine| async move { engine.watch_backlogs().await });
        app.every(Duration::from_millis(250), |engine| async move { engine.admit_resumed().await });
        app.every(Duration::from_secs(30), |engine| async move { engine.listen_for_silence().await });
        app.every(Duration::from_mins(5), |engine| async move {
            engine.trim_deliveries(engine.free_bytes()).await
        });
        app.every(Duration::from_millis(250), |engine| async move { engine.look_up().await });
        app.every(Duration::from_secs(1), |engine| async move { engine.refresh_permissions().await });
        app.every(Duration::from_secs(1), |engine| async move { engine.follow_pull_requests().await });
        let has_caught_up = Arc::new(AtomicBool::new(false));
        app.every(HOUR, move |engine| {
            let has_caught_up = has_caught_up.clone();
            async move {
                let is_finished =
                    engine.ask_for_missed_deliveries(!has_caught_up.load(Ordering::Relaxed)).await?;
                has_caught_up.fetch_or(is_finished, Ordering::Relaxed);
                Ok(())
            }
        });
        app.every(Duration::from_millis(250), manage::bulk::advance_all);
        app.every(Duration::from_secs(2), |engine| async move { engine.fold_tallies().await });
        app.every(HOUR, |engine| async move { engine.sweep().await });
        app.every(Duration::from_secs(5), |engine| async move {
            engine.rates.tidy();
            engine.store_refusals().await
        });
        Ok(app)
    }

    fn every<F>(&mut self, period: Duration, chore: impl Fn(Arc<Engine>) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send,
    {
        let (engine, mut stopping) = (self.engine.clone(), self.stop.subscribe());
        self.tasks.spawn(async move {
            loop {
                let overdue = async {
                    stopping.wait_for(|stop| *stop).await.ok();
                    tokio::time::sleep(CHORE_GRACE).await;
                };
                let done = tokio::select! {
                    done = chore(engine.clone()) => done,
                    () = overdue => return,
                };
                if let Err(problem) = done {
                    tracing::warn!(%problem, "a background chore failed and will be tried again");
                }
                if tokio::time::timeout(period, stopping.wait_for(|stop| *stop)).await.is_ok() {
                    return;
                }
            }
        });
    }

    /// Answers what has arrived, and lets steps in progress end.
    pub async fn stop(self) {
        self.stop.send_replace(true);
        self.engine.callers.release_all();
        self.server.stop(true).await;
        self.tasks.join_all().await;
        if let Err(problem) = self.engine.store_refusals().await {
            tracing::warn!(%problem, "the last counts of refused calls were not stored");
        }
        self.engine.app_state.store.checkpoint().await;
    }
}

pub(crate) fn public_url(given: Option<&str>, address: SocketAddr) -> anyhow::Result<PublicUrl> {
    let Some(given) = given else {
        return Ok(PublicUrl::of_listener(address));
    };
    let url =
        given.parse::<PublicUrl>().map_err(|mistake| anyhow!("--public-url is not usable: {mistake}"))?;
    // Otherwise a path that a proxy has stripped could not be told from one that it has not.
    if let Some(prefix) = url.prefix() {
        let mut routes = [receivers::routes(), api::routes(), pages::routes()].into_iter().flatten();
        ensure!(
            routes.all(|route| prefix.strip(route.path).is_none()),
            "--public-url cannot have the path {}, which Sluicegate's own addresses start with; choose another, such as /gate",
            prefix.as_str()
        );
    }
    Ok(url)
}

/// With the wrong key deliveries would be refused, so the server does not start.
pub(crate) async fn check_master_key(app_state: &AppState) -> anyhow::Result<()> {
    let check = check_key(&app_state.store, app_state.vault.clone()).await?;
    ensure!(
        !check.is_of_another_key(),
        "the database's secrets were sealed with another master key; restore master.key or set SLUICEGATE_MASTER_KEY"
    );
    for place in check.closed {
        tracing::warn!("{place} is sealed with another master key; set that secret again");
    }
    Ok(())
}

async fn check_key(store: &Store, key: Vault) -> Result<sealed::KeyCheck> {
    store.read(move |conn| sealed::KeyCheck::of(conn, &key)).await
}
