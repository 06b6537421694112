//! A model that can be called.

use std::sync::Arc;

use crate::{ModelError, Price, Reply, Request, exchange, offline, provider::Provider};

/// Cheap to clone.
#[derive(Clone)]
pub struct Model(Option<Arc<Remote>>);

/// Every model but `offline`.
pub(crate) struct Remote {
    /// As `PROVIDER/NAME`.
    name: String,
    pub provider: Arc<Provider>,
    pub max_output_tokens: Option<u32>,
    price: Option<Price>,
    context_window: Option<u32>,
}

impl Remote {
    /// The provider's own name for it.
    pub fn id(&self) -> &str {
        &self.name[self.provider.name.len() + 1..]
    }
}

impl Model {
    pub(crate) fn offline() -> Self {
        Self(None)
    }

    pub(crate) fn remote(
        name: &str,
        provider: Arc<Provider>,
        price: Option<Price>,
        context_window: Option<u32>,
        max_output_tokens: Option<u32>,
    ) -> Self {
        Self(Some(Arc::new(Remote { name: name.to_owned(), provider, max_output_tokens, price, context_window })))
    }

    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("offline", |remote| &remote.name)
    }

    /// `None` if it is unknown.
    pub fn price(&self) -> Option<Price> {
        self.0.as_ref().map_or(Some(Price::FREE), |remote| remote.price)
    }

    /// In tokens, if it is known.
    pub fn context_window(&self) -> Option<u32> {
        self.0.as_ref()?.context_window
    }

    pub fn has_web_search(&self) -> bool {
        self.0.as_ref().is_some_and(|remote| remote.provider.web_search)
    }

    /// False while a rate limit, met by any call to this provider, is being waited out.
    pub fn is_ready(&self) -> bool {
        self.0.as_ref().is_none_or(|remote| remote.provider.pause_left().is_none())
    }

    /// Returns when the provider's pause is over. Waiters leave it a little apart, so as not to meet the limit again.
    pub async fn ready(&self) {
        while let Some(left) = self.0.as_ref().and_then(|remote| remote.provider.pause_left()) {
            tokio::time::sleep(left.mul_f64(rand::random_range(1.0..1.2))).await;
        }
    }

    /// One attempt. The pieces given to `on_text` add up to the reply's text. Dropping the future closes the
    /// connection.
    pub async fn call(
        &self,
        request: &Request<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, ModelError> {
        match &self.0 {
            Some(remote) => exchange::call(remote, request, on_text).await,
            None => offline::reply(request, on_text),
        }
    }

    /// Checks the address and the key, spending no tokens.
    pub async fn probe(&self) -> Result<String, String> {
        match &self.0 {
            Some(remote) => exchange::probe(remote).await,
            None => Ok("the offline model needs no address or key".to_owned()),
        }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
