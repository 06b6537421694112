//! A run's events, without gap or repeat, across lost connections.

use std::time::Duration;

use legwork_proto::{
    client::Client,
    task::{GetRunRequest, RunEvent, WatchRunRequest, run_event::Kind},
};
use tokio::time::Instant;
use tonic::{Code, Status, Streaming};

use crate::{exit, terminal::note};

/// How long a server may stay away.
const PATIENCE: Duration = Duration::from_secs(600);
const PAUSE: Duration = Duration::from_millis(250);

pub struct Events {
    client: Client,
    run_id: String,
    seen: i64,
    stream: Option<Streaming<RunEvent>>,
    lost_since: Option<Instant>,
    ended: bool,
}

impl Events {
    pub fn new(client: &Client, run_id: &str, after: i64) -> Self {
        Self {
            client: client.clone(),
            run_id: run_id.into(),
            seen: after,
            stream: None,
            lost_since: None,
            ended: false,
        }
    }

    /// `None` once the run has ended. Dropping the future loses no event.
    pub async fn next(&mut self) -> Result<Option<RunEvent>, Status> {
        while !self.ended {
            match self.receive().await {
                Ok(Some(event)) => {
                    self.seen = event.sequence;
                    self.ended = matches!(event.kind, Some(Kind::Ended(_)));
                    return Ok(Some(event));
                }
                Ok(None) => {}
                Err(status) if status.code() == Code::Unavailable || exit::is_transport(&status) => {
                    if self.lost_since.is_none() {
                        note("The connection was lost; reconnecting …");
                    }
                    if self.lost_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                        return Err(status);
                    }
                }
                Err(status) => return Err(status),
            }
            self.stream = None;
            if !self.ended {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(None)
    }

    async fn receive(&mut self) -> Result<Option<RunEvent>, Status> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => {
                let request = WatchRunRequest { id: self.run_id.clone(), after_sequence: self.seen };
                let stream = self.client.runs().watch_run(request).await?.into_inner();
                if self.lost_since.take().is_some() {
                    note("Reconnected.");
                }
                none.insert(stream)
            }
        };
        let event = stream.message().await?;
        if event.is_none() {
            // Either the server is stopping, or the watch began after the last event.
            let run = self.client.runs().get_run(GetRunRequest { id: self.run_id.clone() }).await?.into_inner();
            self.ended = run.state().is_final() && run.last_sequence <= self.seen;
        }
        Ok(event)
    }
}
