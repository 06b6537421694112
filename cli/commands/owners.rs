//! `legwork owners` and `legwork keys`.

use clap::Subcommand;
use legwork_common::Owner;
use legwork_proto::task::{
    CreateKeyRequest, CreateOwnerRequest, DeleteOwnerRequest, ListKeysRequest, ListOwnersRequest, RevokeKeyRequest,
};

use super::paging::{Limit, pages};
use crate::{
    exit::Exit,
    session::{Need, Session},
    terminal::{Answers, Confirm, Printer, note},
};

#[derive(Subcommand, Debug)]
pub enum Owners {
    /// List owners
    #[command(alias = "ls")]
    List(Limit),
    /// Create an owner, with one agent for each preset
    Create { id: String },
    /// Erase an owner's tasks, runs and memories, and revoke its keys
    Delete {
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(Subcommand, Debug)]
pub enum Keys {
    /// List an owner's keys, without their secrets
    #[command(alias = "ls")]
    List {
        #[arg(default_value = Owner::DEFAULT)]
        owner: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Create a key that acts as an owner, and print it, once
    Create {
        #[arg(default_value = Owner::DEFAULT)]
        owner: String,
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
    },
    /// Revoke a key for good, by its id
    Revoke { id: String },
}

impl Owners {
    pub fn need(&self) -> Need {
        if matches!(self, Self::Create { .. }) { Need::Folder } else { Need::Records }
    }

    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let mut owners = session.client.owners();
        match self {
            Self::List(limit) => {
                let request = ListOwnersRequest { page_size: limit.page_size(), ..Default::default() };
                limit.print(printer, pages!(owners, list_owners, request, owners)).await
            }
            Self::Create { id } => {
                let owner = owners.create_owner(CreateOwnerRequest { id }).await?.into_inner();
                let next = format!("give it a key with `legwork keys create {}`", owner.id);
                printer.changed(&owner, "", format!("Created the owner {}; {next}", owner.id))
            }
            Self::Delete { id, confirm } => {
                if !confirm.yes && !Answers::possible() {
                    return Err(Exit::Invalid.because(format!("this erases all that {id} has; confirm it with --yes")));
                }
                confirm.that(format!("Erase all tasks, runs and memories of {id}?")).await?;
                owners.delete_owner(DeleteOwnerRequest { id: id.clone() }).await?;
                let erased = if session.server.is_some() { "being erased" } else { "erased when a server next runs" };
                note(format!("Deleted the owner {id}; its data is {erased}"));
                Ok(())
            }
        }
    }
}

impl Keys {
    pub fn need(&self) -> Need {
        if matches!(self, Self::Create { .. }) { Need::Folder } else { Need::Records }
    }

    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let mut owners = session.client.owners();
        match self {
            Self::List { owner, limit } => {
                let request = ListKeysRequest { owner_id: owner, page_size: limit.page_size(), ..Default::default() };
                limit.print(printer, pages!(owners, list_keys, request, keys)).await
            }
            Self::Create { owner, name } => {
                let request = CreateKeyRequest { owner_id: owner, display_name: name.unwrap_or_default() };
                let key = owners.create_key(request).await?.into_inner();
                printer.changed(
                    &key,
                    &key.secret,
                    format!("Created {} for {}; it is shown only now", key.id, key.owner_id),
                )
            }
            Self::Revoke { id } => {
                let key = owners.revoke_key(RevokeKeyRequest { id }).await?.into_inner();
                printer.changed(&key, "", format!("Revoked {}", key.id))
            }
        }
    }
}
