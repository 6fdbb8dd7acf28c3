//! What a run may publish. An agent reads strangers' text, so nothing it writes may run without review.

use crate::domain::text::clip;

pub const MAX_FILES: usize = 1000;
pub const MAX_MEGABYTES: u64 = 50;

const WORKFLOWS: [&str; 4] =
    [".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows"];
const HOOKS: [&str; 2] = [".githooks", ".husky"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    /// Git's modes before and after, in octal.
    modes: [String; 2],
}

impl FileChange {
    /// Reads the output of `git diff --raw -z --no-renames`.
    pub fn list(raw: &str) -> Vec<Self> {
        let (mut fields, mut changes) = (raw.split('\0'), Vec::new());
        while let Some((status, path)) = fields.next().zip(fields.next()) {
            let mut modes = status.trim_start_matches(':').split(' ');
            let modes = [(); 2].map(|()| modes.next().unwrap_or_default().to_owned());
            changes.push(Self { path: path.to_owned(), modes });
        }
        changes
    }

    /// Names the kind of file, if it is a kind that may not be published.
    fn forbidden_as(&self) -> Option<&'static str> {
        // Some machines' file systems ignore case.
        let path = self.path.to_lowercase();
        let is_in = |folder: &&str| std::path::Path::new(&path).starts_with(folder);
        let has_mode = |mode: &str| self.modes.iter().any(|candidate| candidate == mode);
        match () {
            () if WORKFLOWS.iter().any(is_in) => Some("workflow file"),
            () if HOOKS.iter().any(is_in) => Some("git hook"),
            () if has_mode("120000") => Some("symlink"),
            () if has_mode("160000") || path == ".gitmodules" => Some("submodule"),
            () => None,
        }
    }
}

/// Why these changes may not be published, if they may not. `bytes` is the size of the files as they now are.
pub fn refusal(changes: &[FileChange], bytes: u64) -> Option<String> {
    let forbidden = changes.iter().find_map(|change| Some((change.forbidden_as()?, clip(&change.path, 200))));
    match forbidden {
        Some((what, path)) => Some(format!("the {what} {path} was changed")),
        None if changes.len() > MAX_FILES => Some(format!("more than {MAX_FILES} files were changed")),
        None => {
            (bytes > MAX_MEGABYTES << 20).then(|| format!("the changed files are over {MAX_MEGABYTES} MB"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(modes: &str, path: &str) -> Option<String> {
        refusal(&FileChange::list(&format!(":100644 100644 a b M\0README.md\0:{modes} a b M\0{path}\0")), 0)
    }

    #[test]
    fn what_could_run_unreviewed_is_named() {
        for (modes, path, what) in [
            ("100644 000000", ".github/workflows/ci.yml", "workflow file"),
            ("000000 100644", ".GitHub/Workflows/new.yml", "workflow file"),
            ("000000 100755", ".husky/pre-commit", "git hook"),
            ("100644 120000", "docs/key", "symlink"),
            ("000000 160000", "vendor/lib", "submodule"),
            ("100644 100644", ".gitmodules", "submodule"),
        ] {
            assert_eq!(judged(modes, path), Some(format!("the {what} {path} was changed")));
        }
        assert_eq!(judged("100644 100755", ".github/workflows.md"), None);
    }

    #[test]
    fn size_is_limited() {
        assert!(refusal(&[], (MAX_MEGABYTES << 20) + 1).is_some_and(|why| why.contains("50 MB")));
    }
}
