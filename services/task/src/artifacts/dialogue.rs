//! The exchange between executor and reviewer, round by round.

use std::fmt::Write;

use legwork_proto::task::run_event::{Kind, Role};
use serde::Serialize;

use super::Record;

#[derive(Default, Serialize)]
pub struct Round<'a> {
    round: usize,
    /// The task, or the reviewer's rejection.
    prompt: &'a str,
    output: Option<&'a str>,
    review: Option<Review<'a>>,
}

#[derive(Serialize)]
struct Review<'a> {
    satisfied: bool,
    feedback: &'a str,
    score: Option<f64>,
}

pub fn rounds(record: &Record) -> Vec<Round<'_>> {
    let mut rounds: Vec<Round> = Vec::new();
    for event in &record.events {
        match (&event.kind, rounds.len() < event.round as usize, rounds.last_mut()) {
            (Some(Kind::Prompt(prompt)), true, _) if prompt.role() == Role::Executor => {
                let round = event.round as usize;
                let output = record.outputs.get(&event.round).map(String::as_str);
                rounds.push(Round { round, prompt: &prompt.text, output, review: None });
            }
            (Some(Kind::Review(review)), _, Some(round)) => {
                round.review =
                    Some(Review { satisfied: review.satisfied, feedback: &review.feedback, score: review.score });
            }
            _ => {}
        }
    }
    rounds
}

pub fn markdown(record: &Record) -> String {
    let mut text = format!("# Dialogue: {}\n", record.state.run.task_title);
    for round in rounds(record) {
        let output = round.output.unwrap_or("(Nothing was handed in.)");
        let _ = write!(text, "\n## Round {}\n\n### Executor\n\n{output}\n", round.round);
        if let Some(review) = round.review {
            let verdict = if review.satisfied { "Satisfied" } else { "Not satisfied" };
            let score = review.score.map(|score| format!(" (score {score})")).unwrap_or_default();
            let _ = write!(text, "\n### Reviewer\n\n{verdict}{score}.\n\n{}\n", review.feedback);
        }
    }
    text
}
