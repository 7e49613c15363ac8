//! JSON in, protobuf out.

use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::Value;

use super::{MAGIC, METADATA, Message, Shape, TYPE};

/// An object with nothing but metadata, and no times in that.
pub fn write_metadata(object: &Value) -> Vec<u8> {
    let mut envelope = MAGIC.to_vec();
    put(&mut envelope, 1, &write(object, TYPE));
    put(&mut envelope, 2, &write(object, &[(1, "metadata", Shape::One(METADATA))]));
    envelope
}

fn write(json: &Value, message: Message) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(number, name, shape) in message {
        let mut add = |content: &[u8]| put(&mut bytes, number, content);
        match (shape, &json[name]) {
            (Shape::Text, Value::String(text)) => add(text.as_bytes()),
            (Shape::One(inner), value) => add(&write(value, inner)),
            (Shape::Each(inner), Value::Array(items)) => items.iter().for_each(|item| add(&write(item, inner))),
            (Shape::Entry, Value::Object(entries)) => {
                for (key, value) in entries {
                    let mut entry = Vec::new();
                    put(&mut entry, 1, key.as_bytes());
                    put(&mut entry, 2, value.as_str().unwrap_or_default().as_bytes());
                    add(&entry);
                }
            }
            (_, value) => debug_assert!(value.is_null(), "{name} cannot be written"),
        }
    }
    bytes
}

pub(super) fn put(bytes: &mut Vec<u8>, number: u32, content: &[u8]) {
    encode_key(number, WireType::LengthDelimited, bytes);
    encode_varint(content.len() as u64, bytes);
    bytes.extend_from_slice(content);
}
