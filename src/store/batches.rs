//! Group commit: many tasks that each need the same few statements share one transaction.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::unavailable;
use crate::domain::problem::Result;

const MAX_BATCH: usize = 256;
const QUEUE_LENGTH: usize = 2048;

type Reply<O> = oneshot::Sender<Result<O>>;

/// Work that can be tried again alone if its batch fails.
pub trait BatchItem: Send + 'static {
    fn for_retry(&self) -> Self;
}

impl<T: Send + Sync + 'static> BatchItem for Arc<T> {
    fn for_retry(&self) -> Self {
        self.clone()
    }
}

/// A queue of items `I`, which one task takes a batch at a time and answers each with an `O`.
pub struct Batches<I, O>(mpsc::Sender<(I, Reply<O>)>);

impl<I: BatchItem, O: Send + 'static> Batches<I, O> {
    /// `work` is given all items that wait, and answers each in order. The task ends when this is dropped.
    pub fn start<F>(work: impl Fn(Vec<I>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<O>>> + Send,
    {
        let (queue, mut waiting) = mpsc::channel::<(I, Reply<O>)>(QUEUE_LENGTH);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while waiting.recv_many(&mut batch, MAX_BATCH).await > 0 {
                let (callers, items): (Vec<_>, Vec<_>) =
                    batch.drain(..).map(|(item, reply)| ((item.for_retry(), reply), item)).unzip();
                if let Ok(answers) = work(items).await {
                    callers.into_iter().zip(answers).for_each(|((_, reply), out)| drop(reply.send(Ok(out))));
                    continue;
                }
                // If even an empty batch fails, storage is gone. Otherwise only the item at fault should fail.
                let outage = work(Vec::new()).await.err();
                for (item, reply) in callers.into_iter().filter(|(_, reply)| !reply.is_closed()) {
                    let alone = match outage.clone() {
                        Some(problem) => Err(problem),
                        None => work(vec![item]).await.map(|mut answers| answers.remove(0)),
                    };
                    drop(reply.send(alone));
                }
            }
        });
        Self(queue)
    }

    /// Waits for room in the queue, and then for the answer.
    pub async fn ask(&self, item: impl Into<I>) -> Result<O> {
        let (reply, answer) = oneshot::channel();
        self.0.send((item.into(), reply)).await.map_err(unavailable)?;
        answer.await.map_err(unavailable)?
    }

    /// Like `ask`, but `None` at once if the queue is full.
    pub async fn try_ask(&self, item: I) -> Option<Result<O>> {
        let (reply, answer) = oneshot::channel();
        self.0.try_send((item, reply)).ok()?;
        answer.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use parking_lot::Mutex;

    use super::*;
    use crate::domain::problem::Code;

    #[tokio::test]
    async fn callers_share_a_batch_and_a_bad_one_fails_alone() {
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let seen = sizes.clone();
        let batches = Batches::start(move |items: Vec<Arc<u32>>| {
            seen.lock().push(items.len());
            let halve = |item: &Arc<u32>| 10_u32.checked_div(**item).ok_or(Code::Internal.because("Zero."));
            std::future::ready(items.iter().map(halve).collect())
        });
        let ask = async |items: [u32; 3]| {
            Vec::from_iter(join_all(items.map(|item| batches.ask(item))).await.into_iter().map(Result::ok))
        };
        assert_eq!(ask([1, 2, 5]).await, [Some(10), Some(5), Some(2)]);
        assert_eq!(ask([1, 0, 5]).await, [Some(10), None, Some(2)]);
        assert_eq!(*sizes.lock(), [3, 3, 0, 1, 1, 1]);
    }
}
