//! What the three memory tools share: calling the memory service, and showing a memory to a model.

use std::time::Duration;

use legwork_common::text;
use legwork_proto::{
    client::Transport,
    memory::{Memory, finding::Type, memory_service_client::MemoryServiceClient},
    time::to_jiff,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{Code, Response, Status};

use crate::{Context, Toolbox};

pub type Service = MemoryServiceClient<Transport>;

/// How long a service that is down is tried again. A restart takes less.
pub const READ_PATIENCE: Duration = Duration::from_secs(5);
/// Longer, because a finding that is not stored is lost. Its request id makes repeating safe.
pub const WRITE_PATIENCE: Duration = Duration::from_secs(30);
/// How long a service that is up may take, over all attempts.
const DEADLINE: Duration = Duration::from_secs(35);
const MAX_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Semantic,
    Procedural,
    Episodic,
}

impl From<Kind> for i32 {
    fn from(kind: Kind) -> Self {
        let kind = match kind {
            Kind::Semantic => Type::Semantic,
            Kind::Procedural => Type::Procedural,
            Kind::Episodic => Type::Episodic,
        };
        kind.into()
    }
}

/// Makes a repeatable call for the run's owner. An error is for the model.
pub async fn call<Q: Clone, A, F: Future<Output = Result<Response<A>, Status>>>(
    toolbox: &Toolbox,
    context: &Context<'_>,
    patience: Duration,
    request: Q,
    send: impl Fn(Service, Q) -> F,
) -> Result<A, String> {
    let client = toolbox.memory.for_owner(context.owner.as_str()).map_err(|error| error.to_string())?;
    let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
    loop {
        let answer = timeout_at(start + DEADLINE, send(client.memory(), request.clone())).await;
        match answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("it did not answer in time"))) {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) if may_pass(&status) && start.elapsed() < patience => sleep(pause).await,
            Err(status) => return Err(explain(&status)),
        }
        pause = (pause * 2).min(MAX_PAUSE);
    }
}

/// A connection that breaks during a call shows as a status of any code, with a local cause.
fn may_pass(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::Aborted) || std::error::Error::source(status).is_some()
}

fn explain(status: &Status) -> String {
    match status.code() {
        Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition => {
            format!("The memory service refused the call: {}.", status.message().trim_end_matches('.'))
        }
        code => {
            tracing::warn!(?code, cause = status.message(), "a call to the memory service failed");
            format!(
                "The memory service is unavailable ({}). This says nothing about what it holds. Try again, or say in \
                 your answer that memory could not be used.",
                status.message()
            )
        }
    }
}

/// `[#m_…] (type, date, source)`, on one line.
pub fn heading(memory: &Memory) -> String {
    let mut facts = vec![memory.r#type().as_str_name().to_lowercase()];
    facts
        .extend(memory.event_time.or(memory.create_time).and_then(to_jiff).map(|time| time.strftime("%F").to_string()));
    if !memory.source.is_empty() {
        facts.push(text::shorten(&memory.source, 120).replace(char::is_control, " "));
    }
    format!("[#{}] ({})", memory.id, facts.join(", "))
}

/// Models write an id as `m_x`, `#m_x` or `[#m_x]`.
pub fn bare_id(id: &str) -> String {
    id.trim_matches(|c: char| c.is_whitespace() || "[#]".contains(c)).to_owned()
}
