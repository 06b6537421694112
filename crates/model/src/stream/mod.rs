//! From the bytes of a response to a reply, with no I/O.

mod draft;
mod sse;
#[cfg(test)]
mod tests;

pub(crate) use draft::Draft;
use legwork_common::text;

use crate::{Reply, Stop, Usage, dialect::Dialect, failure::Failure, json};

/// One dialect's reading of a stream's events.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure>;

    /// Gives the draft its calls, and returns why the reply stopped and its blocks as a JSON array.
    fn finish(self: Box<Self>, draft: &mut Draft) -> Result<(Stop, String), Failure>;
}

pub(crate) struct Reader<'a> {
    splitter: sse::Splitter,
    decoder: Box<dyn Decoder>,
    draft: Draft<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(dialect: Dialect, on_text: &'a mut (dyn FnMut(&str) + Send)) -> Self {
        Self { splitter: sse::Splitter::default(), decoder: dialect.decoder(), draft: Draft::new(on_text) }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Failure> {
        self.splitter.push(chunk, |data| {
            if self.draft.is_whole {
                return Ok(());
            }
            let data = String::from_utf8_lossy(data);
            self.decoder.event(&text::mend_json(&data), &mut self.draft)
        })
    }

    pub fn is_whole(&self) -> bool {
        self.draft.is_whole
    }

    /// What the provider has reported so far.
    pub fn usage(&self) -> Usage {
        self.draft.usage
    }

    pub fn finish(self) -> Result<Reply, Failure> {
        let Self { decoder, mut draft, .. } = self;
        let (stop, raw) = decoder.finish(&mut draft)?;
        let stop = match (stop, draft.calls.is_empty()) {
            // Gemini and others report a plain stop after calls.
            (Stop::Finished, false) => Stop::ToolUse,
            // Its text is the preamble to a call that was lost, and must not pass for an answer.
            (Stop::ToolUse, true) => return Err(Failure::passing("the reply stopped for a tool call but held none")),
            (Stop::Refused(why), _) => Stop::Refused(text::shorten(&why, 2_000).into_owned()),
            (stop, _) => stop,
        };
        let raw = json::elements(&raw).is_some().then_some(raw);
        Ok(Reply { text: draft.text, calls: draft.calls, raw, stop, usage: draft.usage, sources: draft.sources })
    }
}
