//! A patch, cut to what a person would read on a page.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::changes::FileChange;
use crate::domain::text::clip;

const MAX_FILES: usize = 300;
const MAX_LINES_OF_FILE: usize = 500;
const MAX_LINES: usize = 3000;
const MAX_LINE_CHARS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

/// What a change does to one file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    pub path: String,
    pub status: FileStatus,
    /// Git's mode before the change, in octal.
    pub old_mode: Option<String>,
    pub mode: Option<String>,
    pub binary: bool,
    pub additions: u32,
    pub deletions: u32,
    /// The hunks of its unified diff.
    pub diff: String,
    /// Whether `diff` leaves out something that the patch has.
    pub truncated: bool,
}

impl FileDiff {
    /// The first of `changes`, each with its part of `patch`, which has them in the same order.
    pub fn list(changes: &[FileChange], patch: &[u8]) -> Vec<Self> {
        let mut files = Vec::from_iter(changes.iter().take(MAX_FILES).map(Self::without_lines));
        let (mut begun, mut header, mut is_in_hunks) = (0_usize, &b""[..], false);
        let (mut lines, mut lines_of_file) = (0, 0);
        for line in patch.split(|byte| *byte == b'\n') {
            if line.starts_with(b"diff --git ") {
                // A file that becomes a link has two parts with one header.
                if line != header {
                    (begun, header, lines_of_file) = (begun + 1, line, 0);
                }
                is_in_hunks = false;
            }
            let Some(file) = begun.checked_sub(1).and_then(|index| files.get_mut(index)) else { break };
            file.binary |= line == b"GIT binary patch";
            is_in_hunks |= line.starts_with(b"@@ ");
            if !is_in_hunks || line.is_empty() {
                continue;
            }
            file.additions += u32::from(line.starts_with(b"+"));
            file.deletions += u32::from(line.starts_with(b"-"));
            if lines < MAX_LINES && lines_of_file < MAX_LINES_OF_FILE {
                file.push(line);
                (lines, lines_of_file) = (lines + 1, lines_of_file + 1);
            } else {
                file.truncated = true;
            }
        }
        files
    }

    fn without_lines(change: &FileChange) -> Self {
        let [old_mode, mode] =
            [&change.before, &change.after].map(|entry| entry.exists().then(|| entry.mode.clone()));
        let status = match (&old_mode, &mode) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let (path, diff) = (change.path(), String::new());
        Self {
            path,
            status,
            old_mode,
            mode,
            binary: false,
            additions: 0,
            deletions: 0,
            diff,
            truncated: false,
        }
    }

    fn push(&mut self, line: &[u8]) {
        let start = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_CHARS * 4 + 4)]);
        let start = start.trim_end_matches('\r');
        self.truncated |= start.chars().count() > MAX_LINE_CHARS;
        self.diff.push_str(&clip(start, MAX_LINE_CHARS));
        self.diff.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_gets_its_own_lines_up_to_a_limit() {
        let raw = b":100644 120000 a b T\0link\0:000000 100644 a b A\0logo\0:000000 100644 a b A\0long\0";
        let link = "diff --git a/link b/link\n--- a/link\n+++ /dev/null\n@@ -1 +0,0 @@\n--- old\n\
                    diff --git a/link b/link\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+target\n";
        let logo = "diff --git a/logo b/logo\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\n";
        let long =
            format!("diff --git a/long b/long\n@@ -0,0 +1,600 @@\n{}", "+diff --git a b\n".repeat(600));

        let files = FileDiff::list(&FileChange::list(raw), [link, logo, &long].concat().as_bytes());

        assert_eq!(files[0].diff, "@@ -1 +0,0 @@\n--- old\n@@ -0,0 +1 @@\n+target\n");
        assert_eq!((files[0].additions, files[0].deletions, files[0].truncated), (1, 1, false));
        assert_eq!((files[1].binary, files[1].diff.as_str(), files[1].status), (true, "", FileStatus::Added));
        assert_eq!((files[2].additions, files[2].diff.lines().count(), files[2].truncated), (600, 500, true));
    }
}
