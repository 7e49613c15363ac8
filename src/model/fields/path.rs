//! The path of one field: as people read it, in a `fieldsV1` tree, and in an object.

use std::fmt;

use serde_json::{Map, Value};

/// The key by which a node that has children says that it is owned itself.
pub(super) const SELF: &str = ".";
/// Longer than any label, annotation or ConfigMap key.
const MAX_STEP_CHARS: usize = 320;

pub(super) enum Step<'a> {
    Field(&'a str),
    /// The item of a keyed list that has these values.
    Keyed(Map<String, Value>),
    /// The member of a set.
    Member(Value),
    Index(usize),
}

impl<'a> Step<'a> {
    pub(super) fn parse(key: &'a str) -> Option<Self> {
        match key.split_once(':')? {
            ("f", name) => Some(Self::Field(name)),
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Keyed),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Member),
            ("i", index) => index.parse().ok().map(Self::Index),
            _ => None,
        }
    }

    fn readable(&self) -> String {
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let text = match self {
            Self::Field(name) => format!(".{name}"),
            Self::Keyed(keys) => {
                let pairs: Vec<_> = keys.iter().map(|(key, value)| format!("{key}={}", bare(value))).collect();
                format!("[{}]", pairs.join(","))
            }
            Self::Member(value) => format!("[={}]", bare(value)),
            Self::Index(index) => format!("[{index}]"),
        };
        text.chars()
            .take(MAX_STEP_CHARS)
            .map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c })
            .collect()
    }
}

/// The keys that lead to a field in `fieldsV1`. It displays as `spec.template.spec.containers[name=app].image`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath<'a>(pub(super) Vec<&'a str>);

impl<'a> FieldPath<'a> {
    fn steps(&self) -> impl Iterator<Item = Step<'a>> {
        self.0.iter().filter_map(|key| Step::parse(key))
    }

    /// The top-level field that it lies in, such as `spec`.
    pub fn root(&self) -> &'a str {
        self.0.first().and_then(|key| key.strip_prefix("f:")).unwrap_or_default()
    }

    /// The name of the field itself. Empty for an item of a list.
    pub fn leaf(&self) -> &'a str {
        self.0.last().and_then(|key| key.strip_prefix("f:")).unwrap_or_default()
    }

    /// Whether it, or a field that it lies in, has a readable path that passes the test.
    pub fn lies_in(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut text = String::new();
        self.steps().any(|step| {
            text += &step.readable();
            test(text.strip_prefix('.').unwrap_or(&text))
        })
    }

    /// Whether a `fieldsV1` tree owns this very field.
    pub fn owned_by(&self, fields: &Value) -> bool {
        self.node(fields).is_some_and(|children| children.is_empty() || children.contains_key(SELF))
    }

    /// Whether a `fieldsV1` tree owns this field, or any that lies in it.
    pub(super) fn reached_by(&self, fields: &Value) -> bool {
        self.node(fields).is_some()
    }

    fn node<'v>(&self, fields: &'v Value) -> Option<&'v Map<String, Value>> {
        self.0.iter().fold(fields, |node, key| &node[key]).as_object()
    }

    /// Its value in an object. `work` counts the list items that were looked at.
    pub(super) fn find<'v>(&self, object: &'v Value, work: &mut usize) -> Option<&'v Value> {
        self.steps().try_fold(object, |node, step| {
            let mut items = node.as_array().into_iter().flatten().inspect(|_| *work += 1);
            match step {
                Step::Field(name) => node.get(name),
                Step::Keyed(keys) => items.find(|item| keys.iter().all(|(key, value)| item[key] == *value)),
                Step::Member(value) => items.find(|item| **item == value),
                Step::Index(index) => node.get(index),
            }
        })
    }
}

impl fmt::Display for FieldPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text: String = self.steps().map(|step| step.readable()).collect();
        f.write_str(text.strip_prefix('.').unwrap_or(&text))
    }
}

/// Whether a path that a person wrote is this readable path, or one that it lies in.
///
/// The spelling of the API server's conflicts, `.spec.containers[name="app"]`, is understood too.
pub fn covers(written: &str, path: &str) -> bool {
    let plain = |text: &str| text.trim().trim_start_matches('.').replace('"', "");
    let (written, path) = (plain(written), plain(path));
    !written.is_empty()
        && path.strip_prefix(&written).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
