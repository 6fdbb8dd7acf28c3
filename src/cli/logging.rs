//! The log, on standard error.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub struct LogFlags {
    /// How the log on standard error is written; json is one object a line
    #[arg(
        long,
        global = true,
        env = "SLUICEGATE_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
}

impl LogFlags {
    /// Starts logging. `default_filter` applies unless the environment gives a filter.
    pub(super) fn start(self, default_filter: &str) {
        let filter =
            EnvFilter::try_from_env("SLUICEGATE_LOG").unwrap_or_else(|_| EnvFilter::new(default_filter));
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            // Reporting that the log cannot be written, as on a full disk, would panic.
            .log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => {
                log.json().flatten_event(true).with_span_list(false).init();
                std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a thread panicked")));
            }
        }
    }

    /// Reports why the command failed.
    pub fn report(self, error: &anyhow::Error) {
        match self.log_format {
            LogFormat::Text => eprintln!("error: {error:#}"),
            LogFormat::Json => tracing::error!("{error:#}"),
        }
    }
}
