//! Copies of whole objects, for the journal. This is the only way by which Secret data is kept.

use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::read_json;
use crate::model::{Object, Policy, journal::Saved, kinds, ledger::Tally};

/// `json` is the object that was projected, with its `apiVersion` and `kind`.
pub(crate) fn copy(policy: &Policy, object: &Object, json: Box<RawValue>, weight: Tally) -> Saved {
    let withheld = object.id.is(kinds::SECRET) && !policy.journal.secret_data;
    let secret = withheld.then(|| read_json::<Value>(json.get().as_bytes()).unwrap_or_default());
    let is_empty = |secret: &Value| secret.is_object() && secret["data"].is_null();
    let keys = secret.filter(|secret| !is_empty(secret)).map(|secret| keys_alone(&secret));
    Saved {
        object: object.id.clone(),
        uid: object.uid.clone(),
        resource_version: object.resource_version.clone(),
        created: object.created,
        weight,
        without_values: keys.is_some(),
        json: keys.map_or(Some(json), |keys| to_raw_value(&keys).ok()),
    }
}

/// An annotation can hold a copy of the whole Secret, so none is kept.
fn keys_alone(secret: &Value) -> Value {
    let (metadata, keys) = (&secret["metadata"], secret["data"].as_object().into_iter().flatten());
    json!({
        "apiVersion": secret["apiVersion"], "kind": secret["kind"], "type": secret["type"],
        "metadata": {
            "name": metadata["name"], "namespace": metadata["namespace"], "labels": metadata["labels"],
            "ownerReferences": metadata["ownerReferences"],
        },
        "data": keys.map(|(key, _)| (key.clone(), Value::Null)).collect::<Value>(),
    })
}
