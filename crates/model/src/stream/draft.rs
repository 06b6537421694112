//! The part of a reply that is the same in every dialect, and the limits on its size.

use legwork_common::{id, text};

use crate::{Source, ToolCall, Usage, failure::Failure};

/// Text and arguments travel together in one event of a run, under gRPC's 4 MiB.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;
/// Thinking and search results, which are kept only to be sent back.
const MAX_OTHER_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 256;
const MAX_SOURCES: usize = 200;
const MAX_URL_BYTES: usize = 2_048;
const MAX_LABEL_CHARS: usize = 200;

pub(crate) struct Draft<'a> {
    pub usage: Usage,
    /// The provider's last event has arrived.
    pub is_whole: bool,
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) sources: Vec<Source>,
    on_text: &'a mut (dyn FnMut(&str) + Send),
    paragraph_due: bool,
    argument_bytes: usize,
    other_bytes: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(on_text: &'a mut (dyn FnMut(&str) + Send)) -> Self {
        Self {
            usage: Usage::default(),
            is_whole: false,
            text: String::new(),
            calls: Vec::new(),
            sources: Vec::new(),
            on_text,
            paragraph_due: false,
            argument_bytes: 0,
            other_bytes: 0,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn say(&mut self, piece: &str) -> Result<(), Failure> {
        if piece.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.paragraph_due) {
            self.say("\n\n")?;
        }
        if self.text.len() + piece.len() > MAX_TEXT_BYTES {
            return Err(Failure::too_large("the reply's text", MAX_TEXT_BYTES));
        }
        self.text.push_str(piece);
        (self.on_text)(piece);
        Ok(())
    }

    /// Keeps the text before a search from running into the text after it.
    pub fn end_paragraph(&mut self) {
        self.paragraph_due = !self.text.is_empty() && !self.text.ends_with('\n');
    }

    pub fn count_arguments(&mut self, bytes: usize) -> Result<(), Failure> {
        count(&mut self.argument_bytes, bytes, MAX_ARGUMENT_BYTES, "the text of the reply's tool calls")
    }

    pub fn count_other(&mut self, bytes: usize) -> Result<(), Failure> {
        count(&mut self.other_bytes, bytes, MAX_OTHER_BYTES, "the reply")
    }

    /// Refuses a reply that has begun more calls or blocks than any model makes.
    pub fn check_parts(&self, begun: usize) -> Result<(), Failure> {
        const MAX_PARTS: usize = 4_096;
        if begun < MAX_PARTS {
            Ok(())
        } else {
            Err(Failure::permanent(format!("the reply has over {MAX_PARTS} parts")))
        }
    }

    /// Adds a finished call, under a new id if its own could not pair it with a result.
    pub fn call(&mut self, id: &str, name: &str, arguments: &str) -> Result<&ToolCall, Failure> {
        if self.calls.len() == MAX_CALLS {
            return Err(Failure::permanent(format!("the reply has over {MAX_CALLS} tool calls")));
        }
        let usable = !id.is_empty() && id.len() <= 1_024 && self.calls.iter().all(|call| call.id != id);
        Ok(self.calls.push_mut(ToolCall {
            id: if usable { id.to_owned() } else { id::random("call_", 16) },
            name: text::head(name, MAX_LABEL_CHARS).to_owned(),
            arguments: text::mend_json(arguments).into_owned(),
        }))
    }

    /// Notes a page that a search found or the text cites. Once the list is full, a cited page takes another's place.
    pub fn source(&mut self, page: &serde_json::Value, cited: bool) {
        let Some(url) = page["url"].as_str().filter(|url| url.len() <= MAX_URL_BYTES) else { return };
        let title = text::shorten(page["title"].as_str().unwrap_or_default(), MAX_LABEL_CHARS).into_owned();
        if let Some(known) = self.sources.iter_mut().find(|known| known.url == url) {
            known.cited |= cited;
            if known.title.is_empty() {
                known.title = title;
            }
            return;
        }
        if self.sources.len() == MAX_SOURCES {
            let Some(spare) = self.sources.iter().rposition(|known| cited && !known.cited) else { return };
            self.sources.remove(spare);
        }
        self.sources.push(Source { url: url.to_owned(), title, cited });
    }
}

fn count(total: &mut usize, bytes: usize, limit: usize, what: &str) -> Result<(), Failure> {
    *total += bytes;
    if *total > limit { Err(Failure::too_large(what, limit)) } else { Ok(()) }
}
