//! A run's events as lines on stderr.

use legwork_common::text::{one_line, shorten};
use legwork_proto::task::{
    RunEvent,
    run::State,
    run_event::{Kind, Role},
};

use crate::terminal::{
    Tone,
    format::{duration, word},
    show,
};

const BRIEF_CHARS: usize = 140;

#[derive(Default)]
pub struct Progress {
    round: i32,
    /// The model's text has begun a line and not ended it.
    mid_line: bool,
}

impl Progress {
    pub fn show(&mut self, event: &RunEvent) {
        if event.round > self.round.max(1) {
            self.line(Tone::Strong, format!("Round {}", event.round));
        }
        self.round = event.round;
        match &event.kind {
            Some(Kind::TextDelta(delta)) => self.model_text(&delta.text),
            Some(Kind::ModelReply(_) | Kind::Ended(_)) => self.end_line(),
            Some(kind) => {
                if let Some((tone, text)) = describe(kind) {
                    self.line(tone, text);
                }
            }
            None => {}
        }
    }

    pub fn line(&mut self, tone: Tone, text: impl AsRef<str>) {
        self.end_line();
        show(tone, &format!("{}\n", text.as_ref()));
    }

    /// Behind a bar, so that a model cannot pass its words off as Legwork's.
    fn model_text(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            show(Tone::Faint, &format!("{}{piece}", if self.mid_line { "" } else { "│ " }));
            self.mid_line = !piece.ends_with('\n');
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            show(Tone::Plain, "\n");
        }
    }
}

fn brief(text: &str) -> String {
    shorten(&one_line(text), BRIEF_CHARS).into_owned()
}

fn describe(kind: &Kind) -> Option<(Tone, String)> {
    Some(match kind {
        Kind::StateChanged(change) if !change.reason.is_empty() && change.state() != State::Waiting => {
            (Tone::Plain, format!("• {}: {}", word(change.state().as_str_name()), one_line(&change.reason)))
        }
        Kind::Prompt(prompt) if prompt.role() == Role::Reviewer => (Tone::Plain, "• Asking the reviewer".into()),
        // The next lines say the same better.
        Kind::ToolCall(call) if ["log_progress", "submit_review"].contains(&call.name.as_str()) => return None,
        Kind::ToolCall(call) if call.name == "complete_task" => (Tone::Plain, "→ complete_task".into()),
        Kind::ToolCall(call) => (Tone::Plain, format!("→ {}", brief(&format!("{} {}", call.name, call.arguments)))),
        Kind::ToolResult(result) if result.is_error => (Tone::Bad, format!("  ✗ {}", brief(&result.output))),
        Kind::Progress(progress) => (Tone::Plain, format!("• {}", one_line(&progress.message))),
        Kind::Review(review) if review.satisfied => (Tone::Good, format!("✓ Approved. {}", brief(&review.feedback))),
        Kind::Review(review) => (Tone::Bad, format!("✗ Rejected. {}", one_line(&review.feedback))),
        Kind::AttemptDiscarded(attempt) => {
            let retry = attempt.retry_delay.map(|delay| format!("; trying again in {}", duration(Some(delay))));
            (Tone::Bad, format!("! {}{}", one_line(&attempt.reason), retry.unwrap_or_default()))
        }
        // In full: these are the exact arguments to approve.
        Kind::ApprovalRequested(approval) => {
            (Tone::Strong, format!("? {} needs approval for: {}", approval.tool, approval.arguments.replace('\n', " ")))
        }
        Kind::ApprovalResolved(resolved) => {
            let verdict = if resolved.approved { "allowed" } else { "refused" };
            (Tone::Plain, format!("• The call was {verdict}. {}", one_line(&resolved.note)))
        }
        Kind::ContextFitted(fitted) => {
            let (before, after) = (fitted.tokens_before, fitted.tokens_after);
            (Tone::Plain, format!("• Shortened the conversation from about {before} to {after} tokens"))
        }
        _ => return None,
    })
}
