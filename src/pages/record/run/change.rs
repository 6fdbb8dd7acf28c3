//! What a run has changed and not published: its files, their diffs and its patch.

use crate::domain::git::diff::{FileDiff, FileStatus};
use crate::domain::runs::WaitingFor;
use crate::manage::runs::{self, ChangeView, RunView};
use crate::pages::prelude::*;
use crate::web::download;

/// A change of more files than this starts with every file folded.
const MOST_UNFOLDED: usize = 10;

#[derive(Template)]
#[template(path = "record/run/change.html", blocks = ["notice", "card"])]
pub struct KeptChange<'a> {
    pub run: &'a RunView,
    pub change: Option<&'a ChangeView>,
}

/// One line of a diff, with its numbers in the old file and the new.
struct DiffLine<'a> {
    class: &'static str,
    old: String,
    new: String,
    text: &'a str,
}

/// A change is shown once it holds still, which is when the run has ended or waits for something other than a slot.
pub async fn read(req: &PageRequest, run: &RunView) -> Result<Option<ChangeView>> {
    let is_at_rest = !run.status.is_open() || run.waiting_for.is_some_and(|what| what != WaitingFor::Slot);
    match is_at_rest && run.connection_id.is_some() {
        true => runs::change_if_any(&req.caller, run.id.clone()).await,
        false => Ok(None),
    }
}

impl KeptChange<'_> {
    fn files_in_words(&self, count: impl std::borrow::Borrow<u32>) -> String {
        counted(*count.borrow(), "file")
    }

    fn unlisted(&self) -> u32 {
        self.change.map_or(0, |change| change.file_count.saturating_sub(change.files.len() as u32))
    }

    fn short_commit(&self) -> &str {
        self.change.and_then(|change| change.base_commit.get(..12)).unwrap_or_default()
    }

    fn is_unfolded(&self, file: &FileDiff) -> bool {
        file.status != FileStatus::Deleted
            && self.change.is_some_and(|change| change.files.len() <= MOST_UNFOLDED)
    }

    /// What there is to say of a file besides its lines.
    fn tags(&self, file: &FileDiff) -> Vec<&'static str> {
        let status = match file.status {
            FileStatus::Added => Some("New"),
            FileStatus::Deleted => Some("Deleted"),
            FileStatus::Modified => None,
        };
        let mode = match (file.old_mode.as_deref(), file.mode.as_deref()) {
            (_, Some("120000")) => Some("Symlink"),
            (old, Some("100755")) if old != Some("100755") => Some("Executable"),
            (Some("100755"), Some("100644")) => Some("Not executable"),
            _ => None,
        };
        [status, mode, file.binary.then_some("Binary")].into_iter().flatten().collect()
    }

    fn lines<'f>(&self, file: &'f FileDiff) -> Vec<DiffLine<'f>> {
        let (mut old, mut new) = (0_u64, 0_u64);
        let next = |number: &mut u64| std::mem::replace(number, number.saturating_add(1)).to_string();
        let line = |text: &'f str| {
            let (class, old, new) = match text.as_bytes().first() {
                Some(b'+') => ("diff-added", String::new(), next(&mut new)),
                Some(b'-') => ("diff-removed", next(&mut old), String::new()),
                Some(b' ') => ("diff-same", next(&mut old), next(&mut new)),
                Some(b'@') => {
                    let start =
                        |word: usize| text.split(' ').nth(word)?.get(1..)?.split(',').next()?.parse().ok();
                    (old, new) = (start(1).unwrap_or_default(), start(2).unwrap_or_default());
                    ("diff-hunk", String::new(), String::new())
                }
                _ => ("diff-remark", String::new(), String::new()),
            };
            DiffLine { class, old, new, text }
        };
        file.diff.lines().map(line).collect()
    }
}

pub async fn download(req: PageRequest) -> Reply {
    let patch = runs::patch(&req.caller, req.id()?).await?;
    Ok(download::patch(patch.file_name, patch.bytes))
}
