//! A journal entry as it is stored: the event that clients see, and what only the run itself needs.

use legwork_model::{Reply, Stop};
use legwork_proto::{
    task::{
        RunEvent, Source, Usage,
        run::State as RunState,
        run_event::{self, Kind, Role, model_reply::StopReason},
    },
    time,
};
use prost::Message;

use super::Seat;
use crate::money::{self, Nanos};

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(message, required, tag = "1")]
    pub event: RunEvent,
    /// On the first entry.
    #[prost(message, optional, boxed, tag = "2")]
    pub launch: Option<Box<Launch>>,
    /// A reply's blocks in its provider's own form.
    #[prost(string, optional, tag = "3")]
    pub raw: Option<String>,
    /// What a request reserves, or what the call that this entry closes cost.
    #[prost(int64, tag = "4")]
    pub amount: Nanos,
    /// URLs that the run may fetch from now on.
    #[prost(string, repeated, tag = "5")]
    pub urls: Vec<String>,
    /// The memory that a tool stored.
    #[prost(string, optional, tag = "6")]
    pub stored_memory: Option<String>,
    /// What `complete_task` handed in.
    #[prost(message, optional, tag = "7")]
    pub output: Option<Output>,
    /// What `chat_send` posts.
    #[prost(string, optional, tag = "8")]
    pub chat: Option<String>,
    /// Why an attempt was discarded, if it cannot simply be made again.
    #[prost(oneof = "Obstacle", tags = "9, 10")]
    pub obstacle: Option<Obstacle>,
    /// The provider's reason for a refusal.
    #[prost(string, tag = "11")]
    pub refusal: String,
    /// The microseconds of model or tool time that led to this entry. The events' times would also count a wait for the
    /// database, or a machine's sleep.
    #[prost(uint64, tag = "12")]
    pub worked: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Launch {
    #[prost(string, tag = "1")]
    pub brief_id: String,
    #[prost(string, tag = "2")]
    pub task_id: String,
    #[prost(string, tag = "3")]
    pub title: String,
    #[prost(enumeration = "legwork_proto::task::run::Trigger", tag = "4")]
    pub trigger: i32,
    #[prost(string, tag = "5")]
    pub channel_id: String,
    /// The input that was given in place of the task's.
    #[prost(message, optional, tag = "6")]
    pub input: Option<prost_types::Struct>,
    /// The span of the call that launched the run, so that any worker continues its trace.
    #[prost(string, optional, tag = "7")]
    pub traceparent: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Output {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(string, tag = "2")]
    pub summary: String,
}

#[derive(Clone, Copy, PartialEq, prost::Oneof)]
pub enum Obstacle {
    /// The conversation does not fit this window, which is 0 if the provider did not name it.
    #[prost(uint32, tag = "9")]
    Overflow(u32),
    #[prost(bool, tag = "10")]
    GivenUp(bool),
}

impl From<Kind> for Entry {
    fn from(kind: Kind) -> Self {
        Self { event: RunEvent { kind: Some(kind), ..Default::default() }, ..Default::default() }
    }
}

impl Entry {
    pub fn state_changed(state: RunState, reason: &str) -> Self {
        Kind::StateChanged(run_event::StateChanged { state: state.into(), reason: reason.into() }).into()
    }

    pub fn prompt(role: Role, text: String) -> Self {
        Kind::Prompt(run_event::Prompt { role: role.into(), text }).into()
    }

    pub fn tool_result(call: &legwork_model::ToolCall, outcome: Result<String, String>) -> Self {
        let (Ok(output) | Err(output)) = outcome.as_ref();
        let (id, name, output) = (call.id.clone(), call.name.clone(), output.clone());
        Kind::ToolResult(run_event::ToolResult { id, name, output, is_error: outcome.is_err() }).into()
    }

    pub fn model_reply(role: Role, seat: &Seat, mut reply: Reply) -> Self {
        let (usage, amount) = priced(seat, &reply.usage);
        let (stop_reason, refusal) = match reply.stop {
            Stop::Finished => (StopReason::Finished, String::new()),
            Stop::ToolUse => (StopReason::ToolUse, String::new()),
            Stop::OutputLimit => (StopReason::OutputLimit, String::new()),
            Stop::Paused => (StopReason::Paused, String::new()),
            Stop::ContextFull => (StopReason::ContextFull, String::new()),
            Stop::Refused(why) => (StopReason::Refused, why),
        };
        reply.sources.sort_by_key(|source| !source.cited);
        let urls = reply.sources.iter().flat_map(|source| legwork_tools::urls_in(&source.url)).collect();
        let event = run_event::ModelReply {
            role: role.into(),
            text: reply.text,
            tool_calls: reply.calls.into_iter().map(public_call).collect(),
            stop_reason: stop_reason.into(),
            usage: Some(usage),
            sources: reply
                .sources
                .into_iter()
                .map(|found| Source { url: found.url, title: found.title, cited: found.cited })
                .collect(),
        };
        Self { raw: reply.raw, amount, urls, refusal, ..Kind::ModelReply(event).into() }
    }

    pub fn micros(&self) -> i64 {
        self.event.time.map_or(0, time::to_micros)
    }

    /// Reads what one commit wrote.
    pub fn decode_all(mut bytes: &[u8]) -> Result<Vec<Self>, prost::DecodeError> {
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Self::decode_length_delimited(&mut bytes))).collect()
    }
}

pub(super) fn public_call(call: legwork_model::ToolCall) -> run_event::ToolCall {
    run_event::ToolCall { id: call.id, name: call.name, arguments: call.arguments }
}

/// A call's usage as clients see it, and its cost.
pub(super) fn priced(seat: &Seat, used: &legwork_model::Usage) -> (Usage, Nanos) {
    let cost = seat.price.map(|price| price.cost(used));
    let count = |tokens: u64| tokens.min(u64::from(u32::MAX)) as i64;
    let (input_tokens, output_tokens) = (count(used.input_tokens), count(used.output_tokens));
    (Usage { input_tokens, output_tokens, cost_usd: cost.map(money::to_usd) }, cost.unwrap_or(0))
}
