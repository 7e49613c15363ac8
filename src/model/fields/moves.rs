//! The fields that an update takes out of a manager's entry. A webhook is never shown `force`, only this result.

use serde_json::Value;

use super::{FieldPath, FieldsError, walk};
use crate::model::json::Fields;

const MAX_ENTRIES: usize = 500;
/// In list items compared, where a field that is looked at counts as [`FIELD_WORK`] of them.
const MAX_WORK: usize = 5_000_000;
const FIELD_WORK: usize = 50;

/// An entry of `managedFields`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    pub manager: &'a str,
    /// Whether a server-side apply made it.
    pub applied: bool,
    pub subresource: &'a str,
    pub api_version: &'a str,
    /// When its manager last changed the object, to the second.
    pub time: &'a str,
    pub fields: &'a Value,
}

impl Entry<'_> {
    /// The API server keeps one entry for all of a manager's applies, and one per API version for its other writes.
    fn continues(&self, other: &Entry) -> bool {
        (self.manager, self.applied, self.subresource) == (other.manager, other.applied, other.subresource)
            && (self.applied || self.api_version == other.api_version)
    }
}

pub fn entries(object: &Value) -> Result<Vec<Entry<'_>>, FieldsError> {
    let listed = match object.at("metadata.managedFields") {
        Value::Null => &[],
        Value::Array(listed) if listed.len() > MAX_ENTRIES => return Err(FieldsError::TooLarge),
        Value::Array(listed) if listed.iter().all(Value::is_object) => listed.as_slice(),
        _ => return Err(FieldsError::NotEntries),
    };
    let entries = listed.iter().map(|entry| Entry {
        manager: entry.text("manager"),
        applied: entry["operation"] == "Apply",
        subresource: entry.text("subresource"),
        api_version: entry.text("apiVersion"),
        time: entry.text("time"),
        fields: &entry["fieldsV1"],
    });
    Ok(entries.collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// Changed by a server-side apply, which without force would have been a conflict.
    Forced,
    /// Changed by a patch or a replace, which never conflicts.
    Patched,
    Removed,
    /// It kept its value: only `managedFields` was rewritten.
    Released,
}

/// A field that a manager had and no longer has.
#[derive(Clone, Debug)]
pub struct Move<'a> {
    pub path: FieldPath<'a>,
    pub from: Entry<'a>,
    /// The manager that wrote the update, as far as that is known.
    pub to: &'a str,
    pub how: How,
    /// Neither value is known for a field that the request's API version spells differently.
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

/// What each manager loses when `old` becomes `new`. `field_manager` is empty if the request names none.
pub fn moves<'a>(old: &'a Value, new: &'a Value, field_manager: &'a str) -> Result<Vec<Move<'a>>, FieldsError> {
    let (before, after) = (entries(old)?, entries(new)?);
    let mut work = 0;
    let mut walk_changed = |entry: &Entry<'a>, others: &[Entry<'a>]| {
        let unchanged = others.iter().any(|other| other.continues(entry) && other.fields == entry.fields);
        let paths = if unchanged { Vec::new() } else { walk(entry.fields)? };
        work += paths.len() * FIELD_WORK;
        if work > MAX_WORK { Err(FieldsError::TooLarge) } else { Ok(paths) }
    };
    let mut grown = Vec::new();
    for entry in &after {
        let earlier = before.iter().find(|earlier| earlier.continues(entry));
        let gained = |path: &FieldPath| earlier.is_none_or(|earlier| !path.owned_by(earlier.fields));
        grown.extend(walk_changed(entry, &before)?.iter().any(gained).then_some(entry));
    }
    let named = |entry: &&Entry| field_manager.is_empty() || entry.manager == field_manager;
    // A writer that shared all that it changes has gained nothing.
    let writer = grown.into_iter().find(named).or_else(|| after.iter().find(|entry| entry.manager == field_manager));
    let mut lost = Vec::new();
    for from in &before {
        let later = after.iter().find(|later| later.continues(from));
        let kept = |path: &FieldPath| later.is_some_and(|later| path.owned_by(later.fields));
        lost.extend(walk_changed(from, &after)?.into_iter().filter(|path| !kept(path)).map(|path| (*from, path)));
    }

    let mut moves = Vec::new();
    for (from, path) in lost {
        let (was, is) = (path.find(old, &mut work), path.find(new, &mut work));
        work += after.len();
        if work > MAX_WORK {
            return Err(FieldsError::TooLarge);
        }
        // An entry of another API version has paths of its own, which the writer's entry need not hold.
        let translated = writer.filter(|writer| writer.api_version != from.api_version);
        // Filling a map that another manager applied empty is a conflict too.
        let filling = writer.filter(|writer| path.reached_by(writer.fields));
        let holder = after.iter().filter(named).find(|entry| path.owned_by(entry.fields));
        let taker = holder.or(filling).or(translated);
        // An apply of `rules: []` owns a field that is then not stored.
        let emptied = holder.is_some_and(|holder| holder.applied);
        let how = match (taker, was, is) {
            (_, Some(was), Some(is)) if was == is => How::Released,
            (_, Some(_), None) if !emptied => How::Removed,
            (None, ..) => How::Removed,
            (Some(taker), ..) if taker.applied && !field_manager.is_empty() => How::Forced,
            (Some(_), ..) => How::Patched,
        };
        let to = taker.or(writer).map_or(field_manager, |entry| entry.manager);
        moves.push(Move { path, from, to, how, old: was, new: is });
    }
    Ok(moves)
}
