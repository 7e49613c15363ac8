//! Reads one `fieldsV1` tree as a list of paths.

use serde_json::Value;

use super::path::{FieldPath, SELF, Step};

const MAX_DEPTH: usize = 64;
/// Bounds the paths written out in full, which a deep tree with long keys makes far larger than its own text.
const MAX_PATH_BYTES: usize = 8 << 20;

/// Why `managedFields` cannot be compared. It quotes no key, since keys are the object's own text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldsError {
    #[error("managedFields is not a list of entries")]
    NotEntries,
    #[error("fieldsV1 holds something other than a map at depth {0}")]
    NotAMap(usize),
    #[error("fieldsV1 holds a key at depth {0} that is no field, list key, value or index")]
    BadKey(usize),
    #[error("fieldsV1 is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("managedFields is too large to compare")]
    TooLarge,
}

/// Every field that a `fieldsV1` tree owns, in the order of its keys. Null owns nothing.
pub fn walk(fields: &Value) -> Result<Vec<FieldPath<'_>>, FieldsError> {
    let mut walker = Walker { keys: Vec::new(), found: Vec::new(), bytes: 0 };
    if !fields.is_null() {
        walker.descend(fields)?;
    }
    Ok(walker.found)
}

struct Walker<'a> {
    keys: Vec<&'a str>,
    found: Vec<FieldPath<'a>>,
    bytes: usize,
}

impl<'a> Walker<'a> {
    fn descend(&mut self, node: &'a Value) -> Result<(), FieldsError> {
        let depth = self.keys.len();
        let children = node.as_object().ok_or(FieldsError::NotAMap(depth))?;
        if depth > MAX_DEPTH {
            return Err(FieldsError::TooDeep);
        }
        if depth > 0 && (children.is_empty() || children.contains_key(SELF)) {
            self.bytes += self.keys.iter().map(|key| key.len() + size_of::<&str>()).sum::<usize>();
            if self.bytes > MAX_PATH_BYTES {
                return Err(FieldsError::TooLarge);
            }
            self.found.push(FieldPath(self.keys.clone()));
        }
        for (key, child) in children.iter().filter(|(key, _)| *key != SELF) {
            Step::parse(key).ok_or(FieldsError::BadKey(depth + 1))?;
            self.keys.push(key);
            self.descend(child)?;
            self.keys.pop();
        }
        Ok(())
    }
}
