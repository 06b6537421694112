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
            let (mut waiting, mut failing) = (Vec::new(), false);
            while receiver.recv_many(&mut waiting, MAX_BATCH).await > 0 {
                let (writes, replies): (Vec<_>, Vec<oneshot::Sender<_>>) = waiting.drain(..).unzip();
                metrics::histogram!("legwork_commit_batch_size").record(writes.len() as f64);
                let outcomes = commit(&db, &notifier, &writes).await;
                failing = log_change(failing, &outcomes[0]);
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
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

/// One line when writes begin to fail and one when they work again. Returns whether they are failing.
fn log_change(was_failing: bool, outcome: &Outcome) -> bool {
    let cause = if let Err(Refusal::Failed(Error::Unavailable(cause))) = outcome { Some(cause) } else { None };
    match (was_failing, cause) {
        (false, Some(cause)) => tracing::error!("runs are waiting, since {cause}"),
        (true, None) => tracing::info!("the database takes writes again"),
        _ => {}
    }
    cause.is_some()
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
