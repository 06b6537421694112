//! What would otherwise be found out only when a task's time has come.

use std::collections::BTreeSet;

use legwork_proto::task::{GetCallerRequest, ListChannelsRequest, Task};

use super::paging::{self, pages};
use crate::{session::Session, terminal::note};

pub fn fires(task: &Task) -> bool {
    task.schedule.as_ref().is_some_and(|schedule| schedule.next_fire_time.is_some())
}

/// These are no errors, since a server, a provider or a channel may be set up later.
pub async fn about(session: &Session, tasks: &[Task]) -> anyhow::Result<()> {
    let client = &session.client;
    if session.server.is_none() && tasks.iter().any(fires) {
        note("No server is running; schedules fire only while `legwork serve` does.");
    }

    let mut channels: BTreeSet<_> =
        tasks.iter().map(|task| task.session_id.as_str()).filter(|id| !id.is_empty()).collect();
    if !channels.is_empty() {
        let known = pages!(client.channels(), list_channels, ListChannelsRequest::default(), channels);
        for channel in paging::all(known).await? {
            channels.remove(channel.id.as_str());
        }
    }
    for id in channels {
        note(format!("warning: there is no channel {id:?}, so nothing is delivered; see `legwork channels create`"));
    }

    let models = tasks.iter().flat_map(|task| task.review.iter().map(|review| &review.model).chain([&task.model]));
    let providers: BTreeSet<_> = models.filter_map(|model| Some(model.split_once('/')?.0)).collect();
    if !providers.is_empty() {
        let known = client.system().get_caller(GetCallerRequest {}).await?.into_inner().providers;
        for name in providers.into_iter().filter(|name| known.iter().all(|known| known != name)) {
            note(format!(
                "warning: there is no provider {name:?}, so no run can start; there are {}",
                known.join(", ")
            ));
        }
    }
    Ok(())
}
