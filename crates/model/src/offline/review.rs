//! The offline model as a reviewer: it checks citations, and cannot judge meaning.

use serde_json::{Value, json};

use super::{digest::NOTHING_FOUND, passages};

const RULE: &str = "The offline reviewer is no language model. It approves an output in which every line that cites \
a memory shares words with that memory, or one that cites none and says that nothing was found in memory.";

/// What a run shows in place of a memory that does not exist.
const MISSING: &str = "(There is no such memory.)";

/// The arguments of `submit_review`.
pub(super) fn verdict(prompt: &str) -> Value {
    let (output, rest) = framed(framed(prompt, "task").1, "output");
    let (memories, _) = framed(rest, "memories");
    let (mut cited, mut unsupported) = (0, Vec::new());
    for line in output.lines() {
        for (_, id) in legwork_common::citation::find(line) {
            let claim = passages::terms(line);
            // A citation on a line of its own leaves no claim to compare.
            let is_bare = claim.iter().all(|term| term.starts_with("m_"));
            cited += 1;
            if !text_of(id, memories).is_some_and(|text| is_bare || !passages::terms(text).is_disjoint(&claim)) {
                unsupported.push(id);
            }
        }
    }
    let (satisfied, finding) = match (cited, unsupported.first()) {
        (_, Some(id)) => (false, format!("The memory {id} does not bear out the line that cites it.")),
        (0, _) if output.to_lowercase().contains(&NOTHING_FOUND.to_lowercase()) => {
            (true, "The output says that nothing was found.".to_owned())
        }
        (0, _) => (false, "The output cites no memory.".to_owned()),
        _ => (true, "Every citation checks out.".to_owned()),
    };
    json!({"satisfied": satisfied, "feedback": format!("{finding} {RULE}")})
}

/// What stands between `<tag>` and `</tag>`, and what follows.
fn framed<'a>(text: &'a str, tag: &str) -> (&'a str, &'a str) {
    let inside = text.split_once(&format!("<{tag}>")).and_then(|(_, rest)| rest.split_once(&format!("</{tag}>")));
    inside.unwrap_or(("", text))
}

fn text_of<'a>(id: &str, memories: &'a str) -> Option<&'a str> {
    let text = memories.split("\n[#").find_map(|memory| memory.strip_prefix(id)?.strip_prefix(']'))?;
    (text.trim() != MISSING).then_some(text)
}
