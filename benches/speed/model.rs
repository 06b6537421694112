//! The scripted Messages server that all systems share, as a process of its own.
//!
//! It competes for the cores with the system under test, so it parses no JSON: the prompt names a script, the number
//! of tool results says how far the script has come, and the usual replies are built once.

use std::{borrow::Cow, env, sync::Arc};

use anyhow::{Context, Result};
use legwork_testkit::within;
use memchr::memmem::{self, Finder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
    process::Command,
    sync::{Notify, Semaphore},
};

use crate::helper::Helper;

/// Every script's last reply.
pub const ANSWER: &str = "The three steps are done, and nothing unusual turned up.";
const MARK: &str = "Script: ";
const MAX_STEPS: usize = 1_000;

#[derive(Clone, Copy)]
pub enum Script {
    /// This many `log_progress` calls.
    Steps(usize),
    /// The same, but the first reply waits for [`Model::release`].
    Held(usize),
    /// `recall_memories`, then `store_finding`.
    Research,
}

impl Script {
    pub const W4: Self = Self::Steps(3);

    pub fn prompt(self) -> String {
        match self {
            Self::Steps(steps) => format!("{MARK}S{steps:04}"),
            Self::Held(steps) => format!("{MARK}H{steps:04}"),
            Self::Research => format!("{MARK}R0000"),
        }
    }

    pub fn replies(self) -> usize {
        match self {
            Self::Steps(steps) | Self::Held(steps) => steps + 1,
            Self::Research => 3,
        }
    }

    fn parse(after_mark: &[u8]) -> Option<Self> {
        let steps = str::from_utf8(after_mark.get(1..5)?).ok()?.parse().ok()?;
        match after_mark[0] {
            b'S' => Some(Self::Steps(steps)),
            b'H' => Some(Self::Held(steps)),
            b'R' => Some(Self::Research),
            _ => None,
        }
    }
}

/// The bench's handle on the server.
pub struct Model {
    pub url: String,
    pub process: Helper,
}

impl Model {
    pub async fn start() -> Result<Self> {
        let process = Helper::start(Command::new(env::current_exe()?).args(["model", "--bench"]))?;
        Ok(Self { url: process.hear().await?, process })
    }

    /// Waits until this many more calls are being held.
    pub async fn holding(&self, calls: usize) -> Result<()> {
        within("the runs to reach the model", self.process.ask(&calls.to_string())).await.map(drop)
    }

    pub async fn release(&self) -> Result<()> {
        self.process.ask("release").await.map(drop)
    }
}

/// Prints its address, then serves until stdin closes.
pub async fn serve() -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("http://{}", listener.local_addr()?);
    let server = Arc::new(Server::new());
    let accept = async {
        loop {
            tokio::spawn(server.clone().converse(listener.accept().await?.0));
        }
    };
    tokio::select! {
        failed = accept => failed,
        ended = server.obey() => ended,
    }
}

struct Server {
    progress: Vec<Reply>,
    answer: Reply,
    verdict: Reply,
    mark: Finder<'static>,
    tool_result: Finder<'static>,
    review: Finder<'static>,
    stream: Finder<'static>,
    /// Gains a permit for each call that is held.
    held: Semaphore,
    release: Notify,
}

impl Server {
    fn new() -> Self {
        let progress = |step| Reply::tool(step, "log_progress", &json!({ "message": format!("Step {step} is done.") }));
        let start = json!({ "type": "text", "text": "" });
        Self {
            progress: (0..MAX_STEPS).map(progress).collect(),
            answer: Reply::new(
                "end_turn",
                start,
                ("text", ANSWER.into()),
                &json!({ "type": "text_delta", "text": ANSWER }),
            ),
            verdict: Reply::tool(0, "submit_review", &json!({ "satisfied": true, "feedback": "Good.", "score": 1 })),
            mark: Finder::new(MARK),
            tool_result: Finder::new(r#""tool_result""#),
            review: Finder::new(r#""submit_review""#),
            stream: Finder::new(r#""stream":true"#),
            held: Semaphore::new(0),
            release: Notify::new(),
        }
    }

    async fn obey(&self) -> Result<()> {
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await? {
            match line.parse() {
                Ok(calls) => self.held.acquire_many(calls).await?.forget(),
                Err(_) => self.release.notify_waiters(),
            }
            println!("done");
        }
        Ok(())
    }

    /// Any error closes the connection, and the bench's checks then fail.
    async fn converse(self: Arc<Self>, mut socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let mut request = Vec::with_capacity(16 << 10);
        while socket.read_buf(&mut request).await? > 0 {
            let Some(body) = whole_body(&request) else { continue };
            let reply = self.reply(body).await.context("the request follows no script")?;
            socket.write_all(if self.stream.find(body).is_some() { &reply.streamed } else { &reply.whole }).await?;
            request.clear();
        }
        Ok(())
    }

    async fn reply(&self, body: &[u8]) -> Option<Cow<'_, Reply>> {
        if self.review.find(body).is_some() {
            return Some(Cow::Borrowed(&self.verdict));
        }
        let script = Script::parse(&body[self.mark.find(body)? + MARK.len()..])?;
        let step = self.tool_result.find_iter(body).count();
        if let (Script::Held(_), 0) = (script, step) {
            let released = self.release.notified();
            self.held.add_permits(1);
            released.await;
        }
        Some(match (script, step) {
            _ if step + 1 >= script.replies() => Cow::Borrowed(&self.answer),
            (Script::Research, 0) => Cow::Owned(Reply::tool(0, "recall_memories", &json!({ "query": QUERY }))),
            (Script::Research, _) => {
                Cow::Owned(Reply::tool(1, "store_finding", &json!({ "content": note(rand::random::<u32>() as usize) })))
            }
            _ => Cow::Borrowed(self.progress.get(step)?),
        })
    }
}

/// Finds some of any hundred [`note`]s.
pub const QUERY: &str = "Why was the copper shipment to Lisbon late?";

/// A finding that differs for each number.
pub fn note(number: usize) -> String {
    let goods = ["copper", "coffee", "timber", "cotton", "wheat", "steel", "paper"][number % 7];
    let port = ["Lisbon", "Osaka", "Durban", "Santos", "Gdansk"][number % 5];
    let cause = ["a storm", "a strike", "a customs check"][number % 3];
    format!("The {goods} shipment {number} to {port} was {} days late because of {cause}.", 2 + number % 11)
}

/// `None` until all of it has arrived.
fn whole_body(request: &[u8]) -> Option<&[u8]> {
    let (head, body) = request.split_at(memmem::find(request, b"\r\n\r\n")? + 4);
    let mut headers = str::from_utf8(head).ok()?.lines().filter_map(|line| line.split_once(':'));
    let (_, length) = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?;
    body.get(..length.trim().parse().ok()?)
}

/// One reply as two HTTP responses.
#[derive(Clone)]
struct Reply {
    whole: Vec<u8>,
    streamed: Vec<u8>,
}

impl Reply {
    fn tool(step: usize, name: &str, input: &Value) -> Self {
        let start = json!({ "type": "tool_use", "id": format!("toolu_{step:04}"), "name": name, "input": {} });
        let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
        Self::new("tool_use", start, ("input", input.clone()), &delta)
    }

    /// `start` is the block as it begins, and `delta` streams the value of its `field`.
    fn new(stop_reason: &str, mut start: Value, (field, value): (&str, Value), delta: &Value) -> Self {
        let usage = json!({ "input_tokens": 1_500, "output_tokens": 40 });
        let mut message = json!({
            "id": "msg_scripted", "type": "message", "role": "assistant", "model": "scripted",
            "content": [], "stop_reason": null, "usage": usage,
        });
        let events = [
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": start }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ];
        let event = |data: Value| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default());
        start[field] = value;
        message["content"] = json!([start]);
        message["stop_reason"] = stop_reason.into();
        Self {
            whole: response("application/json", &message.to_string()),
            streamed: response("text/event-stream", &events.map(event).concat()),
        }
    }
}

fn response(media_type: &str, body: &str) -> Vec<u8> {
    format!("HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}
