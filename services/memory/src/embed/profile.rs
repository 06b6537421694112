//! What is known of particular models: the prefixes they were trained with, and what they make of unrelated text.

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub query_prefix: String,
    pub passage_prefix: String,
    /// The cosine below which a query is taken to be about something else. `None` where it was not measured.
    pub floor: Option<f32>,
}

impl Profile {
    /// `name` is a hub name, a folder or a provider's name for a model.
    pub fn of(name: &str) -> Self {
        let name = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        let has = |part: &str| name.split(['-', '_', ':']).any(|word| word == part);
        let (query, passage) = if has("e5") {
            ("query: ", "passage: ")
        } else if has("nomic") {
            ("search_query: ", "search_document: ")
        } else if has("bge") && has("en") || has("mxbai") {
            ("Represent this sentence for searching relevant passages: ", "")
        } else {
            ("", "")
        };
        let floor = (name == "e5-small-v2").then_some(0.79);
        Self { query_prefix: query.into(), passage_prefix: passage.into(), floor }
    }
}
