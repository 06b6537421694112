//! Who may call: the holder of the service token, for the owner that it names.

use http::HeaderMap;
use legwork_common::{
    Error, Owner, Result,
    grpc::{Gate, bearer},
    secret::{self, SecretString},
};
use legwork_proto::OWNER_HEADER;

#[derive(Clone)]
pub struct ServiceGate(pub SecretString);

impl Gate for ServiceGate {
    type Caller = Owner;

    const SERVES_METRICS: bool = true;

    async fn admit(&self, _method: &str, headers: &HeaderMap) -> Result<Owner> {
        if !secret::matches(bearer(headers)?, &self.0) {
            return Err(Error::Unauthenticated(
                "the memory service's own port takes the service token; send an owner's key to the task service".into(),
            ));
        }
        let owner = headers.get(OWNER_HEADER).map(|value| String::from_utf8_lossy(value.as_bytes()));
        Owner::parse(&format!("the metadata `{OWNER_HEADER}`"), &owner.unwrap_or_default())
    }
}
