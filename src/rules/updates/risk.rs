//! Whether a field is one of the policy's `highRiskFields`.

use serde_json::Value;

use crate::model::{Policy, fields::Move};

/// Their keys are the user's own words, so a label called `image` is no image.
const FREE_FORM: [&str; 4] = ["metadata", "data", "stringData", "binaryData"];
/// How much path text is tried inside one atomic value.
const MAX_INNER_BYTES: usize = 1 << 16;

pub fn is_high(policy: &Policy, moved: &Move) -> bool {
    let free_form = FREE_FORM.contains(&moved.path.root());
    let patterns = || policy.high_risk_fields.iter().filter(|glob| !(free_form && glob.as_str().starts_with('*')));
    let listed = |path: &str| patterns().any(|glob| glob.matches(path));
    let [old, new] = [moved.old, moved.new].map(|value| value.unwrap_or(&Value::Null));
    moved.path.lies_in(listed) || changes_inside(&moved.path.to_string(), old, new, &listed, &mut 0)
}

/// An atomic list or map is owned whole, so its own path says nothing of the image that changes inside it.
fn changes_inside(path: &str, old: &Value, new: &Value, listed: &impl Fn(&str) -> bool, tried: &mut usize) -> bool {
    let mut differs = |step: String, old: &Value, new: &Value| {
        *tried < MAX_INNER_BYTES && old != new && {
            let path = format!("{path}{step}");
            *tried += path.len();
            listed(&path) || changes_inside(&path, old, new, listed, tried)
        }
    };
    let added = new.as_object().into_iter().flatten().filter(|(key, _)| old.get(key).is_none());
    let mut keys = old.as_object().into_iter().flatten().chain(added);
    let [before, after] = [old, new].map(|value| value.as_array().map_or(0, Vec::len));
    keys.any(|(key, _)| differs(format!(".{key}"), &old[key], &new[key]))
        || (0..before.max(after)).any(|index| differs(format!("[{index}]"), &old[index], &new[index]))
}
