//! What the offline model found, as a report and as a finding.

use std::{collections::BTreeSet, fmt::Write, path::Path};

use legwork_common::text;
use serde_json::{Value, json};

use super::{HITS_WEIGHED, assignment::Assignment, memories::Hit, passages};

pub(super) const NOTHING_FOUND: &str = "Nothing was found in memory";
const NOTICE: &str = "*Written by the `offline` model, which is no language model: it searched memory for each \
question and quoted the closest passages. For a reasoned answer, run the task with a real model.*";

/// A finding begins `Offline digest of “TITLE”:`, by which later runs know it from a source.
const FINDING_START: &str = "Offline digest of “";
const FINDING_TITLE_END: &str = "”:";
/// Short enough for `recall_memories` to show it whole.
const FINDING_CHARS: usize = 1_200;
const QUOTES_PER_QUESTION: usize = 3;
const RELATED_SHOWN: usize = 3;

pub(super) struct Digest<'a> {
    task: &'a Assignment,
    found: &'a [Vec<Hit<'a>>],
    /// For each question, best first.
    quotes: Vec<Vec<Quote<'a>>>,
}

struct Quote<'a> {
    hit: &'a Hit<'a>,
    text: String,
}

pub(super) fn title_of_finding<'a>(hit: &Hit<'a>) -> Option<&'a str> {
    Some(hit.text.strip_prefix(FINDING_START)?.split_once(FINDING_TITLE_END)?.0)
}

fn sources<'a>(hits: &'a [Hit<'a>]) -> impl Iterator<Item = &'a Hit<'a>> {
    hits.iter().filter(|hit| title_of_finding(hit).is_none()).take(HITS_WEIGHED)
}

/// A search by meaning returns something for any question, so a hit is quoted only if it shares words with it.
fn best_quotes<'a>(question: &str, hits: &'a [Hit<'a>]) -> Vec<Quote<'a>> {
    let wanted = passages::terms(question);
    let shared = |text: &str| &passages::terms(text) & &wanted;
    let hits: Vec<_> = sources(hits).map(|hit| (hit, shared(hit.text))).collect();
    // A word that every hit has says little about any of them.
    let rarity = |term: &String| 1.0 / (hits.iter().filter(|(_, terms)| terms.contains(term)).count() as f64 + 1.0);
    let weight = |terms: &BTreeSet<String>| terms.iter().map(rarity).sum::<f64>();
    let best = hits.iter().map(|(_, terms)| weight(terms)).fold(0.0, f64::max);
    // Of the hits that come near the best, the search's own order decides.
    let good = hits.iter().filter(|(_, terms)| !terms.is_empty() && weight(terms) >= best * 0.4);
    let good = good.take(QUOTES_PER_QUESTION);
    good.map(|&(hit, _)| Quote { hit, text: passages::quote(hit.text, |sentence| weight(&shared(sentence))) }).collect()
}

impl<'a> Digest<'a> {
    pub fn new(task: &'a Assignment, found: &'a [Vec<Hit<'a>>]) -> Self {
        let quotes = task.questions.iter().zip(found).map(|(question, hits)| best_quotes(question, hits)).collect();
        Self { task, found, quotes }
    }

    /// The memories that it would quote, and those that it has seen only a summary of.
    pub fn worth_reading(&self) -> Vec<&'a str> {
        let unread = self.found.iter().flat_map(|hits| sources(hits)).filter(|hit| !hit.is_whole);
        distinct(self.quoted().into_iter().chain(unread)).iter().map(|hit| hit.id).collect()
    }

    pub fn report(&self) -> String {
        let mut report = format!("# {}\n\n{NOTICE}\n", plain(&self.task.title));
        for (question, quotes) in self.answered() {
            let _ = writeln!(report, "\n## {}\n", plain(question));
            for Quote { hit, text } in quotes {
                let name = Path::new(hit.source).file_name().filter(|_| hit.source.starts_with('/'));
                let name = name.and_then(|name| name.to_str()).unwrap_or(hit.source);
                let source = if name.is_empty() { String::new() } else { format!(" ({})", plain(name)) };
                let _ = writeln!(report, "- {} [#{}]{source}", plain(text), hit.id);
            }
        }
        let mut section = |heading: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let _ = writeln!(report, "\n## {heading}\n\n- {}", lines.join("\n- "));
            }
        };
        let open = self.task.questions.iter().zip(&self.quotes).filter(|(_, quotes)| quotes.is_empty());
        section(&format!("{NOTHING_FOUND} for"), open.map(|(question, _)| plain(question)).collect());
        let related = self.findings().filter(|&(_, title)| title != self.task.title).take(RELATED_SHOWN);
        section("Earlier findings", related.map(|(hit, title)| format!("{} [#{}]", plain(title), hit.id)).collect());
        if self.task.left_out > 0 {
            let _ = writeln!(report, "\nThe task's last {} questions were not looked up.", self.task.left_out);
        }
        report.truncate(report.trim_end().len());
        report
    }

    pub fn summary(&self) -> String {
        let (answered, asked) = (self.answered().count(), self.task.questions.len());
        match self.quoted().len() {
            0 => format!("{NOTHING_FOUND}."),
            1 => format!("Quoted 1 memory for {answered} of {asked} questions."),
            memories => format!("Quoted {memories} memories for {answered} of {asked} questions."),
        }
    }

    /// The arguments of `store_finding`. A changed finding replaces that of the same title, so that none goes stale.
    pub fn finding(&self) -> Option<Value> {
        let heading = format!("{FINDING_START}{}{FINDING_TITLE_END}", self.task.title);
        let room = FINDING_CHARS.saturating_sub(heading.chars().count()).checked_div(self.answered().count())?;
        let mut content = heading.clone();
        for (_, quotes) in self.answered() {
            let _ = write!(content, "\n{}", text::shorten(&plain(&quotes[0].text), room.saturating_sub(1)));
        }
        let mut finding = json!({"content": content, "tags": ["offline"], "type": "episodic"});
        let earlier = self.findings().find(|&(_, title)| title == self.task.title);
        if let Some((earlier, _)) = earlier.filter(|(earlier, _)| earlier.text != content) {
            finding["supersedes"] = earlier.id.into();
        }
        Some(finding)
    }

    fn answered(&self) -> impl Iterator<Item = (&String, &Vec<Quote<'a>>)> {
        self.task.questions.iter().zip(&self.quotes).filter(|(_, quotes)| !quotes.is_empty())
    }

    fn quoted(&self) -> Vec<&'a Hit<'a>> {
        distinct(self.quotes.iter().flatten().map(|quote| quote.hit))
    }

    /// Its own earlier findings that share words with a question, with their titles.
    fn findings(&self) -> impl Iterator<Item = (&'a Hit<'a>, &'a str)> {
        let related = self.task.questions.iter().zip(self.found).flat_map(|(question, hits)| {
            let wanted = passages::terms(question);
            let own = hits.iter().filter(|hit| title_of_finding(hit).is_some());
            own.filter(move |hit| !passages::terms(&hit.text[FINDING_START.len()..]).is_disjoint(&wanted))
        });
        distinct(related).into_iter().filter_map(|hit| Some((hit, title_of_finding(hit)?)))
    }
}

fn distinct<'a>(hits: impl Iterator<Item = &'a Hit<'a>>) -> Vec<&'a Hit<'a>> {
    let mut seen = BTreeSet::new();
    hits.filter(|hit| seen.insert(hit.id)).collect()
}

/// A citation inside quoted text is not the report's own.
fn plain(text: &str) -> String {
    text.replace("[#m_", "[m_")
}
