//! Keeps the policy in force up to date, and a copy of the last good one for when the ConfigMap is not.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::sync::watch;

use super::{
    events::{Events, Note},
    record,
};
use crate::{
    model::{Listing, POLICY_CONFIG_MAP, Reason, kinds},
    sources::{
        Cluster, Source,
        api::{ApiError, Place, WriteKind},
        resources,
        stored_policy::{self, LAST_GOOD_KEY, LAST_GOOD_LEASE},
        watch::{Seen, mirror},
    },
};

const RETRY: Duration = Duration::from_secs(2);

/// `loaded` turns true once a policy is in force.
pub async fn keep_policy(cluster: Arc<Cluster>, events: Events, loaded: watch::Sender<bool>) {
    let namespace = &cluster.guard().namespace;
    let listing = Listing { name: POLICY_CONFIG_MAP.into(), ..Listing::new(&resources::CONFIG_MAPS, namespace) };
    let mut config_map = mirror(&cluster.api, listing.with_bodies(true));
    let mut unsaved = None;
    loop {
        let mut retry = false;
        if config_map.has_changed().unwrap_or_default() || !*loaded.borrow() {
            let seen = config_map.borrow_and_update().clone();
            let object = seen.object().map(|json| cluster.project(kinds::CONFIG_MAP, json));
            let read = seen.object().map(stored_policy::read);
            metrics::gauge!("prune_guard_policy_valid").set(f64::from(!matches!(read, Some(Err(_)))));
            match (read, object) {
                (Some(Ok((text, policy))), Some(object)) => {
                    tracing::info!(resource_version = object.resource_version, mode = ?policy.mode, "policy loaded");
                    cluster.set_policy(Arc::new(policy), object.version());
                    loaded.send_replace(true);
                    unsaved = Some(text);
                }
                (Some(Err(error)), Some(object)) => {
                    tracing::error!(%error, "policy is invalid; the last good one stays in force");
                    let message = format!("[InvalidPolicy] {error}. The last good policy stays in force.");
                    events.publish(Note::warning(&object, Reason::InvalidPolicy.as_str(), message));
                }
                _ => {}
            }
            if !*loaded.borrow() && seen != Seen::NotYet {
                match stored_policy::last_good(&cluster.api, namespace).await {
                    Ok(policy) => {
                        cluster.set_policy(policy, 0);
                        loaded.send_replace(true);
                    }
                    Err(error) => {
                        tracing::warn!(%error, "last good policy not read");
                        retry = true;
                    }
                }
            }
        }
        if let Some(text) = &unsaved {
            match save(&cluster, text).await {
                Ok(true) => unsaved = None,
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "last good policy not saved"),
            }
        }
        let wait = if retry || unsaved.is_some() { RETRY } else { Duration::MAX };
        if tokio::time::timeout(wait, config_map.changed()).await.is_ok() {
            config_map.mark_changed();
        }
    }
}

async fn save(cluster: &Cluster, text: &str) -> Result<bool, ApiError> {
    let namespace = &cluster.guard().namespace;
    if stored_policy::last_good_text(&cluster.api, namespace).await?.as_deref() == Some(text) {
        return Ok(true);
    }
    if !cluster.may_write("save the last good policy", LAST_GOOD_LEASE).await {
        return Ok(false);
    }
    let mut lease = record(&resources::LEASES, namespace, LAST_GOOD_LEASE, "policy");
    lease["metadata"]["annotations"] = json!({LAST_GOOD_KEY: text});
    cluster
        .api
        .write(WriteKind::Apply, Place::new(&resources::LEASES, namespace, LAST_GOOD_LEASE), &lease)
        .await
        .map(|_| true)
}
