//! This worker among the others: its lease, their notices, and the poll that finds whatever a notice missed.

use std::{collections::HashMap, sync::Arc, time::Duration};

use legwork_common::Result;
use tokio::time::{Instant, sleep, timeout};

use super::{control, held::Interrupt, hub::Head};
use crate::{
    app::App,
    store::{
        notice::{self, Notice, Progress},
        queue, runs,
    },
};

/// Longer than it takes to start performing a run that was just claimed.
const SETTLING: Duration = Duration::from_secs(2);

fn interval(app: &App) -> Duration {
    (app.lease / 3).min(Duration::from_secs(5))
}

pub async fn renew(app: &App) -> Result<()> {
    app.notifier.set_peers(queue::renew(&app.db, &app.worker_id, app.lease).await? > 0);
    Ok(())
}

/// Renews the lease apart from any run's work, and frees the runs of workers that did not renew theirs.
pub async fn keep(app: Arc<App>) {
    let (mut renewed, mut judge_from) = (Instant::now(), Instant::now());
    loop {
        let beat = async {
            renew(&app).await?;
            // Whatever kept this worker from the database may have kept the others too: give them time to return.
            if std::mem::replace(&mut renewed, Instant::now()).elapsed() > app.lease.mul_f64(0.6) {
                judge_from = renewed + app.lease;
            }
            if renewed >= judge_from && queue::free_orphans(&app.db).await? > 0 {
                app.slots.look_for_work();
                app.notifier.broadcast(&app.db, &Notice::Poll).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = beat.await {
            tracing::warn!(%error, "cannot renew the lease");
        }
        sleep(interval(&app)).await;
    }
}

pub async fn listen(app: Arc<App>) {
    loop {
        if let Err(error) = hear_notices(&app).await {
            tracing::debug!(%error, "not listening for notices");
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn hear_notices(app: &App) -> Result<()> {
    let mut listener = app.db.listen(notice::CHANNEL).await?;
    app.notifier.broadcast(&app.db, &Notice::Poll).await?;
    app.poll_now.notify_one();
    loop {
        let Some(notice) = app.notifier.read(&listener.next().await?) else { continue };
        app.notifier.set_peers(true);
        match notice {
            Notice::Appended { runs, queued } => {
                announce(app, runs);
                if queued {
                    app.slots.look_for_work();
                }
            }
            Notice::Cancel { run_id } => app.held.interrupt(&run_id, Interrupt::Cancel),
            Notice::KeysChanged => app.keys.invalidate_all(),
            Notice::Poll => app.poll_now.notify_one(),
        }
    }
}

fn announce(app: &App, runs: Vec<Progress>) {
    for Progress { run_id, sequence, ended } in runs {
        app.hub.publish(&run_id, || Head { sequence, ended, run: None });
    }
}

pub async fn poll(app: Arc<App>) {
    let mut unperformed = HashMap::new();
    loop {
        app.slots.look_for_work();
        if let Err(error) = look(&app, &mut unperformed).await {
            tracing::debug!(%error, "cannot poll");
        }
        let _ = timeout(interval(&app), app.poll_now.notified()).await;
    }
}

async fn look(app: &Arc<App>, unperformed: &mut HashMap<(String, i64), Instant>) -> Result<()> {
    reconcile(app, unperformed).await?;
    let elsewhere = app.hub.followed().into_iter().filter(|(owner, run_id)| !app.held.has(owner, run_id));
    announce(app, runs::progress(&app.db, elsewhere.collect()).await?);
    for run in queue::abandoned(&app.db).await? {
        control::cancel(app, &run.owner, &run.id).await?;
    }
    metrics::gauge!("legwork_queue_depth").set(queue::depth(&app.db).await? as f64);
    Ok(())
}

/// Makes what this process performs agree with what the database says that it holds.
async fn reconcile(app: &App, unperformed: &mut HashMap<(String, i64), Instant>) -> Result<()> {
    let mut performing = app.held.all();
    metrics::gauge!("legwork_runs_held").set(performing.len() as f64);
    let seen_before = std::mem::take(unperformed);
    for run in queue::held_by(&app.db, &app.worker_id).await? {
        match performing.remove(&run.id) {
            Some(handle) if handle.epoch != run.epoch => handle.interrupt(Interrupt::Lost),
            Some(handle) if run.cancel => handle.interrupt(Interrupt::Cancel),
            Some(_) => {}
            // A claim whose answer was lost leaves a run like this.
            None => match seen_before.get(&(run.id.clone(), run.epoch)) {
                Some(since) if since.elapsed() > SETTLING && !app.held.has(&run.owner, &run.id) => {
                    queue::free(&app.db, &run).await?;
                    app.slots.look_for_work();
                }
                since => drop(unperformed.insert((run.id, run.epoch), since.copied().unwrap_or_else(Instant::now))),
            },
        }
    }
    performing.values().for_each(|handle| handle.interrupt(Interrupt::Lost));
    Ok(())
}
