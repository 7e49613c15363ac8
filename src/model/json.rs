//! Tolerant reads of Kubernetes JSON, where a missing field and an empty one mean the same.

use jiff::Timestamp;
use serde_json::Value;

/// Reads by dotted path, such as `spec.template.spec`.
pub trait Fields {
    fn at(&self, path: &str) -> &Value;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, path: &str) -> impl Iterator<Item = &str> {
        self.items(path).iter().filter_map(Value::as_str)
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    fn has(&self, path: &str) -> bool {
        !self.at(path).is_null()
    }

    fn time(&self, path: &str) -> Option<Timestamp> {
        self.at(path).as_str()?.parse().ok()
    }

    /// The entry of `status.conditions` with this type, or null.
    fn condition(&self, name: &str) -> &Value {
        self.items("status.conditions").iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        // Most paths end at their first key, so the rest of the path is not looked at before that is found.
        let Value::Object(fields) = self else { return &Value::Null };
        match path.bytes().position(|byte| byte == b'.') {
            Some(dot) => fields.get(&path[..dot]).map_or(&Value::Null, |inner| inner.at(&path[dot + 1..])),
            None => fields.get(path).unwrap_or(&Value::Null),
        }
    }
}
