//! An HTTP client that does what a browser does on the console's own pages.

use std::collections::BTreeMap;

use legwork_testkit::Legwork;
use reqwest::{Method, RequestBuilder, header::HeaderMap, redirect::Policy};

pub const PROOF: &str = "kept-by-the-script";

pub struct Visitor {
    pub origin: String,
    pub cookie: String,
    pub http: reqwest::Client,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

pub fn client() -> reqwest::ClientBuilder {
    legwork_common::http::client().redirect(Policy::none()).no_proxy()
}

impl Visitor {
    pub fn stranger(legwork: &Legwork) -> Self {
        let http = client().build().unwrap();
        Self { origin: legwork.server.console_url().into(), cookie: String::new(), http }
    }

    pub async fn admin(legwork: &Legwork) -> Self {
        Self::with_key(legwork, &legwork.admin_key()).await
    }

    pub async fn with_key(legwork: &Legwork, key: &str) -> Self {
        let mut visitor = Self::stranger(legwork);
        visitor.sign_in(key).await;
        visitor
    }

    pub async fn sign_in(&mut self, key: &str) -> Page {
        let page = self.post("/sign-in", &[("key", key)]).await;
        self.cookie = page.header("set-cookie").split(';').next().unwrap().into();
        page
    }

    /// With the cookie, and nothing that says where it comes from.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin)).header("cookie", self.cookie.as_bytes())
    }

    pub async fn get(&self, path: &str) -> Page {
        Page::of(self.request(Method::GET, path)).await
    }

    /// The HTML of a page that must exist.
    pub async fn read(&self, path: &str) -> String {
        let page = self.get(path).await;
        assert_eq!(page.status, 200, "{path}: {}", page.html);
        page.html
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        let fields = [fields, &[("proof", PROOF)]].concat();
        Page::of(self.request(Method::POST, path).header("origin", &self.origin).form(&fields)).await
    }

    /// Posts the form on `opened` with these fields typed over.
    pub async fn submit(&self, path: &str, opened: &str, typed: &[(&str, &str)]) -> Page {
        let mut fields = fields(opened);
        fields.extend(typed.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        fields.values_mut().for_each(|value| *value = value.replace('\n', "\r\n"));
        self.post(path, &fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect::<Vec<_>>()).await
    }
}

impl Page {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            html: response.text().await.unwrap(),
        }
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        self.header("location")
    }
}

pub fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

pub fn unescape(html: &str) -> String {
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.iter().fold(html.into(), |text, (entity, character)| text.replace(entity, character))
}

/// What a browser would send for the page's controls.
pub fn fields(html: &str) -> BTreeMap<String, String> {
    let control = |(start, _)| {
        let (tag, content) = html[start..].split_once('>')?;
        let value = match tag.split_whitespace().next()? {
            "<input" if tag.contains("type=\"checkbox\"") => tag.contains(" checked").then_some("on")?,
            "<input" => between(tag, " value=\"", "\"")?,
            "<textarea" => between(content, "\n", "</textarea>")?,
            "<select" => {
                let options = content.split_once("</select>")?.0;
                let chosen = options.split("<option").find(|option| option.contains(" selected>")).unwrap_or(options);
                between(chosen, "value=\"", "\"")?
            }
            _ => return None,
        };
        Some((between(tag, " name=\"", "\"")?.to_owned(), unescape(value)))
    };
    html.match_indices('<').filter_map(control).collect()
}
