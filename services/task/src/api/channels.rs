//! `ChannelService`.

use legwork_common::{Error, check, page::Page};
use legwork_proto::{
    task::{channel::Format, channel_service_server::ChannelService, *},
    time,
};
use tonic::Request;

use super::{Api, Reply, open, reply};
use crate::store::{channels, outbox};

#[tonic::async_trait]
impl ChannelService for Api {
    async fn create_channel(&self, request: Request<CreateChannelRequest>) -> Reply<Channel> {
        let (caller, request) = open(request)?;
        let Channel { id, url, format, .. } =
            request.channel.ok_or_else(|| Error::invalid("channel", "is required"))?;
        check::name("channel.id", &id)?;
        check::required("url", &url, 2_000)?;
        let format = check::known::<Format>("format", format)?.max(Format::Webhook);
        let channel = Channel {
            url: self.app.outbound.check_url(&url).map_err(|problem| Error::invalid("url", problem))?.into(),
            format: format.into(),
            secret: if format == Format::Webhook { legwork_outbound::channel::new_secret() } else { String::new() },
            create_time: Some(time::from_micros(self.app.clock.micros())),
            id,
        };
        match channels::insert(&self.app.db, &caller.owner, &channel).await {
            Err(Error::Conflict) => {
                Err(Error::AlreadyExists(format!("channel {:?} exists; delete it first", channel.id)).into())
            }
            inserted => reply(inserted.map(|()| channel)?),
        }
    }

    async fn list_channels(&self, request: Request<ListChannelsRequest>) -> Reply<ListChannelsResponse> {
        let (caller, request) = open(request)?;
        let page = Page::parse(request.page_size, &request.page_token, "channels")?;
        let without_secrets = |channel: Channel| {
            let url = url::Url::parse(&channel.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            Channel { url, secret: String::new(), ..channel }
        };
        let found = channels::list(&self.app.db, &caller.owner, &page).await?.into_iter().map(without_secrets);
        let (channels, next_page_token) = page.finish(found.collect(), |channel| channel.id.clone());
        reply(ListChannelsResponse { channels, next_page_token })
    }

    async fn delete_channel(&self, request: Request<DeleteChannelRequest>) -> Reply<()> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(channels::delete(&self.app.db, &caller.owner, &request.id).await?)
    }

    async fn list_deliveries(&self, request: Request<ListDeliveriesRequest>) -> Reply<ListDeliveriesResponse> {
        let (caller, request) = open(request)?;
        check::text("channel_id", &request.channel_id, 200)?;
        check::text("run_id", &request.run_id, 128)?;
        let page =
            Page::parse(request.page_size, &request.page_token, ("deliveries", &request.channel_id, &request.run_id))?;
        let found = outbox::deliveries(&self.app.db, &caller.owner, &request, &page).await?;
        let (deliveries, next_page_token) = page.finish(found, |delivery| delivery.id.clone());
        reply(ListDeliveriesResponse { deliveries, next_page_token })
    }
}
