//! The built-in tools that do I/O. To add one, write a file like `read_memory.rs` and name it below.

mod fetch_url;
mod get_market_data;
mod read_memory;
mod recall_memories;
mod store_finding;

use std::sync::LazyLock;

use futures::future::BoxFuture;

use crate::{Context, Definition, Outcome, Toolbox, definition::Arguments, journal};

static TOOLS: LazyLock<Vec<(Definition, Runner)>> = LazyLock::new(|| {
    vec![
        entry::<recall_memories::RecallMemories>(),
        entry::<read_memory::ReadMemory>(),
        entry::<store_finding::StoreFinding>(),
        entry::<get_market_data::GetMarketData>(),
        entry::<fetch_url::FetchUrl>(),
    ]
});

trait Tool: Arguments + Send {
    /// An error is shown to the model, so it says what to do instead.
    fn run(self, toolbox: &Toolbox, context: &Context) -> impl Future<Output = Result<Outcome, String>> + Send;
}

type Runner = for<'a> fn(&'a Definition, &'a str, &'a Toolbox, &'a Context) -> BoxFuture<'a, Result<Outcome, String>>;

fn entry<T: Tool>() -> (Definition, Runner) {
    let runner: Runner = |definition, arguments, toolbox, context| {
        Box::pin(async move { definition.parse::<T>(arguments)?.run(toolbox, context).await })
    };
    (Definition::of::<T>(), runner)
}

/// Every built-in tool, the journal's too.
pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    static JOURNAL: LazyLock<[Definition; 3]> = LazyLock::new(journal::definitions);
    TOOLS.iter().map(|(definition, _)| definition).chain(JOURNAL.iter())
}

pub fn runner(name: &str) -> Option<Runner> {
    TOOLS.iter().find(|(definition, _)| definition.name == name).map(|(_, runner)| *runner)
}
