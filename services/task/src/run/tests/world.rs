//! A seeded stand-in for everything around the core: models, tools, the owner, and workers that die.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use legwork_common::Owner;
use legwork_model::{Fault, ModelError, ModelSettings, Models, Reply, Stop, ToolCall, Usage};
use legwork_proto::task::{
    run::State as RunState,
    run_event::{ApprovalResolved, Kind, Role, TextDelta},
};
use legwork_tools::{Definition, Effect, Toolbox};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{
    money::Nanos,
    run::{Brief, Ending, Entry, Launch, ReviewBrief, Seat, State, Step, discard, next, prompts},
};

static TOOLS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let offer = async {
        let channel = legwork_common::grpc::channel("http://127.0.0.1:1", None).unwrap();
        let memory = legwork_proto::client::Client::new(channel, "unused").unwrap();
        let outbound = legwork_outbound::Outbound::new(&[]).unwrap();
        let toolbox = Toolbox::new(memory, outbound, Default::default(), Default::default()).unwrap();
        let names =
            ["recall_memories", "store_finding", "log_progress", "chat_send", "complete_task"].map(String::from);
        toolbox.offer(&Owner::parse("owner", "default").unwrap(), &names).await.unwrap()
    };
    let mut tools = tokio::runtime::Runtime::new().unwrap().block_on(offer);
    let (name, description, schema) = ("act".into(), "Acts".into(), r#"{"type":"object"}"#.into());
    tools.push(Definition { name, description, schema, effect: Effect::Outside, needs_approval: true, mcp: None });
    tools
});

static PRICED: LazyLock<Seat> = LazyLock::new(|| {
    let provider = serde_json::from_str(r#"{"base_url": "http://127.0.0.1:1"}"#).unwrap();
    let price: ModelSettings = serde_json::from_str(r#"{"input": 2, "output": 10}"#).unwrap();
    let models = Models::new(None, [("p".into(), provider)].into(), [("p/m".into(), price)].into()).unwrap();
    Seat {
        model: "p/m".into(),
        price: models.resolve("p/m").unwrap().price(),
        context_window: None,
        temperature: None,
        system: "Work.".into(),
        tools: TOOLS.clone(),
        web_search: false,
    }
});

pub struct World {
    random: StdRng,
    now: i64,
    pub state: State,
    pub journal: Vec<Entry>,
    /// The step that the core named after each entry, when it was first recorded.
    pub steps: Vec<Step>,
    /// The key of each outside call that was made.
    pub acted: Vec<String>,
    /// The state at each model call.
    pub calls: Vec<State>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let reviewer = Seat { tools: vec![legwork_tools::review::definition()], ..PRICED.clone() };
        let brief = Brief {
            agent_id: "agent".into(),
            executor: Seat { context_window: *[None, Some(4_000)].choose(&mut random).unwrap(), ..PRICED.clone() },
            review: random.random_bool(0.5).then_some(ReviewBrief { reviewer, max_rounds: 3 }),
            max_iterations: random.random_range(2..20),
            timeout: Duration::from_secs(random.random_range(1..40)),
            max_output_tokens: 2_000,
            run_budget: *[30_000_000, 5_000_000_000, 5_000_000_000].choose(&mut random).unwrap(),
            monthly_budget: Nanos::MAX,
        };
        let state = State::new("r_1".into(), Arc::new(brief));
        let mut world = Self { random, now: 0, state, journal: vec![], steps: vec![], acted: vec![], calls: vec![] };
        let launch = Launch { channel_id: "channel".into(), ..Launch::default() };
        world.record(Entry { launch: Some(Box::new(launch)), ..Entry::state_changed(RunState::Queued, "") });
        world.record(Entry::prompt(Role::Executor, "# A task".into()));
        while !world.state.run.state().is_final() {
            assert!(world.journal.len() < 5_000, "seed {seed} does not end");
            world.step();
        }
        world
    }

    fn record(&mut self, mut entry: Entry) {
        entry.worked = self.random.random_range(0..300_000);
        self.now += entry.worked as i64;
        self.state.stamp(&mut entry, self.now);
        self.journal.push(entry.clone());
        self.state.apply(entry);
        self.steps.push(next(&self.state, Nanos::MAX));
    }

    /// Whether the worker dies here, to be replaced by another.
    fn crashes(&mut self) -> bool {
        let crashes = self.state.run.state() == RunState::Running && self.random.random_bool(0.04);
        if crashes {
            self.record(Entry::state_changed(RunState::Running, "resumed"));
        }
        crashes
    }

    fn step(&mut self) {
        if self.random.random_bool(0.002) {
            while !self.state.run.state().is_final() {
                self.record(self.state.closing(&Ending::Cancelled));
            }
            return;
        }
        if self.crashes() {
            return;
        }
        match next(&self.state, Nanos::MAX) {
            Step::Record(entry) | Step::Request { entry, .. } => self.record(*entry),
            Step::CallModel => self.call_model(),
            Step::RunTools(calls) => {
                self.acted.extend(calls.iter().filter(|(_, call)| call.name == "act").map(|(key, _)| key.clone()));
                for (_, call) in calls {
                    if self.crashes() {
                        return;
                    }
                    let length = *[10, 500, 9_000].choose(&mut self.random).unwrap();
                    self.record(Entry::tool_result(&call, Ok(format!("[#m_seen] {}", "固".repeat(length)))));
                }
            }
            Step::AskReviewer { .. } => {
                self.record(Entry::prompt(Role::Reviewer, prompts::review("task", "output", &[])))
            }
            Step::Rest => match self.state.run.pending_approval.clone() {
                Some(approval) => {
                    let approved = self.random.random_bool(0.6);
                    let decision = ApprovalResolved { approval_id: approval.id, approved, note: String::new() };
                    self.record(Kind::ApprovalResolved(decision).into());
                    self.record(Entry::state_changed(RunState::Queued, ""));
                }
                None => self.record(Entry::state_changed(RunState::Running, "")),
            },
        }
    }

    fn call_model(&mut self) {
        self.calls.push(self.state.clone());
        let role = self.state.role;
        let text = *["", "The answer.", "See [#m_seen].", "See [#m_invented].", "I am unsatisfied."]
            .choose(&mut self.random)
            .unwrap();
        self.record(Kind::TextDelta(TextDelta { role: role.into(), text: text.into() }).into());
        if self.crashes() {
            return;
        }
        if self.random.random_bool(0.12) {
            let passing = Fault::Passing { retry_after: None };
            let faults =
                [passing.clone(), passing.clone(), passing, Fault::Overflow { window: Some(3_000) }, Fault::Permanent];
            let error = ModelError {
                kind: faults.choose(&mut self.random).unwrap().clone(),
                message: "no".into(),
                usage: None,
            };
            return self.record(discard(&self.state, error, 0.5, Duration::from_secs(3)));
        }
        let count = *[0, 1, 1, 1, 1, 2, 3, 4].choose(&mut self.random).unwrap();
        let calls: Vec<_> = (0..count).map(|index| self.tool_call(role, index)).collect();
        let stop = match self.random.random_range(0..40) {
            0 => Stop::Refused(String::new()),
            1 | 2 => Stop::OutputLimit,
            3 => Stop::ContextFull,
            4 => Stop::Paused,
            _ if calls.is_empty() => Stop::Finished,
            _ => Stop::ToolUse,
        };
        let output_tokens = self.random.random_range(0..=self.state.attempt.as_ref().unwrap().max_output_tokens).into();
        let usage = Usage { input_tokens: self.state.conversation().tokens, output_tokens, ..Usage::default() };
        let reply = Reply { text: text.into(), calls, raw: Some("[]".into()), stop, usage, sources: vec![] };
        self.record(Entry::model_reply(role, self.state.seat(), reply));
    }

    fn tool_call(&mut self, role: Role, index: usize) -> ToolCall {
        let executor = [
            ("recall_memories", r#"{"query":"q"}"#),
            ("recall_memories", r#"{"query":"r"}"#),
            ("store_finding", r#"{"content":"c"}"#),
            ("log_progress", r#"{"message":"m"}"#),
            ("log_progress", r#"{"mess"#),
            ("chat_send", r#"{"text":"t"}"#),
            ("act", "{}"),
            ("fetch_url", "{}"),
            ("complete_task", r#"{"result":"Found [#m_seen]."}"#),
            ("complete_task", r#"{"result":"Done."}"#),
            ("complete_task", r#"{"result":" "}"#),
        ];
        let reviewer = [
            ("submit_review", r#"{"satisfied":true,"feedback":"Good."}"#),
            ("submit_review", r#"{"satisfied":false,"feedback":"More."}"#),
            ("submit_review", r#"{"satisfied":false,"feedback":"Less."}"#),
            ("submit_review", r#"{"satisfied":"maybe"}"#),
            ("act", "{}"),
        ];
        let (name, arguments) =
            *if role == Role::Executor { &executor[..] } else { &reviewer }.choose(&mut self.random).unwrap();
        ToolCall { id: format!("call_{}_{index}", self.journal.len()), name: name.into(), arguments: arguments.into() }
    }
}
