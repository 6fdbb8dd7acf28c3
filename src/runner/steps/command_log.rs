//! A command's output as text that is safe to store and show.

use super::kept_log::KeptLog;
use crate::domain::redactor::Redactor;
use crate::domain::text::readable;

/// A line that grows past this is passed on in parts.
const MAX_LINE_BYTES: usize = 16 * 1024;
/// How much of the end of standard output is kept to be read as the step's result.
const TAIL_BYTES: usize = 1024 * 1024;
/// How much of the end of both streams is kept, for whoever must mend what a check found.
const ENDING_BYTES: usize = 32 * 1024;
/// How much of that is searched for the reason why a command failed.
const LAST_WORDS_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OutputStream {
    Out,
    Err,
}

/// Collects a running command's output, with secrets masked, up to its limit.
pub(super) struct CommandLog {
    redactor: Redactor,
    /// Each stream's unfinished line. A secret or a character can be split between reads, but not between lines.
    partial: [Vec<u8>; 2],
    pub kept: KeptLog,
    /// The last number that the run's log had before this attempt, once that is known.
    pub numbered_after: Option<i32>,
    stdout: Vec<u8>,
    /// How much standard output there was in all.
    stdout_bytes: usize,
    ending: Vec<u8>,
}

impl CommandLog {
    pub fn new(redactor: Redactor, limit: usize) -> Self {
        Self {
            redactor,
            partial: Default::default(),
            kept: KeptLog::new(limit),
            numbered_after: None,
            stdout: Vec::new(),
            stdout_bytes: 0,
            ending: Vec::new(),
        }
    }

    pub fn push(&mut self, stream: OutputStream, bytes: &[u8]) {
        let partial = &mut self.partial[stream as usize];
        partial.extend_from_slice(bytes);
        let whole = match partial.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(end) => self.redactor.bytes(partial.drain(..=end).as_slice()),
            None if partial.len() > MAX_LINE_BYTES + self.redactor.longest() => {
                *partial = self.redactor.bytes(partial);
                let cut = partial.len().saturating_sub(self.redactor.longest() + 1);
                let starts_a_character = |at: &usize| partial[*at] & 0xc0 != 0x80;
                let cut = (cut.saturating_sub(3)..=cut).rev().find(starts_a_character).unwrap_or(cut);
                partial.drain(..cut).collect()
            }
            None => return,
        };
        self.keep(stream, &whole);
    }

    /// Ends both streams, and gives the end of standard output.
    pub fn finish(&mut self) -> String {
        for stream in [OutputStream::Out, OutputStream::Err] {
            let rest = self.redactor.bytes(&std::mem::take(&mut self.partial[stream as usize]));
            self.keep(stream, &rest);
        }
        readable(&self.stdout[self.stdout.len().saturating_sub(TAIL_BYTES)..])
    }

    /// Standard output as it was printed, but for secrets. If it is too long, a first line says how much is left out.
    pub fn printed(&self) -> String {
        let tail = String::from_utf8_lossy(&self.stdout[self.stdout.len().saturating_sub(TAIL_BYTES)..]);
        match self.stdout_bytes.saturating_sub(TAIL_BYTES) {
            0 => tail.into_owned(),
            left_out => format!("[The first {left_out} bytes of the output are left out.]\n{tail}"),
        }
    }

    pub fn last_words(&self) -> String {
        readable(&self.ending[self.ending.len().saturating_sub(LAST_WORDS_BYTES)..])
    }

    /// The end of both streams, in the order in which it was printed.
    pub fn ending(&self) -> String {
        readable(&self.ending)
    }

    fn keep(&mut self, stream: OutputStream, bytes: &[u8]) {
        self.ending.extend_from_slice(bytes);
        self.ending.drain(..self.ending.len().saturating_sub(ENDING_BYTES));
        if stream == OutputStream::Out {
            self.stdout.extend_from_slice(bytes);
            self.stdout_bytes += bytes.len();
            if self.stdout.len() > 2 * TAIL_BYTES {
                self.stdout.drain(..self.stdout.len() - TAIL_BYTES);
            }
        }
        self.kept.push(&readable(bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::secret::Secret;

    fn logged(bytes: &[u8], at_a_time: usize, limit: usize) -> String {
        let mut log = CommandLog::new(Redactor::new([&Secret::new("hunter2-secret")]), limit);
        bytes.chunks(at_a_time).for_each(|chunk| log.push(OutputStream::Out, chunk));
        log.finish();
        log.kept.update().unwrap().pieces.into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn however_output_is_split_secrets_go_and_characters_stay_whole() {
        let line = "é€ hunter2-secret ".repeat(3000);
        for at_a_time in [7, 1000, 16_384] {
            assert_eq!(logged(line.as_bytes(), at_a_time, usize::MAX), "é€ [secret] ".repeat(3000));
        }
    }

    #[test]
    fn colours_go_and_binary_is_marked() {
        assert_eq!(logged(b"\x1b[31mred\x1b[0m\r\n\0\xff", 100, 100), "red\n\u{fffd}\u{fffd}");
    }
}
