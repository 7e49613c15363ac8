//! Whether an approved takeover is still in place.

use serde_json::Value;

use crate::model::{
    Catalog, Installation, Object, ObjectId, Takeover,
    fields::{FieldsError, holders, managed},
};

/// The object that a stored approval names.
pub fn target(stored: &Object, catalog: &Catalog, guard: &Installation) -> Option<ObjectId> {
    let (target, home) = (&stored.approval()?.target, stored.id.namespace());
    let namespace = if target.namespace.is_empty() { home } else { &target.namespace };
    let mut ids = catalog.stored().map(|it| it.kind().id(catalog.scope(it.kind(), namespace), &target.name));
    ids.find(|id| target.names(id, home, guard))
}

/// The fields that another manager still has in place of the old one. `json` is the target's metadata.
pub fn not_handed_back(takeover: &Takeover, json: &Value) -> Result<Vec<String>, FieldsError> {
    let managed = managed(json)?;
    let kept = |field: &&String| {
        let holders = holders(&managed, field);
        !holders.is_empty() && !takeover.manager.split(',').any(|manager| holders.contains(manager.trim()))
    };
    Ok(takeover.fields.iter().filter(kept).cloned().collect())
}
