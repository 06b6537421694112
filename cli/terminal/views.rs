//! What tables and details show of each message.

use jiff::tz::TimeZone;
use legwork_proto::{
    memory::{Memory, MemoryStatus, list_sources_response, recall_response::Hit},
    task::{Activity, Agent, Artifact, Caller, Channel, Delivery, Key, Owner, Run, Stats, Task, stats::Day},
};

use super::{
    Details, Listed,
    format::{cost, dollars, duration, time, time_in, took, usage, word},
    to_json,
};

/// Implements [`Listed`] from pairs of a column and its cell.
macro_rules! listed {
    ($($message:ty as $plural:literal, |$item:ident| { $($column:literal => $cell:expr),+ $(,)? })*) => {
        $(impl Listed for $message {
            const PLURAL: &str = $plural;
            const COLUMNS: &[&str] = &[$($column),+];

            fn row(&self) -> Vec<String> {
                let $item = self;
                vec![$($cell.to_string()),+]
            }
        })*
    };
}

listed! {
    Task as "tasks", |task| {
        "ID" => task.id,
        "STATE" => word(task.state().as_str_name()),
        "AGENT" => task.agent_id,
        "NEXT RUN" => next_run(task),
        "TITLE" => task.title,
    }
    Run as "runs", |run| {
        "ID" => run.id,
        "STATE" => word(run.state().as_str_name()),
        "CREATED" => time(run.create_time),
        "TOOK" => took(run),
        "COST" => cost(run.usage),
        "FAILURE" => run.failure.as_ref().map(|failure| word(failure.reason().as_str_name())).unwrap_or_default(),
        "TASK" => run.task_title,
    }
    Agent as "agents", |agent| {
        "ID" => agent.id,
        "STATE" => if agent.paused { "paused" } else { "active" },
        "PRESET" => agent.preset,
        "MODEL" => model(agent),
        "THIS MONTH" => month(agent),
        "TOOLS" => agent.tools.join(", "),
    }
    Memory as "memories", |memory| {
        "ID" => memory.id,
        "STATE" => word(memory.state().as_str_name()),
        "TYPE" => word(memory.r#type().as_str_name()),
        "STORED" => time(memory.create_time),
        "SUMMARY" => memory.summary,
    }
    Hit as "related memories", |hit| {
        "ID" => hit.memory.as_ref().map_or("", |memory| &memory.id),
        "SCORE" => format!("{:.3}", hit.score),
        "CONTENT" => hit.memory.as_ref().map_or("", |memory| &memory.content),
    }
    list_sources_response::Source as "sources", |source| { "MEMORIES" => source.memories, "SOURCE" => source.name }
    Artifact as "files", |artifact| { "NAME" => artifact.name, "TYPE" => artifact.media_type }
    Channel as "channels", |channel| {
        "ID" => channel.id,
        "FORMAT" => word(channel.format().as_str_name()),
        "URL" => channel.url,
    }
    Delivery as "deliveries", |delivery| {
        "RUN" => delivery.run_id,
        "CHANNEL" => delivery.channel_id,
        "TYPE" => delivery.r#type,
        "STATE" => word(delivery.state().as_str_name()),
        "TRIES" => delivery.attempts,
        "LAST ERROR" => delivery.last_error,
    }
    Owner as "owners", |owner| {
        "ID" => owner.id,
        "CREATED" => time(owner.create_time),
        "STATE" => if owner.deleting { "deleting" } else { "active" },
    }
    Key as "keys", |key| {
        "ID" => key.id,
        "STATE" => if key.revoke_time.is_some() { "revoked" } else { "active" },
        "CREATED" => time(key.create_time),
        "NAME" => key.display_name,
    }
    Activity as "activity", |activity| {
        "TIME" => time(activity.time),
        "WHAT" => word(activity.kind().as_str_name()),
        "TASK" => activity.task_id,
        "RUN" => activity.run_id,
        "DETAIL" => activity.detail,
    }
    Day as "runs ended in these days", |day| {
        "DAY (UTC)" => day.date,
        "SUCCEEDED" => day.succeeded,
        "FAILED" => day.failed,
        "CANCELLED" => day.cancelled,
        "COST" => dollars(day.cost_usd),
    }
}

/// In the task's own zone.
pub fn next_run(task: &Task) -> String {
    let Some(schedule) = &task.schedule else { return String::new() };
    match schedule.next_fire_time {
        Some(next) => time_in(Some(next), TimeZone::get(&schedule.time_zone).unwrap_or(TimeZone::UTC)),
        None => word(schedule.status().as_str_name()).replace("enabled", ""),
    }
}

fn model(agent: &Agent) -> &str {
    if agent.model.is_empty() { "default" } else { &agent.model }
}

fn month(agent: &Agent) -> String {
    let budget = agent.monthly_budget_usd.map(|budget| format!(" of {}", dollars(budget)));
    dollars(agent.month_spent_usd) + &budget.unwrap_or_default()
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Details for Task {
    fn fields(&self) -> Vec<(&'static str, String)> {
        let json = to_json(self).unwrap_or_default();
        let review = self.review.as_ref().filter(|review| review.enabled);
        vec![
            ("Task", self.id.clone()),
            ("Title", self.title.clone()),
            ("State", word(self.state().as_str_name())),
            ("Latest run", self.latest_run_id.clone()),
            ("Agent", self.agent_id.clone()),
            ("Model", self.model.clone()),
            ("Priority", word(self.priority().as_str_name())),
            ("Review", optional(review.map(|review| format!("up to {} rounds", review.max_rounds)))),
            ("Reviewer", optional(review.map(|review| &review.model))),
            ("When", optional(self.schedule.as_ref().map(|schedule| &schedule.when))),
            ("Time zone", optional(self.schedule.as_ref().map(|schedule| &schedule.time_zone))),
            ("Next run", next_run(self)),
            ("Channel", self.session_id.clone()),
            ("Parent", self.parent_task_id.clone()),
            ("Input", optional(json.get("input"))),
            ("Metadata", optional(json.get("metadata"))),
            ("Created", time(self.create_time)),
        ]
    }

    fn text(&self) -> String {
        format!("{}\n\n{}", self.description, self.body).trim_start_matches('\n').to_owned()
    }
}

impl Details for Run {
    fn fields(&self) -> Vec<(&'static str, String)> {
        let failure = self.failure.as_ref().map(|it| format!("{}: {}", it.reason().as_str_name(), it.message));
        let approval = self.pending_approval.as_ref().map(|it| format!("{} {} ({})", it.tool, it.arguments, it.id));
        vec![
            ("Run", self.id.clone()),
            ("Task", format!("{} ({})", self.task_title, self.task_id)),
            ("State", word(self.state().as_str_name())),
            ("Failure", optional(failure)),
            ("Waits for", optional(approval)),
            ("Trigger", word(self.trigger().as_str_name())),
            ("Agent", format!("{} on {}", self.agent_id, self.model)),
            ("Created", time(self.create_time)),
            ("Took", took(self)),
            ("Iterations", self.iterations.to_string()),
            ("Rounds", self.rounds.to_string()),
            ("Usage", usage(self.usage)),
            ("Cited", self.cited_memory_ids.join(" ")),
            ("Stored", self.stored_memory_ids.join(" ")),
            ("Sources", self.sources.iter().map(|source| source.url.as_str()).collect::<Vec<_>>().join(" ")),
            ("Summary", self.summary.clone()),
        ]
    }

    fn text(&self) -> String {
        self.output.clone()
    }
}

impl Details for Agent {
    fn fields(&self) -> Vec<(&'static str, String)> {
        vec![
            ("Agent", self.id.clone()),
            ("Name", self.display_name.clone()),
            ("State", if self.paused { "paused" } else { "active" }.into()),
            ("Preset", self.preset.clone()),
            ("Overrides", self.overrides.join(", ")),
            ("Model", model(self).into()),
            ("Tools", self.tools.join(", ")),
            ("Iterations", optional(self.max_iterations)),
            ("Timeout", duration(self.timeout)),
            ("Output tokens", optional(self.max_output_tokens)),
            ("Temperature", optional(self.temperature)),
            ("Run budget", optional(self.run_budget_usd.map(dollars))),
            ("This month", month(self)),
        ]
    }

    fn text(&self) -> String {
        self.system_prompt.clone()
    }
}

impl Details for Memory {
    fn fields(&self) -> Vec<(&'static str, String)> {
        let mut fields = vec![
            ("Memory", self.id.clone()),
            ("State", word(self.state().as_str_name())),
            ("Type", word(self.r#type().as_str_name())),
            ("Tags", self.tags.join(", ")),
            ("Importance", self.importance.to_string()),
            ("Source", self.source.clone()),
            ("Happened", time(self.event_time)),
            ("Stored", time(self.create_time)),
            ("Expires", time(self.expire_time)),
            ("Supersedes", self.supersedes.clone()),
        ];
        fields.extend(self.provenance.iter().map(|origin| match origin.run_id.as_str() {
            "" if origin.source == self.source => ("Also from", String::new()),
            "" => ("Also from", origin.source.clone()),
            run => ("Found by", format!("agent {} in run {run} of task {}", origin.agent_id, origin.task_id)),
        }));
        fields
    }

    fn text(&self) -> String {
        self.content.clone()
    }
}

impl Details for MemoryStatus {
    fn fields(&self) -> Vec<(&'static str, String)> {
        vec![
            ("Memories", self.memories.to_string()),
            ("Awaiting a vector", self.pending_vectors.to_string()),
            ("Embedder", self.embedder.clone()),
            ("Embedder state", word(self.embedder_state().as_str_name())),
            ("Problem", self.embedder_error.clone()),
        ]
    }
}

impl Details for Caller {
    fn fields(&self) -> Vec<(&'static str, String)> {
        vec![
            ("Owner", self.owner_id.clone()),
            ("Key", if self.admin { "admin" } else { "owner" }.into()),
            ("Default model", self.default_model.clone()),
            ("Server version", self.server_version.clone()),
        ]
    }
}

impl Details for Stats {
    fn fields(&self) -> Vec<(&'static str, String)> {
        vec![
            ("Tasks", self.tasks.to_string()),
            ("Live runs", format!("{} queued, {} running, {} waiting", self.queued, self.running, self.waiting)),
            (
                "Ended runs",
                format!("{} succeeded, {} failed, {} cancelled", self.succeeded, self.failed, self.cancelled),
            ),
            ("Usage", usage(self.usage)),
            ("Unpriced runs", optional(Some(self.unpriced_runs).filter(|&runs| runs > 0))),
        ]
    }
}
