//! The fold: what a run's journal adds up to.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use legwork_model::{ToolCall, ToolResult, Turn};
use legwork_proto::task::{
    Run, Source, Usage,
    run::State as RunState,
    run_event::{self, Kind, Role, model_reply::StopReason},
};

use super::{
    Brief, Entry, Seat,
    conversation::Conversation,
    entry::{Obstacle, Output},
};
use crate::money::{self, Nanos};

const MAX_SOURCES: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub brief: Arc<Brief>,
    /// The run as clients see it.
    pub run: Run,
    pub channel_id: String,
    pub traceparent: Option<String>,
    /// Whose turn it is.
    pub role: Role,
    pub attempt: Option<Attempt>,
    pub spent: Nanos,
    pub known_urls: BTreeSet<String>,
    /// Workers that died with this run since it last got anywhere.
    pub crashes: u32,
    /// The output that the executor handed in this round.
    pub output: Option<Output>,
    /// The reviewer's newest verdict, in any round.
    pub last_review: Option<run_event::Review>,
    pub(super) executor: Conversation,
    pub(super) reviewer: Conversation,
    pub(super) reply: Option<OpenReply>,
    pub(super) failures: Failures,
    pub(super) stint: Stint,
    /// The newest output that was handed in, in any round.
    pub(super) draft: Option<Output>,
    /// The executor's newest words, which stand in for a draft when there is none.
    pub(super) last_words: String,
    pub(super) shown_memories: BTreeSet<String>,
    last_time: i64,
}

/// A model call that was journaled and has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub started: i64,
    pub reserved: Nanos,
    pub max_output_tokens: u32,
    pub(super) text: String,
    /// Its worker is gone.
    pub(super) interrupted: bool,
}

/// The newest reply, until the conversation moves on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OpenReply {
    pub sequence: i64,
    pub stop: StopReason,
    pub refusal: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// How many calls have a `tool_call` event, and how many of those a result. Both go in order.
    pub started: usize,
    pub answered: usize,
    results: Vec<ToolResult>,
    /// About the first call without a result:
    pub decision: Option<run_event::ApprovalResolved>,
    pub announced: bool,
    pub interrupted: bool,
}

/// The failed attempts since the last reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Failures {
    pub count: u32,
    /// Those that did not fit the context window.
    pub overflows: u32,
    pub backed_off: Duration,
    pub not_before: i64,
    pub last_reason: String,
    pub given_up: bool,
}

/// One role's share of one round, which the limits apply to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Stint {
    pub replies: i32,
    pub worked: Duration,
    pub reviewed: bool,
}

impl State {
    pub fn new(run_id: String, brief: Arc<Brief>) -> Self {
        let usage = Usage { cost_usd: brief.executor.price.map(|_| 0.0), ..Usage::default() };
        let (agent_id, model) = (brief.agent_id.clone(), brief.executor.model.clone());
        Self {
            run: Run { id: run_id, agent_id, model, rounds: 1, usage: Some(usage), ..Run::default() },
            executor: Conversation::new(brief.executor.fixed_bytes()),
            brief,
            channel_id: String::new(),
            traceparent: None,
            role: Role::Executor,
            attempt: None,
            spent: 0,
            known_urls: BTreeSet::new(),
            crashes: 0,
            output: None,
            last_review: None,
            reviewer: Conversation::default(),
            reply: None,
            failures: Failures::default(),
            stint: Stint::default(),
            draft: None,
            last_words: String::new(),
            shown_memories: BTreeSet::new(),
            last_time: 0,
        }
    }

    pub fn fold(run_id: String, brief: Arc<Brief>, entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut state = Self::new(run_id, brief);
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }

    pub fn seat(&self) -> &Seat {
        self.brief.seat(self.role)
    }

    pub fn turns(&self) -> Arc<Vec<Turn>> {
        self.conversation().turns.clone()
    }

    /// The first prompt.
    pub fn task_text(&self) -> &str {
        if let Some(Turn::User(text)) = self.executor.turns.first() { text } else { "" }
    }

    pub fn time_left(&self) -> Duration {
        self.brief.timeout.saturating_sub(self.stint.worked)
    }

    /// Gives an entry its place at the end of the journal.
    pub fn stamp(&self, entry: &mut Entry, now: i64) {
        let new_round = self.stint.reviewed && matches!(entry.event.kind, Some(Kind::Prompt(_)));
        entry.event.sequence = self.run.last_sequence + 1;
        entry.event.round = self.run.rounds + i32::from(new_round);
        entry.event.time = Some(legwork_proto::time::from_micros(now.max(self.last_time)));
    }

    pub fn apply(&mut self, entry: Entry) {
        let now = entry.micros();
        let Entry { event, amount, .. } = entry;
        self.run.last_sequence = event.sequence;
        self.run.rounds = event.round;
        self.known_urls.extend(entry.urls);
        if let Some(launch) = entry.launch {
            (self.run.task_id, self.run.task_title, self.run.trigger) = (launch.task_id, launch.title, launch.trigger);
            self.run.create_time = event.time;
            (self.channel_id, self.traceparent) = (launch.channel_id, launch.traceparent);
        }
        let Some(kind) = event.kind else { return };
        self.stint.worked += Duration::from_micros(entry.worked);
        self.last_time = now;
        match kind {
            Kind::StateChanged(change) => self.change_state(change.state(), now),
            Kind::Prompt(prompt) => self.hear(prompt.role(), prompt.text),
            Kind::ModelRequest(request) => {
                let max_output_tokens = request.max_output_tokens as u32;
                let text = String::new();
                self.attempt =
                    Some(Attempt { started: now, reserved: amount, max_output_tokens, text, interrupted: false });
                self.reply = None;
            }
            Kind::TextDelta(delta) => self.attempt.iter_mut().for_each(|attempt| attempt.text.push_str(&delta.text)),
            Kind::AttemptDiscarded(discarded) => self.fail_attempt(discarded, amount, entry.obstacle, now),
            Kind::ModelReply(reply) => {
                self.settle(reply.usage, amount);
                self.take_reply(reply, entry.raw, entry.refusal);
            }
            Kind::ToolCall(_) => self.reply.iter_mut().for_each(|reply| reply.started += 1),
            Kind::Progress(_) => self.reply.iter_mut().for_each(|reply| reply.announced = true),
            Kind::ToolResult(result) => {
                let stored = entry.stored_memory.filter(|id| !self.run.stored_memory_ids.contains(id));
                self.run.stored_memory_ids.extend(stored);
                entry.output.into_iter().for_each(|output| self.hand_in(output));
                self.take_result(result);
            }
            Kind::Review(review) => (self.last_review, self.stint.reviewed) = (Some(review), true),
            Kind::ApprovalRequested(approval) => self.run.pending_approval = Some(approval),
            Kind::ApprovalResolved(decision) => {
                self.run.pending_approval = None;
                self.reply.iter_mut().for_each(|reply| reply.decision = Some(decision.clone()));
            }
            Kind::ContextFitted(plan) => self.conversation_mut().fit(&plan),
            Kind::Ended(ended) => self.end(ended, amount, now),
        }
    }

    /// Takes back the newest entry, a `model_request` that the ledger had no room for and that was never committed.
    pub fn withdraw_request(&mut self) {
        self.attempt = None;
        self.run.last_sequence -= 1;
    }

    /// The memories that `text` cites though the executor was never shown them.
    pub(super) fn unseen_citations<'a>(&self, text: &'a str) -> Vec<&'a str> {
        legwork_tools::citations(text).into_iter().filter(|id| !self.shown_memories.contains(*id)).collect()
    }

    pub(super) fn conversation(&self) -> &Conversation {
        if self.role == Role::Reviewer { &self.reviewer } else { &self.executor }
    }

    fn conversation_mut(&mut self) -> &mut Conversation {
        if self.role == Role::Reviewer { &mut self.reviewer } else { &mut self.executor }
    }

    fn change_state(&mut self, state: RunState, now: i64) {
        if state == RunState::Running {
            // A worker that stops in good order journals QUEUED first.
            self.crashes += u32::from(self.run.state() == RunState::Running);
            self.run.start_time.get_or_insert(legwork_proto::time::from_micros(now));
        }
        self.run.set_state(state);
        self.attempt.iter_mut().for_each(|attempt| attempt.interrupted = true);
        self.reply.iter_mut().for_each(|reply| reply.interrupted = reply.started > reply.answered);
    }

    fn hear(&mut self, role: Role, text: String) {
        if role != self.role {
            (self.role, self.stint) = (role, Stint::default());
            self.reviewer = Conversation::new(self.seat().fixed_bytes());
        }
        if role == Role::Executor {
            self.output = None;
            self.see_memories(&text);
        }
        self.reply = None;
        self.conversation_mut().push(Turn::User(text));
    }

    fn see_memories(&mut self, text: &str) {
        self.shown_memories.extend(legwork_tools::citations(text).into_iter().map(str::to_owned));
    }

    fn settle(&mut self, used: Option<Usage>, cost: Nanos) {
        self.attempt = None;
        self.spent = self.spent.saturating_add(cost);
        if let (Some(total), Some(used)) = (&mut self.run.usage, used) {
            total.input_tokens += used.input_tokens;
            total.output_tokens += used.output_tokens;
            total.cost_usd = total.cost_usd.and(used.cost_usd).map(|_| money::to_usd(self.spent));
        }
    }

    fn fail_attempt(
        &mut self,
        discarded: run_event::AttemptDiscarded,
        cost: Nanos,
        obstacle: Option<Obstacle>,
        now: i64,
    ) {
        self.settle(discarded.usage, cost);
        let delay = discarded.retry_delay.and_then(|delay| Duration::try_from(delay).ok()).unwrap_or_default();
        self.failures = Failures {
            count: self.failures.count + 1,
            overflows: self.failures.overflows + u32::from(matches!(obstacle, Some(Obstacle::Overflow(_)))),
            backed_off: self.failures.backed_off + delay,
            not_before: now + delay.as_micros() as i64,
            last_reason: discarded.reason,
            given_up: matches!(obstacle, Some(Obstacle::GivenUp(_))),
        };
        if let Some(Obstacle::Overflow(window)) = obstacle {
            let conversation = self.conversation_mut();
            conversation.overflowed = true;
            conversation.learned_window = (window > 0).then_some(window).or(conversation.learned_window);
        }
    }

    fn take_reply(&mut self, reply: run_event::ModelReply, raw: Option<String>, refusal: String) {
        let stop = reply.stop_reason();
        let run_event::ModelReply { text, tool_calls, usage, sources, .. } = reply;
        let call = |call: run_event::ToolCall| ToolCall { id: call.id, name: call.name, arguments: call.arguments };
        let calls: Vec<_> = tool_calls.into_iter().map(call).collect();
        (self.failures, self.crashes) = (Failures::default(), 0);
        self.stint.replies += 1;

        let conversation = self.conversation_mut();
        conversation.push(Turn::Assistant { text: text.clone(), calls: calls.clone(), raw });
        conversation.overflowed = stop == StopReason::ContextFull;
        if let Some(usage) = usage.filter(|usage| usage.input_tokens > 0) {
            conversation.counted((usage.input_tokens + usage.output_tokens) as u64);
        }
        self.note_sources(sources);
        if self.role == Role::Executor {
            self.run.iterations += 1;
            if !text.trim().is_empty() {
                self.last_words.clone_from(&text);
                if stop == StopReason::Finished && calls.is_empty() && self.unseen_citations(&text).is_empty() {
                    self.hand_in(Output { text: text.clone(), summary: String::new() });
                }
            }
        }
        self.reply = Some(OpenReply {
            sequence: self.run.last_sequence,
            stop,
            refusal,
            text,
            calls,
            started: 0,
            answered: 0,
            results: Vec::new(),
            decision: None,
            announced: false,
            interrupted: false,
        });
    }

    fn note_sources(&mut self, found: Vec<Source>) {
        let sources = &mut self.run.sources;
        for source in found {
            match sources.iter_mut().find(|known| known.url == source.url) {
                Some(known) => known.cited |= source.cited,
                None => sources.push(source),
            }
        }
        sources.sort_by_key(|source| !source.cited);
        sources.truncate(MAX_SOURCES);
    }

    fn hand_in(&mut self, output: Output) {
        self.draft = Some(output.clone());
        self.output = Some(output);
    }

    fn take_result(&mut self, result: run_event::ToolResult) {
        if !result.is_error {
            self.crashes = 0;
            self.see_memories(&result.output);
        }
        let Some(reply) = &mut self.reply else { return };
        reply.results.push(ToolResult { call_id: result.id, output: result.output, is_error: result.is_error });
        reply.answered += 1;
        (reply.decision, reply.announced, reply.interrupted) = (None, false, false);
        if reply.answered == reply.calls.len() {
            let results = std::mem::take(&mut reply.results);
            self.conversation_mut().push(Turn::ToolResults(results));
        }
    }

    fn end(&mut self, ended: run_event::Ended, cost: Nanos, now: i64) {
        self.settle(None, cost);
        let cited = legwork_tools::citations(&ended.output).into_iter().filter(|id| self.shown_memories.contains(*id));
        self.run.cited_memory_ids = cited.map(str::to_owned).collect();
        self.run.end_time = Some(legwork_proto::time::from_micros(now));
        self.run.pending_approval = None;
        let run_event::Ended { state, output, summary, failure, usage } = ended;
        (self.run.state, self.run.output, self.run.summary) = (state, output, summary);
        (self.run.failure, self.run.usage) = (failure, usage);
    }
}
