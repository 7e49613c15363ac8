//! Reads a policy document and lays it over the built-in one.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;
use serde_saphyr::Error as YamlError;

use super::{Policy, same_kind};
use crate::model::{API_VERSION, kinds};

const BUILT_IN: &str = include_str!("../../../policies/default.yaml");

/// The last good policy is kept in an annotation, which holds 256 KiB.
pub const MAX_POLICY_BYTES: usize = 192 * 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct PolicyError {
    pub line: Option<u64>,
    pub problem: String,
}

impl Policy {
    pub fn built_in() -> Arc<Policy> {
        static PARSED: LazyLock<Arc<Policy>> =
            LazyLock::new(|| Arc::new(Policy::parse("").expect("a test reads the compiled-in policy")));
        PARSED.clone()
    }

    pub fn parse(text: &str) -> Result<Policy, PolicyError> {
        if text.len() > MAX_POLICY_BYTES {
            let problem = format!("the policy has {} bytes, and the most is {MAX_POLICY_BYTES}", text.len());
            return Err(PolicyError { line: None, problem });
        }
        let text = text.trim_start_matches('\u{feff}');
        // Read alone first, so that errors have the lines of the user's text.
        let own: Policy = serde_saphyr::from_str::<Option<_>>(text)?.unwrap_or_default();
        own.check(text)?;
        let mut merged: Value = serde_saphyr::from_str(BUILT_IN)?;
        overlay(&mut merged, serde_saphyr::from_str(text)?);
        // Back through YAML, where an unquoted `true` or `1` is text wherever text is wanted.
        Ok(serde_saphyr::from_str(&merged.to_string())?)
    }

    /// Rules out entries that are well-formed and cannot be what was meant.
    fn check(&self, text: &str) -> Result<(), PolicyError> {
        let at = |key: &str, problem: String| {
            let line = (1..).zip(text.lines()).find(|(_, line)| line.trim_start().starts_with(key));
            Err(PolicyError { line: line.map(|(number, _)| number), problem: format!("{key}: {problem}") })
        };
        for entry in self.protected.iter().filter(|entry| entry.delete != super::Protection::Unguarded) {
            let never = [kinds::POD, kinds::NODE, kinds::LEASE];
            if let Some(kind) =
                never.iter().find(|kind| entry.kind.to_string() != "*" && entry.kind.matches(&entry.group, **kind))
            {
                return at(
                    "protected",
                    format!("{} cannot be protected, since that could lock the cluster", kind.name),
                );
            }
        }
        if self.injected.contains(&Default::default()) {
            return at("injected", "an empty entry would make every Namespace count as empty".into());
        }
        if self
            .scratch_claims
            .iter()
            .any(|entry| entry.parents.is_empty() && entry.labels.is_empty() && entry.name.is_none())
        {
            return at("scratchClaims", "an entry needs parents, labels or a name".into());
        }
        if self.external_assets.iter().any(|asset| !asset.names_kinds() && asset.finalizer.is_none()) {
            return at("externalAssets", "an entry needs a group, a kind or a finalizer".into());
        }
        if self.blast_radius.budgets.iter().any(|entry| entry.owner.is_none() && entry.caller.is_none()) {
            return at("budgets", "an entry needs an owner or a caller".into());
        }
        Ok(())
    }

    /// The JSON Schema of a policy document.
    pub fn schema() -> Value {
        // The types' own defaults are placeholders: the real ones are in the built-in policy.
        let drop_defaults = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
            schema.remove("default");
        });
        let settings = schemars::generate::SchemaSettings::draft07().with_transform(drop_defaults);
        settings.into_generator().into_root_schema_for::<Policy>().to_value()
    }
}

fn overlay(base: &mut Value, own: Value) {
    match (base, own) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(own)) => {
            own.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(own)) => drop(base.splice(0..0, own)),
        (base, own) => *base = own,
    }
}

/// The choice that is most like `written`.
pub fn nearest<'a>(written: &str, choices: impl IntoIterator<Item = &'a str>) -> &'a str {
    let written: String = written.to_lowercase().chars().take(100).collect();
    let likeness = |choice: &&str| strsim::jaro_winkler(&written, &choice.to_lowercase());
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

impl From<YamlError> for PolicyError {
    fn from(error: YamlError) -> Self {
        let problem = match error.without_snippet() {
            YamlError::SerdeUnknownField { field, expected, .. } => {
                format!("{field:?} is not a key here; the nearest is {:?}", nearest(field, expected.iter().copied()))
            }
            YamlError::SerdeUnknownVariant { variant, expected, .. } => {
                format!(
                    "{variant:?} is not a value here; the nearest is {:?}",
                    nearest(variant, expected.iter().copied())
                )
            }
            other => {
                let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                text.split(" at line ").next().unwrap_or_default().into()
            }
        };
        Self { line: error.location().map(|location| location.line()), problem }
    }
}

pub fn api_version<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match String::deserialize(from)? {
        version if version == API_VERSION => Ok(version),
        other => Err(D::Error::custom(format!("apiVersion is {other:?}, and must be {API_VERSION}"))),
    }
}

pub fn document_kind<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match String::deserialize(from)? {
        kind if same_kind(&kind, "Policy") => Ok("Policy".into()),
        other => Err(D::Error::custom(format!("kind is {other:?}, and must be Policy"))),
    }
}
