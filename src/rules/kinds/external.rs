//! An object that stands for something outside the cluster may go if its own deletion policy keeps that thing.

use jiff::SignedDuration;

use crate::{
    model::{Finding, Listing, Lookup, Object, Reason},
    rules::case::{Case, Read},
};

/// How long a finalizer may take before its controller counts as stuck.
pub const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(15);

pub fn examine(case: &Case, object: &Object) -> Read<Vec<Finding>> {
    let Some(asset) = case.policy.external_asset(object) else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    if !asset.kept_when.iter().any(|condition| condition.holds(object)) {
        let by = if asset.provider.is_empty() { "its controller" } else { &asset.provider };
        let setting = asset
            .kept_when
            .iter()
            .find_map(|kept| Some((kept.field.as_ref().or(kept.annotation.as_ref())?, kept.values.first()?)));
        let hint = setting.map(|(key, value)| format!(" To keep it, set {key} to {value} first.")).unwrap_or_default();
        let text = format!("{} stands for an asset outside the cluster, which {by} would destroy.{hint}", object.id);
        findings.push(Finding::new(Reason::ExternalAsset, text));
    }
    match stuck(case, object) {
        Ok(stuck) => Ok(findings.into_iter().chain(stuck).collect()),
        Err(halt) => halt.beside(&object.id, findings),
    }
}

fn stuck(case: &Case, object: &Object) -> Read<Option<Finding>> {
    let Some(resource) = case.catalog.get(object.id.kind()).filter(|_| !object.finalizers.is_empty()) else {
        return Ok(None);
    };
    // A kind that is an asset only by its finalizer is not indexed.
    let (same_kind, indexed) = (case.pages(Listing::new(resource, "")), case.indexed(Lookup::Terminating));
    Ok(same_kind?.into_iter().chain(indexed?).find_map(|other| {
        let waited = case.now.duration_since(other.terminating_since?);
        let finalizer = other.finalizers.iter().find(|f| object.finalizers.contains(f) && *f != "foregroundDeletion")?;
        let text = || {
            format!(
                "{} has the finalizer {finalizer}, on which {} has waited for {} minutes: its controller is not finishing deletes.",
                object.id, other.id, waited.as_mins()
            )
        };
        (waited > STUCK_AFTER).then(|| Finding::new(Reason::FinalizerStuck, text()))
    }))
}
