//! HTTP to addresses that an owner or a model chose: the outbound rule, and the channel senders that follow it.

mod address;
pub mod channel;
mod rule;

use std::{error::Error, iter::successors};

use legwork_common::{http, text};
use reqwest::{Response, header, redirect};
use url::Url;

use crate::rule::{Refused, Rule};

const MAX_REDIRECTS: usize = 5;

/// An HTTP client that reaches public addresses only, and the hosts that the operator allowed. Cheap to clone.
#[derive(Clone)]
pub struct Outbound {
    rule: Rule,
    client: reqwest::Client,
}

impl Outbound {
    pub fn new(allowed_private_hosts: &[String]) -> anyhow::Result<Self> {
        let rule = Rule::new(allowed_private_hosts)?;
        // A proxy would resolve names itself, out of the rule's sight.
        let client = http::client().no_proxy().dns_resolver(rule.clone()).redirect(redirect::Policy::none()).build()?;
        Ok(Self { rule, client })
    }

    /// Does no I/O. An error continues a sentence that begins with the field's name.
    pub fn check_url(&self, url: &str) -> Result<Url, String> {
        let url = Url::parse(url).map_err(|error| format!("is not a URL such as https://example.com/path: {error}"))?;
        self.rule.check(&url)?;
        Ok(url)
    }

    /// Follows redirects, judging each. The caller sets the deadline.
    pub async fn get(&self, mut url: Url, accept: &str) -> Result<Response, String> {
        self.rule.check(&url).map_err(|problem| format!("the URL {problem}"))?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.client.get(url).header(header::ACCEPT, accept).send().await.map_err(describe)?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            let next = response.url().join(&String::from_utf8_lossy(location.as_bytes()));
            url = next.map_err(|error| format!("a redirect is not a URL: {error}"))?;
            self.rule.check(&url).map_err(|problem| format!("a redirect {problem}"))?;
        }
        Err(format!("there were more than {MAX_REDIRECTS} redirects"))
    }
}

/// Why a request failed, without its URL, whose path may be a credential.
pub fn describe(error: reqwest::Error) -> String {
    match refusal(&error) {
        Some(refused) => format!("the URL {refused}"),
        None => text::causes(&error.without_url()),
    }
}

fn refusal(error: &reqwest::Error) -> Option<&Refused> {
    successors(error.source(), |&cause| cause.source()).find_map(|cause| cause.downcast_ref())
}

/// The first `max_bytes` of a body, counted after decompression, and whether there was more.
pub async fn read_body(mut response: Response, max_bytes: usize) -> Result<(Vec<u8>, bool), String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            body.truncate(max_bytes);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}
