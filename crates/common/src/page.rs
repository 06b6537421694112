//! Paging by position, so that a deep page costs the same as the first.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// Leaves room under gRPC's default limit of 4 MiB.
const MAX_PAGE_BYTES: usize = 3 << 20;

pub struct Page {
    size: usize,
    /// The position of the previous page's last item.
    pub after: Option<String>,
    scope: String,
}

impl Page {
    /// `scope` names the list and its filters. A token from another scope is refused.
    pub fn parse(page_size: i32, page_token: &str, scope: impl std::fmt::Debug) -> Result<Self> {
        let size = match page_size {
            ..0 => return Err(Error::invalid("page_size", "must not be negative")),
            0 => 50,
            size => size.min(500) as usize,
        };
        let mut page = Self { size, after: None, scope: format!("{scope:?}") };
        if !page_token.is_empty() {
            let bytes = URL_SAFE_NO_PAD.decode(page_token).unwrap_or_default();
            let position = bytes.get(6..).and_then(|rest| str::from_utf8(rest).ok());
            let position = position.filter(|position| !position.contains('\0') && page.token(position) == page_token);
            page.after = Some(position.ok_or_else(Self::bad_token)?.to_owned());
        }
        Ok(page)
    }

    pub fn bad_token() -> Error {
        Error::invalid("page_token", "is not from this list with these filters; start again without it")
    }

    /// For a list by ascending id: the id to start after.
    pub fn above(&self) -> &str {
        self.after.as_deref().unwrap_or("")
    }

    /// For a list by descending id: the id to start before.
    pub fn below(&self) -> &str {
        self.after.as_deref().unwrap_or("~")
    }

    /// How many rows to fetch: one more than fit, to learn whether more follow.
    pub fn limit(&self) -> i64 {
        self.size as i64 + 1
    }

    /// Cuts the fetched items to the page's count and bytes, and makes the next page's token.
    pub fn finish<M: Message>(&self, mut items: Vec<M>, position: impl Fn(&M) -> String) -> (Vec<M>, String) {
        let mut bytes = 0;
        let fits = |item: &&M| {
            bytes += item.encoded_len();
            bytes <= MAX_PAGE_BYTES
        };
        let count = items.iter().take(self.size).take_while(fits).count().max(1);
        if count >= items.len() {
            return (items, String::new());
        }
        items.truncate(count);
        let token = self.token(&position(&items[count - 1]));
        (items, token)
    }

    fn token(&self, position: &str) -> String {
        let check = Sha256::new().chain_update(&self.scope).chain_update(position).finalize();
        URL_SAFE_NO_PAD.encode([&check[..6], position.as_bytes()].concat())
    }
}
