//! Following a run from any replica: to its end, or event by event.

use std::sync::Arc;

use futures::Stream;
use legwork_common::{Error, Owner, Result};
use legwork_proto::task::{Run, RunEvent, WatchRunRequest};
use tonic::Status;

use super::{Api, gate::Caller};
use crate::{
    app::App,
    store::runs,
    worker::hub::{Head, Subscription},
};

pub async fn until_ended(app: &App, owner: &Owner, id: &str) -> Result<Run> {
    // A run that is held here is the owner's and has not ended, which spares the database a read.
    let ended_already = || async {
        if app.held.has(owner, id) {
            return Ok(None);
        }
        Box::pin(runs::get(&app.db, owner, id)).await.map(|run| run.state().is_final().then_some(run))
    };
    if let Some(run) = ended_already().await? {
        return Ok(run);
    }
    let mut subscription = app.hub.subscribe(owner, id);
    if let Some(run) = ended_already().await? {
        return Ok(run);
    }
    match wait(app, &mut subscription, |head| head.ended).await?.run {
        Some(run) => Ok(Arc::unwrap_or_clone(run)),
        None => Box::pin(runs::get(&app.db, owner, id)).await,
    }
}

pub async fn events(
    api: Api,
    caller: Caller,
    request: WatchRunRequest,
) -> Result<impl Stream<Item = Result<RunEvent, Status>>> {
    let WatchRunRequest { id, after_sequence: mut after } = request;
    let app = api.app;
    let permit = api.keeper.open_stream(&caller)?;
    runs::fence(&app.db, &caller.owner, &id).await?.ok_or_else(|| Error::not_found("run", &id))?;
    let mut subscription = app.hub.subscribe(&caller.owner, &id);
    let run = runs::get(&app.db, &caller.owner, &id).await?;
    let mut head = Head { sequence: run.last_sequence, ended: run.state().is_final(), run: None };
    Ok(async_stream::try_stream! {
        let _permit = permit;
        while after < head.sequence || !head.ended {
            if after >= head.sequence {
                head = wait(&app, &mut subscription, |head| head.sequence > after || head.ended).await?;
                continue;
            }
            api.keeper.recheck(&caller).await?;
            for event in app.hub.events(&app.db, &id, after).await?.iter() {
                after = event.sequence;
                yield event.clone();
            }
        }
    })
}

async fn wait(app: &App, subscription: &mut Subscription, wanted: impl Fn(&Head) -> bool) -> Result<Head> {
    let changed = async { subscription.head.wait_for(wanted).await.map(|head| head.clone()).map_err(Error::internal) };
    let stopping = || Err(Error::Unavailable("the server is stopping; the run is safe, so call again".into()));
    app.stopping.run_until_cancelled(changed).await.unwrap_or_else(stopping)
}
