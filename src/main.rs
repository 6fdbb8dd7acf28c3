use clap::Parser;
use sluicegate::cli::Cli;

fn main() -> std::process::ExitCode {
    Cli::parse().run()
}
