//! What a command does besides when it verifies the run's change.

use crate::domain::steps::verification::Verification;
use crate::runner::steps::prelude::*;

impl Execution<'_> {
    /// What the run's checks say about the git tree with this id.
    pub(in crate::runner) fn verification(&self, tree: &str) -> Verification {
        Verification::of(tree, &self.context.checks)
    }
}
