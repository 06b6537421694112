//! What a provider's error means: try again, shorten the conversation, or give up.

use std::time::Duration;

use legwork_common::{http, text};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::Fault;

#[derive(Debug, PartialEq)]
pub(crate) struct Failure {
    pub kind: Fault,
    /// May hold the key.
    pub message: String,
    /// It concerns every call to this provider.
    pub is_rate_limit: bool,
}

impl Failure {
    pub fn passing(message: impl Into<String>) -> Self {
        Self { kind: Fault::Passing { retry_after: None }, message: message.into(), is_rate_limit: false }
    }

    pub fn permanent(message: impl Into<String>) -> Self {
        Self { kind: Fault::Permanent, message: message.into(), is_rate_limit: false }
    }

    pub fn too_large(what: &str, limit: usize) -> Self {
        Self::permanent(format!("{what} is larger than the limit of {} MiB", limit >> 20))
    }

    pub fn cut() -> Self {
        Self::passing("the stream ended before the reply did")
    }

    pub fn unknown_stop(reason: &str) -> Self {
        Self::permanent(format!("the reply stopped for a reason that is no success: {reason:?}"))
    }

    /// An error status, with its headers and body.
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        if status.is_redirection() {
            return Self::permanent(format!(
                "HTTP {status}: Legwork follows no redirect; set the provider's base URL to the final address"
            ));
        }
        let mut failure = Report::parse(body).judge(Some(status.as_u16()));
        match (header(headers, "x-should-retry"), &failure.kind) {
            (Some("false"), Fault::Passing { .. }) => failure = Self::permanent(failure.message),
            (Some("true"), Fault::Permanent) if status != StatusCode::TOO_MANY_REQUESTS => {
                failure = Self::passing(failure.message);
            }
            _ => {}
        }
        if let Fault::Passing { retry_after } = &mut failure.kind {
            *retry_after = wait_asked_for(headers);
        }
        let separator = if failure.message.is_empty() { "" } else { ": " };
        failure.message = format!("HTTP {}{separator}{}", status.as_u16(), failure.message);
        failure
    }

    /// An error that follows HTTP 200.
    pub fn from_event(data: &str) -> Self {
        let report = Report::parse(data);
        report.judge(report.implied_status())
    }
}

impl From<serde_json::Error> for Failure {
    /// The parser's own message would quote the reply, which has no place in a log.
    fn from(error: serde_json::Error) -> Self {
        Self::passing(format!("an event of the reply is malformed at column {}", error.column()))
    }
}

/// The error object of any provider.
struct Report {
    error: Value,
    message: String,
}

impl Report {
    const SPENT: [&str; 5] = [
        "insufficient_quota",
        "credit_balance_exhausted",
        "spend_limit_exceeded",
        "billing_not_active",
        "enforced_spend_limit_reached",
    ];
    /// Each is followed by the window, where the provider names it.
    const OVERFLOW: [(&str, &str); 6] = [
        ("prompt is too long", ">"),
        ("exceed context limit", ">"),
        ("maximum context length", "maximum context length"),
        ("maximum number of tokens allowed", "tokens allowed"),
        ("exceeds the available context size", "context size"),
        ("exceeds the context window", "window of"),
    ];

    fn parse(body: &str) -> Self {
        let whole = serde_json::from_str(&text::mend_json(body)).unwrap_or(Value::Null);
        let places = ["/error", "/0/error", "/response/error", "/choices/0/error"];
        let error = places.iter().find_map(|at| whole.pointer(at).filter(|error| !error.is_null())).unwrap_or(&whole);
        let words = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message = words.unwrap_or(body).trim().to_owned();
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        Self { error: error.clone(), message: text::without_nul(message) }
    }

    fn is_any(&self, endings: &[&str]) -> bool {
        let labels = [&self.error["type"], &self.error["code"], &self.error["details"]["error_code"]];
        labels.into_iter().filter_map(Value::as_str).any(|label| endings.iter().any(|ending| label.ends_with(ending)))
    }

    fn implied_status(&self) -> Option<u16> {
        const REFUSED: [&str; 7] = [
            "invalid_request_error",
            "invalid_prompt",
            "authentication_error",
            "invalid_api_key",
            "permission_error",
            "billing_error",
            "not_found_error",
        ];
        let code = &self.error["code"];
        let number = code.as_u64().or_else(|| code.as_str()?.parse().ok()).filter(|code| (400..600).contains(code));
        let by_label = || {
            let limited = self.is_any(&["rate_limit_error", "rate_limit_exceeded"]);
            if limited { Some(429) } else { self.is_any(&REFUSED).then_some(400) }
        };
        number.map(|code| code as u16).or_else(by_label)
    }

    fn judge(&self, status: Option<u16>) -> Failure {
        let kind = match (status, self.overflow()) {
            _ if self.is_any(&Self::SPENT) => Fault::Permanent,
            (_, Some(overflow)) => overflow,
            // Too many bytes rather than tokens, but a shorter conversation is the cure for both.
            (Some(413), _) => Fault::Overflow { window: None },
            (None | Some(408 | 409 | 429 | 500..), _) => Fault::Passing { retry_after: None },
            _ => Fault::Permanent,
        };
        let is_rate_limit = status == Some(429) && matches!(kind, Fault::Passing { .. });
        Failure { kind, message: self.message.clone(), is_rate_limit }
    }

    fn overflow(&self) -> Option<Fault> {
        let message = self.message.to_lowercase();
        let phrase = Self::OVERFLOW.iter().find(|(phrase, _)| message.contains(phrase));
        if phrase.is_none() && !self.is_any(&["context_length_exceeded", "exceed_context_size_error"]) {
            return None;
        }
        let in_words = phrase.and_then(|(_, marker)| {
            let after = message.split_once(marker)?.1.trim_start_matches([' ', '(']).trim_start_matches("is ");
            let digits = after.chars().take_while(|c| c.is_ascii_digit() || *c == ',');
            digits.filter(char::is_ascii_digit).collect::<String>().parse().ok()
        });
        let window = self.error["n_ctx"].as_u64().and_then(|tokens| u32::try_from(tokens).ok()).or(in_words);
        Some(Fault::Overflow { window: window.filter(|&tokens| tokens > 0) })
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn wait_asked_for(headers: &HeaderMap) -> Option<Duration> {
    let millis = header(headers, "retry-after-ms").and_then(|millis| millis.parse::<f64>().ok());
    millis.and_then(|millis| http::wait(millis / 1e3)).or_else(|| http::retry_after(headers, jiff::Timestamp::now()))
}
