//! Working off the outbox: each job is tried until it is done, under the same id.

mod message;

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use legwork_common::{Error, Owner, Result, id};
use legwork_outbound::channel::{self, Format, SendError, Target};
use legwork_proto::{
    memory::{PurgeOwnerRequest, RetractFindingsRequest},
    task::{channel::Format as ChannelFormat, delivery::State},
};
pub use message::{job_for, job_for_skip};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::timeout,
};

use crate::{
    app::App,
    store::{
        channels, erase,
        outbox::{self, Job},
    },
};

const AT_ONCE: usize = 64;
/// An attempt that takes longer gives up its place and holds back its own channel, so that it delays no other.
const STALLED: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(5);
/// One attempt's limit, and a little more for how long a claimed job stays hidden from other replicas.
const ATTEMPT: Duration = Duration::from_secs(25);
const HIDDEN: Duration = Duration::from_secs(30);
/// With delays that double from a second to an hour, about a day.
const MAX_DELIVERY_ATTEMPTS: i64 = 36;

/// Returns once the process is stopping and nothing that was due is left.
pub async fn run(app: Arc<App>) {
    // A solo process has settings of its own, so it leaves a server's deliveries to that server.
    let from_id = if app.is_solo() { id::ordered("msg_") } else { String::new() };
    let mut attempts = JoinSet::new();
    let mut open: Vec<(AbortHandle, Instant, (Owner, String))> = Vec::new();
    loop {
        open.retain(|(attempt, ..)| !attempt.is_finished());
        let (stalled, busy): (Vec<_>, Vec<_>) = open.iter().partition(|(_, since, _)| since.elapsed() >= STALLED);
        let stalled: HashSet<_> = stalled.into_iter().map(|(.., channel)| channel).collect();
        let mut pause = POLL;
        match outbox::claim(&app.db, &from_id, &stalled, HIDDEN, AT_ONCE - busy.len()).await {
            Ok(jobs) => {
                for (owner, job) in jobs {
                    let channel = (owner.clone(), job.channel_id.clone());
                    open.push((attempts.spawn(attempt(app.clone(), owner, job)), Instant::now(), channel));
                }
                let longest = if open.is_empty() { POLL } else { STALLED };
                pause = outbox::next_due(&app.db).await.ok().flatten().unwrap_or(POLL).min(longest);
            }
            Err(error) => tracing::debug!(%error, "cannot read the outbox"),
        }
        if app.stopping.is_cancelled() {
            attempts.join_all().await;
            return;
        }
        tokio::select! {
            Some(_) = attempts.join_next() => while attempts.try_join_next().is_some() {},
            _ = timeout(pause, app.outbox_changed.notified()) => {}
            () = app.stopping.cancelled() => {}
        }
    }
}

async fn attempt(app: Arc<App>, owner: Owner, job: Job) {
    let is_delivery = !job.channel_id.is_empty();
    let outcome = timeout(ATTEMPT, carry_out(&app, &owner, &job)).await.unwrap_or_else(|_| Err(passing("timed out")));
    let recorded = match outcome {
        Ok(()) => outbox::finish(&app.db, &job, State::Delivered, "").await,
        Err(error) if is_delivery && (error.permanent || job.attempts >= MAX_DELIVERY_ATTEMPTS) => {
            outbox::finish(&app.db, &job, State::Failed, &error.message).await
        }
        Err(error) => {
            let longest = Duration::from_secs(if is_delivery { 3_600 } else { 15 });
            let backoff =
                Duration::from_secs(1 << (job.attempts - 1).clamp(0, 12)).mul_f64(rand::random_range(0.8..1.0));
            outbox::postpone(
                &app.db,
                &job,
                backoff.max(error.retry_after.unwrap_or_default()).min(longest),
                &error.message,
            )
            .await
        }
    };
    if let Err(error) = recorded {
        tracing::warn!(job = job.id, %error, "cannot record an attempt; it will be repeated");
    }
}

async fn carry_out(app: &App, owner: &Owner, job: &Job) -> Result<(), SendError> {
    let mut memory = app.memory_of(owner).map_err(passing)?.memory();
    match job.kind.as_str() {
        outbox::RETRACT => memory
            .retract_findings(RetractFindingsRequest { run_id: job.run_id.clone() })
            .await
            .map(drop)
            .map_err(passing),
        outbox::PURGE => {
            if !erase::owner_data(&app.db, owner).await.map_err(passing)? {
                return Err(passing("the owner's runs are still stopping"));
            }
            memory.purge_owner(PurgeOwnerRequest {}).await.map_err(passing)?;
            erase::owner(&app.db, owner).await.map_err(passing)
        }
        _ => deliver(app, owner, job).await,
    }
}

async fn deliver(app: &App, owner: &Owner, job: &Job) -> Result<(), SendError> {
    let Some(channel) = channels::find(&app.db, owner, &job.channel_id).await.map_err(passing)? else {
        let message = format!(
            "there is no channel {:?}; create it with CreateChannel or `legwork channels create`",
            job.channel_id
        );
        return Err(SendError { message, permanent: true, retry_after: None });
    };
    let format = match channel.format() {
        ChannelFormat::Slack => Format::Slack,
        ChannelFormat::Discord => Format::Discord,
        ChannelFormat::Webhook | ChannelFormat::Unspecified => Format::Webhook,
    };
    let message = serde_json::from_str(&job.payload).map_err(|error| passing(Error::internal(error)))?;
    channel::send(&app.outbound, Target { url: &channel.url, format, secret: &channel.secret }, &job.id, &message).await
}

fn passing(cause: impl std::fmt::Display) -> SendError {
    SendError { message: cause.to_string(), permanent: false, retry_after: None }
}
