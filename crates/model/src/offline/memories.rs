//! Memories as the tools print them.

const SUMMARY_ONLY: &str = "\n(Summary only.";

pub(super) struct Hit<'a> {
    pub id: &'a str,
    pub source: &'a str,
    pub text: &'a str,
    pub is_whole: bool,
}

/// The hits in a result of `recall_memories`, each a block that begins `[#m_…] (type, date, source)`.
pub(super) fn parse(output: &str) -> impl Iterator<Item = Hit<'_>> {
    output.split("\n\n").filter_map(|block| {
        let (id, rest) = block.strip_prefix("[#")?.split_once("] (")?;
        let mut depth = 1;
        let closes = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        let end = rest.lines().next()?.find(closes).or_else(|| rest.find(')'))?;
        let (source, text) = (rest[..end].splitn(3, ", ").nth(2).unwrap_or_default(), rest[end + 1..].trim());
        let summary = text.rsplit_once(SUMMARY_ONLY).map(|(summary, _)| summary);
        Some(Hit { id, source, text: summary.unwrap_or(text), is_whole: summary.is_none() })
    })
}

impl<'a> Hit<'a> {
    /// Takes the text from a result of `read_memory`.
    pub fn read(&mut self, output: &'a str) {
        if let Some((_, content)) = output.split_once("\n\n") {
            (self.text, self.is_whole) = (content, true);
        }
    }
}
