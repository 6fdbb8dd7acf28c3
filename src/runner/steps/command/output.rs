//! What later steps and people can read of a command that has ended.

use crate::domain::commands::CommandConfig;
use crate::domain::steps::command::Outputs;
use crate::domain::text::clip_start;
use crate::runner::steps::prelude::*;

const MAX_STDOUT_BYTES: usize = 256 * 1024;
const MAX_SUMMARY_CHARS: usize = 8_000;
/// How programs report `EFBIG` and shells report `SIGXFSZ`, in lower case.
const FILE_TOO_LONG: [&str; 2] = ["file too large", "file size limit exceeded"];

/// Agents print either one document, or one a line with the result last.
pub(super) fn json_in(stdout: &str) -> Value {
    let last_line = || stdout.lines().rev().find(|line| !line.trim().is_empty());
    serde_json::from_str(stdout).ok().or_else(|| serde_json::from_str(last_line()?).ok()).unwrap_or_default()
}

pub(super) fn outputs(exit_code: Option<i32>, stdout: &str, json: Value) -> Outputs {
    let text = stdout.trim_end();
    let said = ["result", "summary"].into_iter().find_map(|member| json[member].as_str());
    let summary =
        said.map_or_else(|| clip_start(text, MAX_SUMMARY_CHARS), |said| clip(said.trim(), MAX_SUMMARY_CHARS));
    Outputs {
        exit_code,
        stdout: text[text.ceil_char_boundary(text.len().saturating_sub(MAX_STDOUT_BYTES))..].to_owned(),
        truncated: text.len() > MAX_STDOUT_BYTES,
        json,
        summary,
        ..Outputs::default()
    }
}

impl Execution<'_> {
    /// Whether any step of the template reads this output of `step`.
    pub(super) fn is_output_read(&self, step: &Step, output: &str) -> bool {
        let wanted = [step.id.as_str(), output];
        self.context.steps.paths().iter().any(|path| path.root == "steps" && path.names().eq(wanted))
    }
}

/// The error of a command that chose to exit with `code`, with whatever the sandbox may have had to do with that.
///
/// The kernel tells only the writer that it refused a write, and many programs delete the file before they exit. Their
/// last words are then the only trace, so those add a hint here and decide nothing.
pub(super) fn exit_error(
    code: i32,
    was_refused_hosts: bool,
    registered: &CommandConfig,
    last_words: &str,
) -> String {
    let mut error = format!("the command exited with code {code}");
    if was_refused_hosts {
        error.push_str(", and was refused hosts, which the run's page lists");
    }
    let last_words = last_words.to_ascii_lowercase();
    if registered.unsandboxed || !FILE_TOO_LONG.into_iter().any(|words| last_words.contains(words)) {
        return error;
    }
    format!(
        "{error}. Its log ends with a file that was too large. Its disk limit of {} MB binds each file; if that is \
         why, an admin can raise its limits.diskMb",
        registered.limits.disk_mb
    )
}
