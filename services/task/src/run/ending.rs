//! How a run ends.

use legwork_common::text;
use legwork_proto::task::{
    Failure,
    failure::Reason,
    run::State as RunState,
    run_event::{Ended, Kind, Role},
};

use super::{Entry, State, entry::priced, prompts, retry};
use crate::money;

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed(Failure),
    Cancelled,
}

impl Ending {
    pub fn failed(reason: Reason, message: String) -> Self {
        Self::Failed(Failure { reason: reason.into(), message })
    }
}

impl State {
    /// A failure of the role whose turn it is. Whatever stops the reviewer is no judgement of the output.
    pub fn failure(&self, reason: Reason, message: String) -> Ending {
        if self.role == Role::Reviewer && reason != Reason::Internal {
            return Ending::failed(Reason::ReviewUnavailable, format!("the output could not be reviewed: {message}"));
        }
        Ending::failed(reason, message)
    }

    pub fn timed_out(&self) -> Ending {
        let (limit, agent) = (humantime::format_duration(self.brief.timeout), &self.brief.agent_id);
        self.failure(Reason::Timeout, format!("the work took longer than {limit}; raise timeout on agent {agent:?}"))
    }

    /// The next entry on the way to `ending`: a result for a call that was cut off, and then `ended`.
    pub fn closing(&self, ending: &Ending) -> Entry {
        if let Some(reply) = self.reply.as_ref().filter(|reply| reply.started > reply.answered) {
            return Entry::tool_result(&reply.calls[reply.answered], Err(prompts::OUTCOME_UNKNOWN.into()));
        }
        let (state, failure) = match ending {
            Ending::Succeeded => (RunState::Succeeded, None),
            Ending::Failed(failure) => (RunState::Failed, Some(failure.clone())),
            Ending::Cancelled => (RunState::Cancelled, None),
        };
        let mut usage = self.run.usage.unwrap_or_default();
        let mut amount = 0;
        let mut words = self.last_words.as_str();
        if let Some(attempt) = &self.attempt {
            let (cut_off, cost) = priced(self.seat(), &retry::estimate(self, Default::default()));
            amount = cost;
            usage.input_tokens += cut_off.input_tokens;
            usage.output_tokens += cut_off.output_tokens;
            usage.cost_usd = usage.cost_usd.and(cut_off.cost_usd).map(|_| money::to_usd(self.spent + cost));
            if !attempt.text.trim().is_empty() {
                words = &attempt.text;
            }
        }
        let (output, summary) = self.draft.as_ref().map_or((words, ""), |draft| (&draft.text, &draft.summary));
        let summary = if summary.trim().is_empty() { opening(output) } else { summary.to_owned() };
        let ended = Ended { state: state.into(), output: output.to_owned(), summary, failure, usage: Some(usage) };
        Entry { amount, ..Kind::Ended(ended).into() }
    }
}

/// The first line that says something, for want of a summary.
fn opening(output: &str) -> String {
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let line = lines().find(|line| !line.starts_with('#')).or_else(|| lines().next());
    text::shorten(line.unwrap_or(""), 200).into_owned()
}
