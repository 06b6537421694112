//! Messages in protobuf's JSON form, as grpcurl prints them.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::Value;

/// Every service and message of the contract.
pub static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(crate::DESCRIPTORS).expect("the build script wrote valid descriptors"));

fn descriptor<M: Name>() -> MessageDescriptor {
    POOL.get_message_by_name(&M::full_name()).expect("the message is part of the contract")
}

pub fn to_dynamic<M: Name>(message: &M) -> Result<DynamicMessage, prost::DecodeError> {
    DynamicMessage::decode(descriptor::<M>(), message.encode_to_vec().as_slice())
}

/// Fails on what JSON cannot hold: a time out of range, or a `Struct` with a number that is not finite.
pub fn to_json<M: Name>(message: &M) -> serde_json::Result<Value> {
    serde_json::to_value(to_dynamic(message).map_err(serde::ser::Error::custom)?)
}

/// An unknown field is an error.
pub fn from_json<M: Name + Default>(json: Value) -> serde_json::Result<M> {
    DynamicMessage::deserialize(descriptor::<M>(), json)?.transcode_to().map_err(serde::de::Error::custom)
}

/// A `Struct` as JSON, with its keys in order and whole numbers without a fraction.
pub fn object_to_json(object: &prost_types::Struct) -> Value {
    Value::Object(object.fields.iter().map(|(key, value)| (key.clone(), value_to_json(value))).collect())
}

fn value_to_json(value: &prost_types::Value) -> Value {
    use prost_types::value::Kind;
    const EXACT: f64 = (1u64 << 53) as f64;
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::NumberValue(number)) if number.fract() == 0.0 && number.abs() <= EXACT => (*number as i64).into(),
        Some(Kind::NumberValue(number)) => (*number).into(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::BoolValue(flag)) => (*flag).into(),
        Some(Kind::StructValue(object)) => object_to_json(object),
        Some(Kind::ListValue(list)) => list.values.iter().map(value_to_json).collect(),
    }
}

/// Fails unless `json` is an object.
pub fn object_from_json(json: Value) -> serde_json::Result<prost_types::Struct> {
    let descriptor = POOL.get_message_by_name("google.protobuf.Struct").expect("the contract imports Struct");
    DynamicMessage::deserialize(descriptor, json)?.transcode_to().map_err(serde::de::Error::custom)
}
