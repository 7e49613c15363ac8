//! The Secret through which replicas share one CA. Creating it and renewing it are both races that one replica wins.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    authority::{Authority, AuthorityError},
    record,
};
use crate::sources::{
    Cluster, Source,
    api::{ApiError, Place, WriteKind},
    resources,
};

pub const CA_SECRET: &str = "prune-guard-ca";

/// Emptying the Secret is how an operator asks for a new CA.
pub fn is_empty(secret: &Value) -> bool {
    secret["data"].as_object().is_none_or(|data| data.is_empty())
}

pub fn read(secret: &Value) -> Result<Authority, AuthorityError> {
    let decode = |(key, value): (&String, &Value)| {
        Some((key.clone(), String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok()?))
    };
    Authority::from_secret(&secret["data"].as_object().into_iter().flatten().filter_map(decode).collect())
}

/// Creates the Secret, or replaces the `stored` one. Losing the race is no error: the winner's arrives by watch.
pub async fn write(cluster: &Cluster, authority: &Authority, stored: Option<&Value>) -> Result<(), ApiError> {
    let namespace = &cluster.guard().namespace;
    let mut secret = stored.cloned().unwrap_or_else(|| record(&resources::SECRETS, namespace, CA_SECRET, "ca"));
    let data: BTreeMap<_, _> =
        authority.to_secret().into_iter().map(|(key, text)| (key, STANDARD.encode(text))).collect();
    secret["data"] = json!(data);
    let kind = if stored.is_some() { WriteKind::Replace } else { WriteKind::Create };
    match cluster.api.write(kind, Place::new(&resources::SECRETS, namespace, CA_SECRET), &secret).await {
        Ok(_) | Err(ApiError { status: 409, .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
