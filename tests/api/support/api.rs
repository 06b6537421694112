//! A client that calls by name and speaks JSON, as grpcurl does. It keeps gRPC's default limit of 4 MiB a message.

use futures::TryStreamExt;
use legwork_proto::{OWNER_HEADER, json::POOL};
use legwork_testkit::{Legwork, within};
use prost::{
    Message,
    bytes::{Buf, BufMut, Bytes},
};
use prost_reflect::{DynamicMessage, MethodDescriptor, SerializeOptions};
use serde_json::Value;
use tonic::{
    Request, Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    transport::Channel,
};
use tonic_types::{ErrorInfo, StatusExt};

/// Every call of every service.
pub fn calls() -> Vec<MethodDescriptor> {
    POOL.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect()
}

pub fn method(name: &str) -> MethodDescriptor {
    calls().into_iter().find(|call| call.name() == name).unwrap_or_else(|| panic!("there is no call {name}"))
}

#[track_caller]
pub fn error_info(status: &Status) -> ErrorInfo {
    status.get_details_error_info().unwrap_or_else(|| panic!("no ErrorInfo in {status:?}"))
}

#[derive(Clone)]
pub struct Api {
    channel: Channel,
    metadata: Vec<(&'static str, String)>,
}

impl Api {
    /// Without a credential.
    pub fn at(url: &str) -> Self {
        Self { channel: legwork_common::grpc::channel(url, None).unwrap(), metadata: Vec::new() }
    }

    pub fn admin(legwork: &Legwork) -> Self {
        Self::at(legwork.url()).with_key(&legwork.admin_key())
    }

    /// Creates the owner.
    pub async fn owner(legwork: &Legwork, id: &str) -> Self {
        Self::at(legwork.url()).with_key(&legwork.owner_key(id).await)
    }

    pub fn with_key(mut self, key: &str) -> Self {
        self.metadata.push(("authorization", format!("Bearer {key}")));
        self
    }

    pub fn naming_owner(mut self, owner: &str) -> Self {
        self.metadata.push((OWNER_HEADER, owner.into()));
        self
    }

    /// Every message of the answer to an encoded request.
    pub async fn send(&self, call: &MethodDescriptor, request: Vec<u8>) -> Result<Vec<Value>, Status> {
        let mut request = Request::new(Bytes::from(request));
        for (name, value) in &self.metadata {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        let path = format!("/{}/{}", call.parent_service().full_name(), call.name()).parse().unwrap();
        let mut grpc = Grpc::new(self.channel.clone());
        let answer = async {
            grpc.ready().await.unwrap();
            grpc.server_streaming(request, path, Verbatim).await?.into_inner().try_collect::<Vec<_>>().await
        };
        let options = SerializeOptions::new()
            .use_proto_field_name(true)
            .skip_default_fields(false)
            .stringify_64_bit_integers(false);
        let json = |bytes: Bytes| {
            let message = DynamicMessage::decode(call.output(), bytes).unwrap();
            message.serialize_with_options(serde_json::value::Serializer, &options).unwrap()
        };
        Ok(within(call.name(), answer).await?.into_iter().map(json).collect())
    }

    pub async fn stream(&self, name: &str, request: Value) -> Result<Vec<Value>, Status> {
        let call = method(name);
        self.send(&call, DynamicMessage::deserialize(call.input(), request).unwrap().encode_to_vec()).await
    }

    pub async fn ok(&self, name: &str, request: Value) -> Value {
        self.stream(name, request).await.unwrap_or_else(|status| panic!("{name} failed: {status}")).remove(0)
    }

    /// Checks that the call fails with that `ErrorInfo` reason, and a message that has those words.
    pub async fn refuses(&self, name: &str, request: Value, reason: &str, words: &str) {
        let status = self.stream(name, request.clone()).await.expect_err(&format!("{name} took {request}"));
        assert!(error_info(&status).reason == reason && status.message().contains(words), "{name} {request}: {status}");
    }

    pub async fn pages(&self, name: &str, mut request: Value) -> Vec<Vec<Value>> {
        let items = method(name).output().get_field(1).unwrap();
        let mut pages = Vec::new();
        loop {
            let mut page = self.ok(name, request.clone()).await;
            pages.push(serde_json::from_value(page[items.name()].take()).unwrap());
            request["page_token"] = page["next_page_token"].take();
            if request["page_token"] == "" {
                return pages;
            }
        }
    }

    /// The items of all pages.
    pub async fn list(&self, name: &str, request: Value) -> Vec<Value> {
        self.pages(name, request).await.concat()
    }
}

/// Passes bytes as they are, so that a test can send what no generated client would.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(item);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
