//! Refuses a change that would publish a secret.

use super::{Publication, refused_for};
use crate::domain::leaks::Leak;
use crate::domain::text::join_list;
use crate::runner::steps::prelude::*;
use crate::runner::steps::secrets::off_thread;

/// How many places a refusal names.
const MAX_NAMED: usize = 5;

impl Execution<'_> {
    pub(super) async fn check_for_secrets(
        &mut self,
        tree: &str,
        publication: &Publication,
    ) -> StepResult<()> {
        let (finder, work_tree) = (self.secret_finder().await?, self.work_tree());
        let files = self.unless_stopped(work_tree.contents(tree)).await??;
        // The title is the commit message's first line.
        let (message, body) = (publication.message.clone(), publication.body.clone());
        let search = off_thread(move || {
            let texts = [
                finder.in_text("the title and commit message", &message),
                finder.in_text("the description", &body),
            ];
            [finder.in_change(&files), texts.concat()].concat()
        });
        let mut named: Vec<Leak> = Vec::new();
        for leak in self.unless_stopped(search).await?? {
            if named.len() == MAX_NAMED || named.iter().any(|earlier| earlier.place == leak.place) {
                continue;
            }
            let is_known = match &leak.unless_known {
                Some(value) => self.unless_stopped(work_tree.base_holds(value.expose().as_bytes())).await??,
                None => false,
            };
            named.extend((!is_known).then_some(leak));
        }
        if named.is_empty() {
            return Ok(());
        }
        let places = join_list(named.iter().map(Leak::to_string).collect(), "and");
        Err(refused_for(FailureCause::SecretInChange, places))
    }
}
