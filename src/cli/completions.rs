//! `sluicegate completions`.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

#[derive(Args)]
pub(super) struct CompletionFlags {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl CompletionFlags {
    pub(super) fn run(self) -> anyhow::Result<()> {
        // The script is buffered, because the generator panics if standard output is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sluicegate", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
