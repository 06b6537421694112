//! Messages in protobuf's JSON form, as grpcurl prints them.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::Value;

/// Every service and message of the contract.
pub static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(crate::DESCRIPTORS).expect("the build script wrote valid descriptors"));

pub fn descriptor<M: Name>() -> MessageDescriptor {
    POOL.get_message_by_name(&M::full_name()).expect("the message is part of the contract")
}

pub fn to_dynamic<M: Name>(message: &M) -> Result<DynamicMessage, prost::DecodeError> {
    DynamicMessage::decode(descriptor::<M>(), message.encode_to_vec().as_slice())
}

/// Fails on what JSON cannot hold: a time out of range, or a `Struct` with a number that is not finite.
pub fn to_json<M: Name>(message: &M) -> serde_json::Result<Value> {
    serde_json::to_value(to_dynamic(message).map_err(serde::ser::Error::custom)?)
}

/// Also reads a `Struct` from a JSON object. An unknown field is an error.
pub fn from_json<M: Name + Default>(json: Value) -> serde_json::Result<M> {
    DynamicMessage::deserialize(descriptor::<M>(), json)?.transcode_to().map_err(serde::de::Error::custom)
}
