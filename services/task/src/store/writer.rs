//! Group commit: whatever was submitted while one transaction ran shares the next.

use std::sync::Arc;

use legwork_common::{Error, db::Db};
use tokio::sync::{mpsc, oneshot};

use super::{
    batch::{self, Committed, Refusal, Write},
    notice::Notifier,
};

/// Also keeps a batch's notification under PostgreSQL's 8,000 bytes.
const MAX_BATCH: usize = 192;

type Outcome = Result<Committed, Refusal>;

pub struct Writer(mpsc::UnboundedSender<(Arc<Write>, oneshot::Sender<Outcome>)>);

impl Writer {
    pub fn start(db: Db, notifier: Arc<Notifier>) -> Self {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while receiver.recv_many(&mut waiting, MAX_BATCH).await > 0 {
                let (writes, replies): (Vec<_>, Vec<oneshot::Sender<_>>) = waiting.drain(..).unzip();
                metrics::histogram!("legwork_commit_batch_size").record(writes.len() as f64);
                for (reply, outcome) in replies.into_iter().zip(commit(&db, &notifier, &writes).await) {
                    let _ = reply.send(outcome);
                }
            }
        });
        Self(sender)
    }

    /// Returns once the write is durable or refused. It is carried out even if the caller stops waiting.
    pub async fn write(&self, write: Arc<Write>) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send((write, reply));
        outcome.await.unwrap_or_else(|_| Err(Error::internal("the writer has stopped").into()))
    }
}

async fn commit(db: &Db, notifier: &Notifier, writes: &[Arc<Write>]) -> Vec<Outcome> {
    match batch::commit(db, notifier, writes).await {
        Ok(committed) => committed.into_iter().map(Ok).collect(),
        // The batch may have been committed, so repeating it here would be wrong. Its authors read back.
        Err(refusal @ Refusal::Failed(Error::Unavailable(_))) => vec![Err(refusal); writes.len()],
        Err(refusal) if writes.len() == 1 => vec![Err(refusal)],
        Err(_) => {
            let mut outcomes = Vec::new();
            for write in writes.chunks(1) {
                outcomes.push(batch::commit(db, notifier, write).await.map(|committed| committed[0]));
            }
            outcomes
        }
    }
}
