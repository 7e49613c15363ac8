//! Copies of whole objects, for the journal. This is the only way by which Secret data is kept.

use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::read_json;
use crate::model::{Object, Policy, journal::Saved, kinds, ledger::Tally};

const ACCOUNT_KEY: &str = "kubernetes.io/service-account.name";
/// A longer annotation is no name or setting.
const MAX_NAME: usize = 253;

/// `json` is the object that was projected, with its `apiVersion` and `kind`.
pub(crate) fn copy(policy: &Policy, object: &Object, json: Box<RawValue>, weight: Tally) -> Saved {
    let withheld = object.id.is(kinds::SECRET) && !policy.journal.secret_data;
    let secret = withheld.then(|| read_json::<Value>(json.get().as_bytes()).unwrap_or_default());
    let is_empty = secret.as_ref().is_some_and(|secret| secret.is_object() && secret["data"].is_null());
    let reduced = secret.map(if is_empty { without_copies } else { keys_alone });
    Saved {
        object: object.id.clone(),
        uid: object.uid.clone(),
        resource_version: object.resource_version.clone(),
        created: object.created,
        weight,
        without_values: withheld && !is_empty,
        json: reduced.map_or(Some(json), |secret| to_raw_value(&secret).ok()),
    }
}

/// A deployer's annotation can still hold the values that an empty Secret once had.
fn without_copies(mut secret: Value) -> Value {
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.retain(|_, text| text.as_str().is_some_and(|it| it.len() <= MAX_NAME && !it.starts_with('{')));
    }
    secret
}

/// An annotation can hold a copy of the whole Secret, so the only one kept is that from which a token is made again.
fn keys_alone(secret: Value) -> Value {
    let (metadata, keys) = (&secret["metadata"], secret["data"].as_object().into_iter().flatten());
    json!({
        "apiVersion": secret["apiVersion"], "kind": secret["kind"], "type": secret["type"],
        "metadata": {
            "name": metadata["name"], "namespace": metadata["namespace"], "labels": metadata["labels"],
            "ownerReferences": metadata["ownerReferences"],
            "annotations": metadata["annotations"].get(ACCOUNT_KEY).map(|name| json!({ACCOUNT_KEY: name})),
        },
        "data": keys.map(|(key, _)| (key.clone(), Value::Null)).collect::<Value>(),
    })
}
