//! The command line.

mod accounts;
mod backup;
mod completions;
mod demo;
mod files;
mod logging;
mod pause;
mod rotate_key;
mod send;
mod serve;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::app::Storage;
use crate::domain::public_url::PublicUrl;
use crate::domain::secret::Secret;
use crate::domain::time::Clock;
use crate::manage::Caller;

/// A self-hosted gate between events and work.
#[derive(Parser)]
#[command(name = "sluicegate", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    storage: StorageFlags,
    #[command(flatten)]
    log: logging::LogFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server (the default)
    Serve(ServerFlags),
    /// Run a throw-away instance filled with sample activity
    Demo(ServerFlags),
    /// Drive runs as Temporal workflows (needs the cargo feature temporal)
    Worker(worker::WorkerFlags),
    /// Sign a body and post it to an endpoint
    Send(Box<send::SendFlags>),
    /// Hold arrivals and stop runs before their next step
    Pause(pause::PauseFlags),
    /// End a pause
    Resume(pause::PauseFlags),
    /// Write the whole database to a file, also while serving
    Backup(backup::BackupFile),
    /// Fill a new database from a backup
    Restore(backup::BackupFile),
    /// Move the data directory's SQLite database to the new PostgreSQL database at --database-url
    MoveToPostgres,
    /// Seal every secret under a new master key: SLUICEGATE_NEW_MASTER_KEY, or a generated one
    RotateKey,
    /// Write the configuration as YAML files
    Export(files::ExportFlags),
    /// Show what applying YAML files would change, with backtests
    Plan(files::PlanFlags),
    /// Bring the configuration in line with YAML files
    Apply(files::ApplyFlags),
    /// Take over the hooks of adnanh/webhook
    ImportHooks(files::ImportFlags),
    /// Manage users
    #[command(subcommand)]
    User(accounts::UserCommand),
    /// Manage API tokens
    #[command(subcommand)]
    Token(accounts::TokenCommand),
    /// Print a shell's completion script
    Completions(completions::CompletionFlags),
}

#[derive(Args)]
struct ServerFlags {
    /// Address to listen on [default: 127.0.0.1:8080]
    #[arg(long, env = "SLUICEGATE_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Where senders and browsers reach the server, with or without a path [default: the address listened on]
    #[arg(long, env = "SLUICEGATE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// Leave every run to `sluicegate worker` (needs the cargo feature temporal)
    #[arg(long, env = "SLUICEGATE_TEMPORAL", value_parser = clap::builder::BoolishValueParser::new())]
    temporal: bool,
}

impl ServerFlags {
    /// Flags after a subcommand win over those before it.
    fn or(self, earlier: Self) -> Self {
        Self {
            listen: self.listen.or(earlier.listen),
            public_url: self.public_url.or(earlier.public_url),
            temporal: self.temporal || earlier.temporal,
        }
    }
}

#[derive(Args)]
struct StorageFlags {
    /// Holds the master key and the SQLite database
    #[arg(long, global = true, env = "SLUICEGATE_DATA_DIR", default_value = "data", value_name = "DIR")]
    data_dir: PathBuf,
    /// Use PostgreSQL in place of SQLite
    #[arg(
        long,
        global = true,
        env = "SLUICEGATE_DATABASE_URL",
        hide_env_values = true,
        value_name = "postgres://…"
    )]
    database_url: Option<String>,
}

async fn operator(storage: &Storage) -> anyhow::Result<Caller> {
    Ok(Caller::operator(storage.open(Clock::system(), PublicUrl::default()).await?))
}

impl Cli {
    pub fn run(self) -> ExitCode {
        let log = self.log;
        let result = actix_web::rt::System::new().block_on(self.run_command());
        result.inspect_err(|error| log.report(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    async fn run_command(self) -> anyhow::Result<()> {
        // The demo fills itself through the API, and a line for each call would bury its greeting.
        self.log.start(if matches!(self.command, Some(Command::Demo(_))) {
            "warn"
        } else {
            "warn,sluicegate=info"
        });
        let unless_blank =
            |text: Option<String>| text.filter(|text| !text.trim().is_empty()).map(Secret::new);
        let storage = Storage {
            data_dir: self.storage.data_dir,
            database_url: unless_blank(self.storage.database_url),
            master_key: unless_blank(std::env::var("SLUICEGATE_MASTER_KEY").ok()),
        };
        match self.command {
            None => serve::serve(storage, self.server).await,
            Some(Command::Serve(flags)) => serve::serve(storage, flags.or(self.server)).await,
            Some(Command::Demo(flags)) => demo::demo(flags.or(self.server)).await,
            Some(Command::Worker(flags)) => flags.run(storage).await,
            Some(Command::Send(flags)) => flags.run().await,
            Some(Command::Pause(flags)) => flags.pause(&storage).await,
            Some(Command::Resume(flags)) => flags.resume(&storage).await,
            Some(Command::Backup(file)) => file.write(&storage),
            Some(Command::Restore(file)) => file.restore(&storage),
            Some(Command::MoveToPostgres) => backup::move_to_postgres(&storage),
            Some(Command::RotateKey) => rotate_key::rotate_key(
                &storage,
                unless_blank(std::env::var("SLUICEGATE_NEW_MASTER_KEY").ok()),
            ),
            Some(Command::Export(flags)) => flags.run(&storage).await,
            Some(Command::Plan(flags)) => flags.run(&storage).await,
            Some(Command::Apply(flags)) => flags.run(&storage).await,
            Some(Command::ImportHooks(flags)) => flags.run(&storage).await,
            Some(Command::User(command)) => command.run(&storage).await,
            Some(Command::Token(command)) => command.run(&storage).await,
            Some(Command::Completions(flags)) => flags.run(),
        }
    }
}
