//! `OwnerService`. The gate lets only the admin key through.

use legwork_common::{Error, Owner, check, id, page::Page, secret};
use legwork_proto::task::{self as proto, owner_service_server::OwnerService, *};
use tonic::Request;

use super::{Api, Reply, reply};
use crate::{
    agents,
    store::{erase, notice::Notice, owners},
};

#[tonic::async_trait]
impl OwnerService for Api {
    async fn create_owner(&self, request: Request<CreateOwnerRequest>) -> Reply<proto::Owner> {
        let owner = Owner::parse("id", &request.get_ref().id)?;
        let (db, now) = (&self.app.db, self.app.clock.micros());
        let created = owners::create(db, &owner, now, &agents::starters(now)).await;
        match (created, owners::get(db, owner.as_str()).await) {
            (Err(Error::Conflict), Ok(existing)) if existing.deleting => {
                Err(Error::AlreadyExists(format!("owner {owner} is still being erased; try again shortly")).into())
            }
            (Err(Error::Conflict), _) => {
                Err(Error::AlreadyExists(format!("owner {owner} exists; choose another id")).into())
            }
            (created, found) => reply(created.and(found)?),
        }
    }

    async fn list_owners(&self, request: Request<ListOwnersRequest>) -> Reply<ListOwnersResponse> {
        let request = request.into_inner();
        let page = Page::parse(request.page_size, &request.page_token, "owners")?;
        let (owners, next_page_token) = page.finish(owners::list(&self.app.db, &page).await?, |owner| owner.id.clone());
        reply(ListOwnersResponse { owners, next_page_token })
    }

    async fn delete_owner(&self, request: Request<DeleteOwnerRequest>) -> Reply<()> {
        let owner = Owner::parse("id", &request.get_ref().id)?;
        if owner.as_str() == Owner::DEFAULT {
            return Err(Error::precondition(
                "DEFAULT_OWNER",
                "the admin key acts as owner default, so it cannot be deleted",
            )
            .into());
        }
        erase::begin_owner(&self.app.db, &owner).await?;
        self.app.poll_now.notify_one();
        self.app.outbox_changed.notify_one();
        self.forget_keys().await?;
        reply(self.app.notifier.broadcast(&self.app.db, &Notice::Poll).await?)
    }

    async fn create_key(&self, request: Request<CreateKeyRequest>) -> Reply<Key> {
        let CreateKeyRequest { owner_id, display_name } = request.into_inner();
        check::id("owner_id", &owner_id)?;
        check::text("display_name", &display_name, 200)?;
        let (secret, now) = (secret::generate("lw_"), self.app.clock.micros());
        let key =
            owners::create_key(&self.app.db, &owner_id, &id::ordered("k_"), &secret::hash(&secret), &display_name, now)
                .await?;
        reply(Key { secret, ..key })
    }

    async fn list_keys(&self, request: Request<ListKeysRequest>) -> Reply<ListKeysResponse> {
        let ListKeysRequest { owner_id, page_size, page_token } = request.into_inner();
        check::id("owner_id", &owner_id)?;
        let page = Page::parse(page_size, &page_token, ("keys", &owner_id))?;
        owners::get(&self.app.db, &owner_id).await?;
        let (keys, next_page_token) =
            page.finish(owners::list_keys(&self.app.db, &owner_id, &page).await?, |key| key.id.clone());
        reply(ListKeysResponse { keys, next_page_token })
    }

    async fn revoke_key(&self, request: Request<RevokeKeyRequest>) -> Reply<Key> {
        let id = request.into_inner().id;
        check::id("id", &id)?;
        let key = owners::revoke_key(&self.app.db, &id, self.app.clock.micros()).await?;
        self.forget_keys().await?;
        reply(key)
    }
}

impl Api {
    async fn forget_keys(&self) -> legwork_common::Result<()> {
        self.app.keys.invalidate_all();
        self.app.notifier.broadcast(&self.app.db, &Notice::KeysChanged).await
    }
}
