//! Server-sent events: from chunks of bytes to each event's data, in bounded memory.

use crate::failure::Failure;

const MAX_EVENT_BYTES: usize = 16 << 20;

/// Every dialect names an event's kind inside its data, so the other fields are skipped.
#[derive(Default)]
pub(super) struct Splitter {
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    data: Vec<u8>,
}

impl Splitter {
    pub fn push(&mut self, chunk: &[u8], mut on_data: impl FnMut(&[u8]) -> Result<(), Failure>) -> Result<(), Failure> {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            if self.partial.len() + self.data.len() + piece.len() > MAX_EVENT_BYTES {
                return Err(Failure::too_large("one event of the reply", MAX_EVENT_BYTES));
            }
            let whole = piece.ends_with(b"\n");
            if !whole || !self.partial.is_empty() {
                self.partial.extend_from_slice(piece);
            }
            if !whole {
                break;
            }
            let line = if self.partial.is_empty() { piece } else { &self.partial }.trim_ascii_end();
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            } else if line.is_empty() {
                let data = self.data.trim_ascii();
                if !data.is_empty() {
                    on_data(data)?;
                }
                self.data.clear();
            }
            self.partial.clear();
        }
        Ok(())
    }
}
