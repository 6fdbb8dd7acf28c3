//! The one thread that parses bodies for runs and held decisions, which arrive many at a time. The allocator keeps for each
//! thread the most that it ever used, so parsing on any free thread would cost a large body's memory many times over.

use std::sync::mpsc;

use tokio::sync::oneshot;

use super::{contain, unavailable};
use crate::domain::problem::Result;

/// The handle to the thread that parses stored bodies.
pub struct ParserThread(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl ParserThread {
    /// The thread ends when this is dropped.
    pub(super) fn spawn() -> std::io::Result<Self> {
        let (jobs, waiting) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let work = move || waiting.into_iter().for_each(|job| job());
        std::thread::Builder::new().name("parser".to_owned()).spawn(work).map(|_| Self(jobs))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        parse: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Box::new(move || drop(answer.send(contain(parse))))).map_err(unavailable)?;
        answered.await.map_err(unavailable)?
    }
}
