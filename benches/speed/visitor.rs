//! An owner's way in through the CLI, the console and `legwork mcp`. Each answer must hold an expected text.

use anyhow::{Context, Result, ensure};
use legwork_testkit::Legwork;
use reqwest::{header, redirect::Policy};
use serde_json::{Value, json};

use crate::helper::{self, Helper};

pub struct Visitor<'a> {
    legwork: &'a Legwork,
    key: String,
    browser: reqwest::Client,
    cookie: String,
    mcp: Helper,
}

impl<'a> Visitor<'a> {
    pub async fn new(legwork: &'a Legwork, key: &str) -> Result<Self> {
        let console = legwork.server.console_url();
        let browser = legwork_common::http::client().no_proxy().redirect(Policy::none()).build()?;
        let sign_in = browser.post(format!("{console}/sign-in")).header(header::ORIGIN, console).form(&[("key", key)]);
        let signed_in = sign_in.send().await?.error_for_status()?;
        let cookie = signed_in.headers().get(header::SET_COOKIE).context("the console set no cookie")?;
        let cookie = cookie.to_str()?.split(';').take(1).collect();

        let mcp = Helper::start(legwork.command(&["mcp"]).env("LEGWORK_API_KEY", key))?;
        let client = json!({ "name": "bench", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        mcp.ask(&json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }).to_string()).await?;
        mcp.tell(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string()).await?;
        Ok(Self { legwork, key: key.to_owned(), browser, cookie, mcp })
    }

    pub async fn cli(&self, arguments: &[&str], expected: &str) -> Result<String> {
        holding(helper::output(self.legwork.command(arguments).env("LEGWORK_API_KEY", &self.key)).await?, expected)
    }

    pub async fn page(&self, path: &str, expected: &str) -> Result<String> {
        let request = self.browser.get(format!("{}{path}", self.legwork.server.console_url()));
        holding(request.header(header::COOKIE, &self.cookie).send().await?.error_for_status()?.text().await?, expected)
    }

    pub async fn tool(&self, name: &str, arguments: Value, expected: &str) -> Result<String> {
        let call = json!({ "name": name, "arguments": arguments });
        let request = json!({ "jsonrpc": "2.0", "id": rand::random::<u32>(), "method": "tools/call", "params": call });
        holding(self.mcp.ask(&request.to_string()).await?, expected)
    }
}

pub fn holding(text: String, expected: &str) -> Result<String> {
    ensure!(text.contains(expected), "{expected:?} is missing from: {text:.2000}");
    Ok(text)
}
