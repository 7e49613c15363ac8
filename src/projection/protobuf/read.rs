//! Protobuf in, JSON out.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use serde_json::{Map, Value};

use super::{
    LIST_END, MAGIC, Message, POD,
    Shape::{Each, Entry, Inline, Number, One, Text, Texts, Time},
    TYPE,
};

pub fn is_protobuf(body: &[u8]) -> bool {
    body.starts_with(MAGIC)
}

/// Hands over each Pod of a PodList, and returns the list's own metadata. `None` if it is no whole PodList.
pub fn read_pods(body: &[u8], mut each: impl FnMut(Value)) -> Option<Value> {
    let mut end = None;
    visit(unwrap(body, "PodList")?, |number, field| {
        match number {
            1 => end = Some(read(field.bytes()?, LIST_END)?),
            2 => each(read(field.bytes()?, POD)?),
            _ => {}
        }
        Some(())
    })?;
    end
}

/// The `message` of a Status.
pub fn read_status(body: &[u8]) -> Option<Value> {
    read(unwrap(body, "Status")?, &[(3, "message", Text)])
}

/// A Lease with only its `metadata.resourceVersion`.
pub fn read_lease_version(body: &[u8]) -> Option<Value> {
    read(unwrap(body, "Lease")?, &[(1, "metadata", One(&[(6, "resourceVersion", Text)]))])
}

/// The object inside the envelope, if it is of this kind.
fn unwrap<'a>(body: &'a [u8], kind: &str) -> Option<&'a [u8]> {
    let (mut expected, mut object) = (false, None);
    visit(body.strip_prefix(MAGIC)?, |number, field| {
        match number {
            1 => expected = read(field.bytes()?, TYPE)?["kind"] == kind,
            2 => object = Some(field.bytes()?),
            _ => {}
        }
        Some(())
    })?;
    object.filter(|_| expected)
}

fn read(bytes: &[u8], message: Message) -> Option<Value> {
    let mut json = Map::new();
    read_into(&mut json, bytes, message)?;
    Some(json.into())
}

fn read_into(json: &mut Map<String, Value>, bytes: &[u8], message: Message) -> Option<()> {
    visit(bytes, |number, field| {
        let Some(&(_, name, shape)) = message.iter().find(|known| known.0 == number) else { return Some(()) };
        let value = match shape {
            Inline(inner) => return read_into(json, field.bytes()?, inner),
            // Every text is sent, where JSON leaves out the empty ones.
            Text if field.bytes()?.is_empty() => return Some(()),
            Text | Texts => String::from_utf8_lossy(field.bytes()?).into(),
            Number => field.number()?.into(),
            Time => {
                let seconds = read(field.bytes()?, &[(1, "seconds", Number)])?["seconds"].as_i64();
                seconds.and_then(|at| jiff::Timestamp::from_second(at).ok()).map(|at| at.to_string()).into()
            }
            Entry => read(field.bytes()?, &[(1, "key", Text), (2, "value", Text)])?,
            One(inner) | Each(inner) => read(field.bytes()?, inner)?,
        };
        match (shape, json.entry(name).or_insert(Value::Null)) {
            (Texts | Each(_), Value::Array(items)) => items.push(value),
            (Texts | Each(_), slot) => *slot = vec![value].into(),
            (Entry, slot) => slot[value["key"].as_str()?] = value["value"].as_str().unwrap_or_default().into(),
            (_, slot) => *slot = value,
        }
        Some(())
    })
}

#[derive(Clone, Copy)]
enum Field<'a> {
    Number(i64),
    Bytes(&'a [u8]),
}

impl<'a> Field<'a> {
    fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    fn number(self) -> Option<i64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

fn visit<'a>(mut bytes: &'a [u8], mut visitor: impl FnMut(u32, Field<'a>) -> Option<()>) -> Option<()> {
    while !bytes.is_empty() {
        match decode_key(&mut bytes).ok()? {
            (number, WireType::Varint) => visitor(number, Field::Number(decode_varint(&mut bytes).ok()? as i64))?,
            (number, WireType::LengthDelimited) => {
                let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                visitor(number, Field::Bytes(bytes.split_off(..length)?))?;
            }
            (number, other) => skip_field(other, number, &mut bytes, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field(number: u32, content: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        super::super::write::put(&mut bytes, number, content);
        bytes
    }

    fn list_of_two(kind: &str) -> Vec<u8> {
        let label = field(11, &[field(1, b"app"), field(2, b"web")].concat());
        let pod = |name: &[u8]| field(2, &field(1, &[field(1, name), label.clone(), field(99, b"new")].concat()));
        let list = [field(1, &field(2, b"7")), pod(b"a"), pod(b"b")].concat();
        [MAGIC.to_vec(), field(1, &field(2, kind.as_bytes())), field(2, &list)].concat()
    }

    fn pods(body: &[u8]) -> Option<Vec<Value>> {
        let mut pods = Vec::new();
        read_pods(body, |pod| pods.push(pod)).map(|_| pods)
    }

    #[test]
    fn only_a_whole_list_of_pods_is_read() {
        let whole = list_of_two("PodList");
        let pod = |name| json!({"metadata": {"name": name, "labels": {"app": "web"}}});
        assert_eq!(pods(&whole), Some(vec![pod("a"), pod("b")]));
        assert_eq!(pods(&list_of_two("Status")), None);
        (0..whole.len()).for_each(|length| assert_eq!(pods(&whole[..length]), None, "cut at {length}"));
    }

    #[test]
    fn no_changed_byte_causes_a_panic_or_adds_a_pod() {
        let whole = list_of_two("PodList");
        for (at, byte) in (0..whole.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
            let mut changed = whole.clone();
            changed[at] = byte;
            assert!(pods(&changed).is_none_or(|pods| pods.len() <= 2), "byte {at} as {byte}");
        }
    }
}
