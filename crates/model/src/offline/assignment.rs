//! The questions in a task.

use legwork_common::text;

use super::passages::{self, Block};

const MAX_QUESTIONS: usize = 20;
const MAX_QUESTION_CHARS: usize = 500;

pub(super) struct Assignment {
    pub title: String,
    pub questions: Vec<String>,
    /// The questions past the most that it looks up.
    pub left_out: usize,
}

impl Assignment {
    /// Takes the task's questions and list items or, if it has none, its title and sentences.
    pub fn parse(prompt: &str) -> Self {
        let written = prompt.split_once("\n---\nPriority:").map_or(prompt, |(written, _)| written);
        let (heading, body) = written.split_once('\n').unwrap_or((written, ""));
        let title = heading.trim_start_matches('#').trim().to_owned();
        let is_question = |sentence: &&str| sentence.trim_end_matches(['*', '_']).ends_with(['?', '？', '؟']);

        let blocks = passages::blocks(body);
        let mut asked: Vec<&str> = Vec::new();
        let mut sentences = vec![title.as_str()];
        for block in &blocks {
            match block {
                Block::Item(item) => asked.push(item),
                Block::Heading(prose) | Block::Paragraph(prose) => {
                    asked.extend(passages::sentences(prose).filter(is_question));
                    sentences.extend(passages::sentences(prose));
                }
            }
        }
        if !asked.is_empty() && is_question(&title.as_str()) {
            asked.insert(0, &title);
        }
        let mut seen = std::collections::HashSet::new();
        let all = if asked.is_empty() { sentences } else { asked }.into_iter();
        let mut distinct = all.map(|one| text::head(one, MAX_QUESTION_CHARS)).filter(|one| seen.insert(*one));
        let questions = distinct.by_ref().take(MAX_QUESTIONS).map(str::to_owned).collect();
        let left_out = distinct.count();
        Self { title, questions, left_out }
    }
}
