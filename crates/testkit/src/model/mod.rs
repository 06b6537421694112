//! A scripted model server. It speaks all three dialects and refuses what the real APIs refuse.

mod dialect;
mod reply;
mod request;
mod serve;

use std::sync::Arc;

pub use dialect::Dialect;
use parking_lot::Mutex;
pub use reply::{Reply, Stop};
pub use request::{Call, ModelRequest, Tool, ToolResult, Turn};

use crate::{listener::Listener, wait::Log};

/// The only key that the server takes.
pub const API_KEY: &str = "scripted-key-0123456789abcdef";

type Script = Arc<dyn Fn(&ModelRequest) -> Reply + Send + Sync>;

pub struct ModelServer {
    listener: Listener,
    shared: Arc<Shared>,
}

struct Shared {
    script: Mutex<Script>,
    window: Mutex<Option<u64>>,
    requests: Log<Arc<ModelRequest>>,
    /// The numbers of the requests whose client left before the reply's end.
    abandoned: Log<usize>,
    refusals: Log<String>,
}

/// A script that goes by how many replies the conversation holds, so that any number of runs can follow it and a
/// repeated request gets the same reply. The last reply repeats.
pub fn by_step(replies: impl IntoIterator<Item = Reply>) -> impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static {
    pick(replies.into_iter().collect(), ModelRequest::step)
}

/// A script that goes by order of arrival, for a fault and then its retry. The last reply repeats.
pub fn in_order(replies: impl IntoIterator<Item = Reply>) -> impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static {
    pick(replies.into_iter().collect(), |request| request.number)
}

fn pick(replies: Vec<Reply>, position: fn(&ModelRequest) -> usize) -> impl Fn(&ModelRequest) -> Reply {
    move |request| replies.get(position(request)).or(replies.last()).expect("a script with a reply").clone()
}

impl ModelServer {
    pub async fn start(script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Mutex::new(Arc::new(script)),
            window: Mutex::new(None),
            requests: Log::new(),
            abandoned: Log::new(),
            refusals: Log::new(),
        });
        Self { listener: Listener::start(serve::router(shared.clone())), shared }
    }

    /// `http://127.0.0.1:PORT`, without `/v1`. Under `/open/v1` it asks for no key, as Ollama does.
    pub fn url(&self) -> &str {
        &self.listener.url
    }

    pub fn set_script(&self, script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) {
        *self.shared.script.lock() = Arc::new(script);
    }

    /// Refuses, in each provider's words, a request of more [`ModelRequest::tokens`] than this.
    pub fn set_window(&self, tokens: u64) {
        *self.shared.window.lock() = Some(tokens);
    }

    /// The requests that reached the script, which refused ones do not.
    pub fn requests(&self) -> Vec<Arc<ModelRequest>> {
        self.shared.requests.all()
    }

    /// Waits for the request of that number, counted from 0.
    pub async fn request(&self, number: usize) -> Arc<ModelRequest> {
        self.shared.requests.find(&format!("model request {number}"), |all| all.get(number)).await
    }

    /// Waits for the first request that is `wanted`.
    pub async fn request_where(&self, wanted: impl Fn(&ModelRequest) -> bool) -> Arc<ModelRequest> {
        self.shared.requests.find("a matching model request", |all| all.iter().find(|request| wanted(request))).await
    }

    /// Waits until the client of that request has closed its connection before the reply's end.
    pub async fn closed(&self, number: usize) {
        let what = format!("the client to close model request {number}");
        self.shared.abandoned.find(&what, |all| all.iter().find(|&&closed| closed == number)).await;
    }

    /// Why each refused request was refused.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.refusals.all()
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.listener.connections()
    }
}
