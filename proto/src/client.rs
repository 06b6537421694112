//! A client for every service, on one channel and one credential.

use tonic::{
    Request, Status,
    metadata::{AsciiMetadataValue, errors::InvalidMetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::Channel,
};

use crate::{
    MAX_MESSAGE_BYTES, OWNER_HEADER, TRACE_HEADER,
    memory::memory_service_client::MemoryServiceClient,
    task::{
        agent_service_client::AgentServiceClient, channel_service_client::ChannelServiceClient,
        owner_service_client::OwnerServiceClient, run_service_client::RunServiceClient,
        system_service_client::SystemServiceClient, task_service_client::TaskServiceClient,
    },
};

pub type Transport = InterceptedService<Channel, Credentials>;

#[derive(Clone, Debug)]
pub struct Credentials {
    bearer: AsciiMetadataValue,
    owner: Option<AsciiMetadataValue>,
    traceparent: fn() -> Option<String>,
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.bearer.clone());
        if let Some(owner) = &self.owner {
            request.metadata_mut().insert(OWNER_HEADER, owner.clone());
        }
        if let Some(span) = (self.traceparent)().and_then(|span| span.parse().ok()) {
            request.metadata_mut().insert(TRACE_HEADER, span);
        }
        Ok(request)
    }
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
    credentials: Credentials,
}

macro_rules! services {
    ($($method:ident: $client:ident),* $(,)?) => {
        $(pub fn $method(&self) -> $client<Transport> {
            $client::new(self.transport()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        })*
    };
}

impl Client {
    /// Fails on a key that cannot stand in a header.
    pub fn new(channel: Channel, key: &str) -> Result<Self, InvalidMetadataValue> {
        let mut bearer: AsciiMetadataValue = format!("Bearer {key}").parse()?;
        bearer.set_sensitive(true);
        Ok(Self { channel, credentials: Credentials { bearer, owner: None, traceparent: || None } })
    }

    /// For the memory service's own port, where the key is the service token and the owner is named apart.
    pub fn for_owner(&self, owner: &str) -> Result<Self, InvalidMetadataValue> {
        let mut client = self.clone();
        client.credentials.owner = Some(owner.parse()?);
        Ok(client)
    }

    /// Sends with each call the span that `traceparent` names at that moment.
    pub fn traced(mut self, traceparent: fn() -> Option<String>) -> Self {
        self.credentials.traceparent = traceparent;
        self
    }

    pub fn transport(&self) -> Transport {
        InterceptedService::new(self.channel.clone(), self.credentials.clone())
    }

    services! {
        agents: AgentServiceClient,
        channels: ChannelServiceClient,
        memory: MemoryServiceClient,
        owners: OwnerServiceClient,
        runs: RunServiceClient,
        system: SystemServiceClient,
        tasks: TaskServiceClient,
    }
}
