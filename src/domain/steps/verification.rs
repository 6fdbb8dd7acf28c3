//! Whether a change was verified, which follows from the run's own records and never from what an agent says.

use serde::{Deserialize, Serialize};

/// The result of one run of a command that `verifies`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The id of the step that ran it.
    pub step: String,
    /// The command's registered name.
    pub command: String,
    /// The id of the git tree that it ran on.
    pub tree: String,
    pub passed: bool,
}

/// What a run's checks say about one git tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verification {
    /// The run has made no check.
    NotChecked,
    /// The files were changed after `command` last ran.
    Outdated { command: String },
    /// `command` failed, and has not passed on the files as they were changed after that.
    FailedEarlier { command: String },
    /// Every check passed on this very tree. `rounds` is 1 if they did so the first time.
    Passed { commands: Vec<String>, rounds: u32 },
    /// `command` failed on this very tree, and has run `rounds` times in all.
    Failed { command: String, rounds: u32 },
}

impl Verification {
    /// `checks` are all that the run has made, oldest first. The latest of each step counts.
    pub fn of(tree: &str, checks: &[Check]) -> Self {
        let rounds = |of: &Check| checks.iter().filter(|check| check.step == of.step).count() as u32;
        let is_latest = |&(index, check): &(usize, &Check)| {
            checks[index + 1..].iter().all(|later| later.step != check.step)
        };
        let latest = Vec::from_iter(checks.iter().enumerate().filter(is_latest).map(|(_, check)| check));
        if let Some(failed) = latest.iter().find(|check| check.tree == tree && !check.passed) {
            return Self::Failed { command: failed.command.clone(), rounds: rounds(failed) };
        }
        // Another step may have run the same command after a mend.
        let passes_here =
            |command: &str| latest.iter().any(|check| check.command == command && check.tree == tree);
        if let Some(failed) = latest.iter().find(|check| !check.passed && !passes_here(&check.command)) {
            return Self::FailedEarlier { command: failed.command.clone() };
        }
        if let Some(outdated) = latest.iter().find(|check| check.tree != tree) {
            return Self::Outdated { command: outdated.command.clone() };
        }
        match latest.iter().map(|check| rounds(check)).max() {
            Some(rounds) => {
                Self::Passed { commands: latest.iter().map(|check| check.command.clone()).collect(), rounds }
            }
            None => Self::NotChecked,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(checks: &[(&str, &str, bool)]) -> Verification {
        let check = |&(step, tree, passed): &(&str, &str, bool)| Check {
            step: step.into(),
            command: step.into(),
            tree: tree.into(),
            passed,
        };
        Verification::of("pushed", &Vec::from_iter(checks.iter().map(check)))
    }

    #[test]
    fn a_tree_is_verified_only_if_every_check_last_passed_on_that_very_tree() {
        assert_eq!(of(&[]), Verification::NotChecked);
        assert_eq!(
            of(&[("test", "first", false), ("lint", "pushed", true), ("test", "pushed", true)]),
            Verification::Passed { commands: vec!["lint".into(), "test".into()], rounds: 2 }
        );
        assert_eq!(
            of(&[("test", "pushed", true), ("test", "pushed", false), ("lint", "pushed", true)]),
            Verification::Failed { command: "test".into(), rounds: 2 }
        );
        assert_eq!(
            of(&[("test", "first", true), ("lint", "pushed", true)]),
            Verification::Outdated { command: "test".into() }
        );
        assert_eq!(
            of(&[("test", "first", false), ("lint", "pushed", true)]),
            Verification::FailedEarlier { command: "test".into() }
        );
    }
}
