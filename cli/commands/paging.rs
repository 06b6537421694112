//! The API's paged lists as streams.

use clap::Args;
use futures::{Stream, StreamExt, TryStreamExt};
use tonic::Status;

use crate::terminal::{Listed, Printer, note};

/// The items of a list call, as a stream. Pages are as large as the request says, or else as large as can be.
macro_rules! pages {
    ($service:expr, $call:ident, $request:expr, $items:ident) => {{
        let mut first = $request;
        if first.page_size == 0 {
            first.page_size = 500;
        }
        let pages = futures::stream::try_unfold(($service, Some(first)), |(mut service, request)| async move {
            let Some(mut request) = request else { return Ok::<_, tonic::Status>(None) };
            let page = service.$call(request.clone()).await?.into_inner();
            request.page_token = page.next_page_token;
            let next = (!request.page_token.is_empty()).then_some(request);
            Ok(Some((futures::stream::iter(page.$items.into_iter().map(Ok::<_, tonic::Status>)), (service, next))))
        });
        futures::TryStreamExt::try_flatten(pages)
    }};
}
pub(crate) use pages;

pub async fn all<T>(items: impl Stream<Item = Result<T, Status>>) -> anyhow::Result<Vec<T>> {
    Ok(items.try_collect().await?)
}

#[derive(Args, Debug)]
pub struct Limit {
    /// The most to list
    #[arg(short = 'L', long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// List all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Limit {
    /// One more than is shown, to learn whether there are more.
    pub fn page_size(&self) -> i32 {
        if self.all { 0 } else { self.limit.min(499) as i32 + 1 }
    }

    pub async fn print<T: Listed>(
        &self,
        printer: Printer,
        items: impl Stream<Item = Result<T, Status>>,
    ) -> anyhow::Result<()> {
        let limit = if self.all { usize::MAX } else { self.limit as usize };
        let items = all(items.take(limit.saturating_add(1))).await?;
        printer.list(&items[..items.len().min(limit)])?;
        if items.len() > limit {
            note(format!("These are the first {limit}; --limit or --all shows more."));
        }
        Ok(())
    }
}
