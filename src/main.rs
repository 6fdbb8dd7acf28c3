use clap::Parser;
use sluicegate::cli::Cli;
use sluicegate::clients::sandbox::launcher;

fn main() -> std::process::ExitCode {
    launcher::run_if_asked().unwrap_or_else(|| Cli::parse().run())
}
