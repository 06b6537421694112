//! One attempt to send a message to a channel. Retrying is the caller's job.

mod chat;
mod mrkdwn;
mod webhook;

use std::time::Duration;

use jiff::Timestamp;
use legwork_common::{http, text};
use reqwest::{Response, StatusCode};
use serde::{Deserialize, Serialize};
pub use webhook::new_secret;

use crate::{Outbound, describe, read_body, refusal};

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Webhook,
    Slack,
    Discord,
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub url: &'a str,
    pub format: Format,
    pub secret: &'a str,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    /// Such as `run.succeeded`.
    pub kind: String,
    pub time: Timestamp,
    /// A chat message's first line.
    pub headline: String,
    /// A chat message's body, as Markdown.
    pub text: String,
    /// A webhook's `data`.
    pub data: serde_json::Value,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SendError {
    /// Never holds the URL's path, which for a chat webhook is a credential.
    pub message: String,
    /// Trying again cannot help.
    pub permanent: bool,
    pub retry_after: Option<Duration>,
}

impl SendError {
    fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: true, retry_after: None }
    }
}

pub async fn send(
    outbound: &Outbound,
    target: Target<'_>,
    delivery_id: &str,
    message: &Message,
) -> Result<(), SendError> {
    let url = outbound.check_url(target.url).map_err(|problem| SendError::permanent(format!("the URL {problem}")))?;
    let request = outbound.client.post(url).timeout(TIMEOUT);
    let request = match target.format {
        Format::Webhook => webhook::signed(request, target.secret, delivery_id, message)?,
        Format::Slack => request.json(&chat::slack(message)),
        // Without `wait`, Discord reports success also for a message that it then drops.
        Format::Discord => request.query(&[("wait", "true")]).json(&chat::discord(message)),
    };
    match request.send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(rejection(target.format, response).await),
        Err(error) => {
            Err(SendError { permanent: refusal(&error).is_some(), message: describe(error), retry_after: None })
        }
    }
}

async fn rejection(format: Format, response: Response) -> SendError {
    let status = response.status();
    let in_header = http::retry_after(response.headers(), Timestamp::now());
    let (body, _) = read_body(response, 4_096).await.unwrap_or_default();
    let retry_after = in_header.into_iter().chain(wait_in_body(format, &body)).min();
    let mut message = format!("the receiver answered {status}");
    if status.is_redirection() {
        message.push_str("; redirects are not followed, so give the channel the final URL");
    } else if let Some(reason) = chat_reason(format, body) {
        message.push_str(&format!(" ({reason})"));
    }
    SendError { message, permanent: is_permanent(format, status), retry_after }
}

/// Discord states the wait twice. At a URL without an API version, which is what it hands out, `Retry-After` can be in
/// milliseconds, so the shorter of the two is the one in seconds.
fn wait_in_body(format: Format, body: &[u8]) -> Option<Duration> {
    let body: serde_json::Value = serde_json::from_slice(body).ok().filter(|_| format == Format::Discord)?;
    http::wait(body["retry_after"].as_f64()?)
}

/// Slack answers with a code such as `channel_is_archived`, Discord with a `message`. Other bodies may echo the URL.
fn chat_reason(format: Format, body: Vec<u8>) -> Option<String> {
    let reason = match format {
        Format::Webhook => return None,
        Format::Slack => String::from_utf8(body).ok()?,
        Format::Discord => serde_json::from_slice::<serde_json::Value>(&body).ok()?["message"].as_str()?.to_owned(),
    };
    let plain = !reason.is_empty() && reason.chars().all(|c| c.is_ascii_alphabetic() || " _.".contains(c));
    plain.then(|| text::shorten(&reason, 100).into_owned())
}

/// Standard Webhooks retries every failure but 410, since a receiver in mid-deployment answers anything. Slack and
/// Discord mean their 4xx, and Discord bans senders that repeat them.
fn is_permanent(format: Format, status: StatusCode) -> bool {
    match format {
        Format::Webhook => status == StatusCode::GONE,
        Format::Slack | Format::Discord => !status.is_server_error() && !matches!(status.as_u16(), 408 | 425 | 429),
    }
}
