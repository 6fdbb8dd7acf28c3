//! A run's change: what is stored of it, and what may be published. An agent reads strangers' text, so nothing it writes
//! may run without review.

use serde::{Deserialize, Serialize};

use crate::domain::failure::FailureCause;
use crate::domain::text::clip;

pub const MAX_FILES: usize = 1000;
pub const MAX_MEGABYTES: u64 = 50;
/// More is stored than may be published, since a later command may take some of it away again.
pub const MAX_STORED_FILES: usize = 20_000;
pub const MAX_STORED_MEGABYTES: u64 = 64;

const WORKFLOWS: [&str; 4] =
    [".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows"];
/// Where GitLab projects usually keep what their pipeline includes.
const PIPELINES: [&str; 2] = [".gitlab/ci", ".gitlab-ci"];
const HOOKS: [&str; 2] = [".githooks", ".husky"];
const ABSENT: &str = "000000";
const SYMLINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// What is known of a stored change without reading it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChangeSummary {
    pub files: u32,
    /// The size of those files.
    pub bytes: u64,
    /// How many more files were changed than could be stored.
    pub left_out: u32,
    /// The `.git` of a repository that was made among the files. Only its files are in the change.
    pub nested_repository: Option<String>,
    /// Whether a command has left a stash, or commits on another branch, since the files last changed.
    pub has_work_set_aside: bool,
    /// Why the last command's files could not be read. What is stored is then the change from before it.
    pub fault: Option<String>,
    /// Whether a secret was masked in its patch.
    pub is_masked: bool,
    pub has_patch: bool,
}

/// A file that is about to be stored.
pub struct Candidate {
    pub path: Vec<u8>,
    pub bytes: u64,
    /// Whether the checked-out commit has this path.
    pub is_tracked: bool,
}

/// As many as can be stored. Too many are nearly always a build's, so edits come first, and then what is near the root.
pub fn storable(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let depth = |file: &Candidate| file.path.iter().filter(|byte| **byte == b'/').count();
    candidates.sort_by_cached_key(|file| (!file.is_tracked, depth(file), file.bytes));
    let mut room = MAX_STORED_MEGABYTES << 20;
    let fits = |file: &Candidate| room.checked_sub(file.bytes).inspect(|left| room = *left).is_some();
    candidates.into_iter().filter(fits).take(MAX_STORED_FILES).collect()
}

/// What a path holds on one side of a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Git's mode, in octal.
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub fn exists(&self) -> bool {
        self.mode != ABSENT
    }

    /// The id of its contents, if it is a file or a link.
    pub fn blob(&self) -> Option<&str> {
        (self.exists() && self.mode != SUBMODULE).then_some(self.id.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// The path as git has it, which need not be UTF-8.
    pub name: Vec<u8>,
    pub before: Entry,
    pub after: Entry,
}

impl FileChange {
    /// Reads the output of `git diff --raw -z --no-renames`.
    pub fn list(raw: &[u8]) -> Vec<Self> {
        let (mut fields, mut changes) = (raw.split(|byte| *byte == 0), Vec::new());
        while let Some((status, name)) = fields.next().zip(fields.next()) {
            let status = String::from_utf8_lossy(status);
            let mut words = status.trim_start_matches(':').split(' ');
            let [old_mode, mode, old_id, id] = [(); 4].map(|()| words.next().unwrap_or_default().to_owned());
            let (before, after) = (Entry { mode: old_mode, id: old_id }, Entry { mode, id });
            changes.push(Self { name: name.to_vec(), before, after });
        }
        changes
    }

    pub fn path(&self) -> String {
        String::from_utf8_lossy(&self.name).into_owned()
    }

    /// Names the kind of file, if it is a kind that may not be published.
    fn forbidden_as(&self) -> Option<&'static str> {
        // Some machines' file systems ignore case.
        let path = self.path().to_lowercase();
        let is_in = |folder: &&str| std::path::Path::new(&path).starts_with(folder);
        let has_mode = |mode: &str| self.before.mode == mode || self.after.mode == mode;
        let yaml_stem = path.strip_suffix(".yml").or_else(|| path.strip_suffix(".yaml"));
        let is_for_gitlab = yaml_stem.is_some_and(|stem| stem.ends_with(".gitlab-ci") || is_in(&".gitlab"));
        match () {
            () if WORKFLOWS.iter().any(is_in) => Some("workflow file"),
            () if is_for_gitlab || PIPELINES.iter().any(is_in) => Some("pipeline file"),
            () if HOOKS.iter().any(is_in) => Some("git hook"),
            () if has_mode(SYMLINK) => Some("symlink"),
            () if has_mode(SUBMODULE) || path == ".gitmodules" => Some("submodule"),
            () => None,
        }
    }
}

/// Why this change may not be published, if it may not.
pub fn refusal(changes: &[FileChange], summary: &ChangeSummary) -> Option<(FailureCause, String)> {
    let forbidden =
        changes.iter().find_map(|change| Some((change.forbidden_as()?, clip(&change.path(), 200))));
    Some(if let Some(path) = &summary.nested_repository {
        let why = format!("{} was made in the checkout, and git would run hooks from it", clip(path, 200));
        (FailureCause::RefusedFile, why)
    } else if let Some((what, path)) = forbidden {
        (FailureCause::RefusedFile, format!("the {what} {path} was changed"))
    } else if changes.len() + summary.left_out as usize > MAX_FILES {
        (FailureCause::ChangeTooLarge, format!("more than {MAX_FILES} files were changed"))
    } else if summary.bytes > MAX_MEGABYTES << 20 || summary.left_out > 0 {
        (FailureCause::ChangeTooLarge, format!("the changed files are over {MAX_MEGABYTES} MB"))
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(modes: &str, path: &str) -> Option<String> {
        let raw = format!(":100644 100644 a b M\0README.md\0:{modes} a b M\0{path}\0");
        refusal(&FileChange::list(raw.as_bytes()), &ChangeSummary::default()).map(|(_, why)| why)
    }

    #[test]
    fn what_could_run_unreviewed_is_named() {
        for (modes, path, what) in [
            ("100644 000000", ".github/workflows/ci.yml", "workflow file"),
            ("000000 100644", ".GitHub/Workflows/new.yml", "workflow file"),
            ("100644 100644", ".gitlab-ci.yml", "pipeline file"),
            ("000000 100644", "shop/deploy.gitlab-ci.yaml", "pipeline file"),
            ("000000 100644", ".gitlab/agents/live/config.yaml", "pipeline file"),
            ("000000 100755", ".gitlab/ci/deploy.sh", "pipeline file"),
            ("000000 100755", ".husky/pre-commit", "git hook"),
            ("100644 120000", "docs/key", "symlink"),
            ("000000 160000", "vendor/lib", "submodule"),
            ("100644 100644", ".gitmodules", "submodule"),
        ] {
            assert_eq!(judged(modes, path), Some(format!("the {what} {path} was changed")));
        }
        assert_eq!(judged("100644 100755", ".github/workflows.md"), None);
        assert_eq!(judged("100644 100644", ".gitlab/issue_templates/bug.md"), None);
    }

    #[test]
    fn size_is_limited() {
        let summary = ChangeSummary { bytes: (MAX_MEGABYTES << 20) + 1, ..ChangeSummary::default() };
        assert!(refusal(&[], &summary).is_some_and(|(_, why)| why.contains("50 MB")));
    }

    #[test]
    fn edits_are_stored_before_what_a_build_left() {
        let file = |path: &str, is_tracked| Candidate { path: path.into(), bytes: 10, is_tracked };
        let built = (0..MAX_STORED_FILES).map(|number| file(&format!("out/debug/{number}.o"), false));
        let written = [file("src/deep/down/app.c", true), file("src/new.c", false)];

        let stored = storable(built.chain(written).collect());

        assert_eq!(stored.len(), MAX_STORED_FILES);
        assert_eq!([&stored[0].path[..], &stored[1].path], [&b"src/deep/down/app.c"[..], b"src/new.c"]);
    }
}
