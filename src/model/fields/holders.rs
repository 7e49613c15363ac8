//! Who manages the fields that a person has named.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FieldsError, entries, walk};
use crate::model::TakenField;

/// Every field of an object outside its status, with each manager that owns it.
pub fn managed(object: &Value) -> Result<Vec<TakenField>, FieldsError> {
    let mut fields = Vec::new();
    for entry in entries(object)?.iter().filter(|entry| entry.subresource != "status") {
        let paths = walk(entry.fields)?.into_iter().map(|path| path.to_string());
        fields.extend(paths.map(|path| TakenField { manager: entry.manager.into(), path }));
    }
    Ok(fields)
}

/// The managers of a written path, and of all that lies in it.
pub fn holders<'a>(managed: &'a [TakenField], written: &str) -> BTreeSet<&'a str> {
    managed.iter().filter(|field| super::covers(written, &field.path)).map(|field| field.manager.as_str()).collect()
}
