//! One role's conversation, its size, and how it is shortened to fit a context window.

use std::sync::Arc;

use legwork_common::text;
use legwork_model::{ToolResult, Turn};
use legwork_proto::task::run_event::ContextFitted;

/// Fewer than most text takes, so that estimates run high.
const BYTES_PER_TOKEN: usize = 3;
/// More than any text takes.
const MOST_BYTES_PER_TOKEN: usize = 6;
const LONGEST_RESULT: usize = 32_000;
const SHORTEST_RESULT: usize = 250;
const GAP_NOTE: &str = "[Earlier steps of this work were left out here, to fit the context window.]";

pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    /// The first is the task, which is never left out. A model call shares them while it runs.
    pub turns: Arc<Vec<Turn>>,
    /// The next request's input: the provider's last count, and an estimate of what came since.
    pub tokens: u64,
    /// A window that the provider named in an error.
    pub learned_window: Option<u32>,
    /// The provider said that it does not fit as it is.
    pub overflowed: bool,
    fixed_bytes: usize,
    bytes: usize,
}

impl Conversation {
    pub fn new(fixed_bytes: usize) -> Self {
        Self { tokens: estimate_tokens(fixed_bytes), fixed_bytes, bytes: fixed_bytes, ..Self::default() }
    }

    pub fn push(&mut self, turn: Turn) {
        let bytes = size(&turn, usize::MAX);
        self.bytes += bytes;
        self.tokens += estimate_tokens(bytes);
        Arc::make_mut(&mut self.turns).push(turn);
    }

    /// Takes the provider's count of everything so far. Some servers count only what they had not cached.
    pub fn counted(&mut self, tokens: u64) {
        self.tokens = tokens.max(self.fewest_tokens());
    }

    pub fn fewest_tokens(&self) -> u64 {
        (self.bytes / MOST_BYTES_PER_TOKEN) as u64
    }

    /// Plans to come down to about `target` tokens: cut outsized results, then leave out the oldest exchanges, then cut
    /// the remaining results further. `None` if nothing more can be taken out.
    pub fn plan_fit(&self, target: u64) -> Option<ContextFitted> {
        let allowed = (self.bytes as u64 * target / self.tokens.max(1)) as usize;
        let exchanges = self.turns.iter().filter(|turn| matches!(turn, Turn::Assistant { .. })).count();
        let bytes = |dropped, limit| {
            let kept = self.turns.iter().zip(self.kept(dropped)).filter(|(_, keep)| *keep);
            self.fixed_bytes + kept.map(|(turn, _)| size(turn, limit)).sum::<usize>()
        };
        let (mut dropped, mut limit) = (0, LONGEST_RESULT);
        while bytes(dropped, limit) > allowed {
            if limit > SHORTEST_RESULT && (limit > allowed / 4 || dropped + 1 >= exchanges) {
                limit /= 2;
            } else if dropped + 1 < exchanges {
                dropped += 1;
            } else {
                break;
            }
        }
        let after = bytes(dropped, limit);
        // Fitting may add a note; demanding a gain beyond it keeps a run from fitting for ever.
        (after + 2 * GAP_NOTE.len() < self.bytes).then(|| ContextFitted {
            role: 0,
            dropped_exchanges: dropped as i32,
            result_limit: limit as i32,
            tokens_before: self.tokens as i64,
            tokens_after: (self.tokens * after as u64 / self.bytes as u64) as i64,
        })
    }

    pub fn fit(&mut self, plan: &ContextFitted) {
        let keep: Vec<bool> = self.kept(plan.dropped_exchanges as usize).collect();
        let old = std::mem::replace(self, Self { learned_window: self.learned_window, ..Self::new(self.fixed_bytes) });
        for (index, (turn, keep)) in Arc::unwrap_or_clone(old.turns).into_iter().zip(keep).enumerate() {
            let cut = |result: ToolResult| ToolResult {
                output: text::excerpt(&result.output, plan.result_limit as usize).into_owned(),
                ..result
            };
            match turn {
                _ if !keep => {}
                Turn::User(text) if text == GAP_NOTE && plan.dropped_exchanges > 0 => {}
                // Thinking is signed over everything before it, so it cannot be replayed after a change.
                Turn::Assistant { text, calls, .. } => self.push(Turn::Assistant { text, calls, raw: None }),
                Turn::ToolResults(results) => self.push(Turn::ToolResults(results.into_iter().map(cut).collect())),
                user => self.push(user),
            }
            if index == 0 && plan.dropped_exchanges > 0 {
                self.push(Turn::User(GAP_NOTE.into()));
            }
        }
        if matches!(self.turns.last(), Some(Turn::Assistant { .. })) {
            self.push(Turn::User("Go on.".into()));
        }
        self.tokens = plan.tokens_after as u64;
    }

    /// Whether each turn stays when the oldest exchanges go. An exchange is a reply with all that answers it. The
    /// newest prompt stays too, since it may be a reviewer's feedback.
    fn kept(&self, dropped: usize) -> impl Iterator<Item = bool> {
        let newest_prompt = self.turns.iter().rposition(|turn| matches!(turn, Turn::User(_)));
        self.turns.iter().enumerate().scan(0, move |exchange, (index, turn)| {
            *exchange += usize::from(matches!(turn, Turn::Assistant { .. }));
            Some(index == 0 || *exchange > dropped || dropped == 0 || Some(index) == newest_prompt)
        })
    }
}

/// A turn's bytes, with its results cut to `result_limit` characters.
fn size(turn: &Turn, result_limit: usize) -> usize {
    const FRAMING: usize = 24;
    match turn {
        Turn::User(text) => FRAMING + text.len(),
        Turn::Assistant { text, calls, .. } => {
            FRAMING
                + text.len()
                + calls.iter().map(|call| FRAMING + call.name.len() + call.arguments.len()).sum::<usize>()
        }
        Turn::ToolResults(results) => {
            results.iter().map(|result| FRAMING + text::head(&result.output, result_limit).len()).sum()
        }
    }
}
