//! `legwork channels`.

use clap::Subcommand;
use legwork_proto::task::{
    Channel, CreateChannelRequest, DeleteChannelRequest, ListChannelsRequest, ListDeliveriesRequest, channel::Format,
};

use super::{
    paging::{Limit, pages},
    values::{self, choice},
};
use crate::{
    exit::Exit,
    session::{Need, Session},
    terminal::{Confirm, Printer, note},
};

#[derive(Subcommand, Debug)]
pub enum Channels {
    /// List channels
    #[command(alias = "ls")]
    List(Limit),
    /// Create a channel. A webhook's signing secret is printed, once
    Create {
        /// The name that a task gives as its sessionId
        id: String,
        /// Where to post, or `-` to read it from standard input
        #[arg(value_name = "URL")]
        address: String,
        /// Default: webhook
        #[arg(long, value_parser = choice("task.v1.Channel.Format"), ignore_case = true)]
        format: Option<i32>,
    },
    /// Delete a channel. Its pending deliveries fail
    Delete {
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// List what was sent, or is still to be, newest first
    Deliveries {
        /// Only this channel's
        #[arg(long, value_name = "ID")]
        channel: Option<String>,
        /// Only this run's
        #[arg(long, value_name = "ID")]
        run: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
}

impl Channels {
    pub fn need(&self) -> Need {
        if matches!(self, Self::Create { .. }) { Need::Folder } else { Need::Records }
    }

    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let mut channels = session.client.channels();
        match self {
            Self::List(limit) => {
                let request = ListChannelsRequest { page_size: limit.page_size(), ..Default::default() };
                limit.print(printer, pages!(channels, list_channels, request, channels)).await
            }
            Self::Create { id, address, format } => {
                let url =
                    if address == "-" { values::file("-").map_err(|it| Exit::Invalid.because(it))? } else { address };
                let channel =
                    Channel { id, url: url.trim().into(), format: format.unwrap_or_default(), ..Default::default() };
                let channel =
                    channels.create_channel(CreateChannelRequest { channel: Some(channel) }).await?.into_inner();
                let created = format!("Created the channel {}", channel.id);
                match channel.format() {
                    Format::Slack | Format::Discord => printer.changed(&channel, "", created),
                    _ => printer.changed(&channel, &channel.secret, created + "; its signing secret is shown only now"),
                }
            }
            Self::Delete { id, confirm } => {
                confirm.that(format!("Delete the channel {id}?")).await?;
                channels.delete_channel(DeleteChannelRequest { id: id.clone() }).await?;
                note(format!("Deleted the channel {id}"));
                Ok(())
            }
            Self::Deliveries { channel, run, limit } => {
                let request = ListDeliveriesRequest {
                    channel_id: channel.unwrap_or_default(),
                    run_id: run.unwrap_or_default(),
                    page_size: limit.page_size(),
                    ..Default::default()
                };
                limit.print(printer, pages!(channels, list_deliveries, request, deliveries)).await
            }
        }
    }
}
