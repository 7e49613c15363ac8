//! A claim may go if it holds no data, if the data outlives it and nothing uses it, or if it is scratch.

use jiff::SignedDuration;

use crate::{
    model::{
        Caller, Facts, Finding, Object, Policy, Reason, kinds,
        policy::{ScratchClaim, any_matches},
    },
    rules::{
        case::{Case, Read, all},
        scope::{Scope, stored_parent},
        words::some,
    },
};

const MAX_SNAPSHOT_AGE: SignedDuration = SignedDuration::from_hours(24);

pub fn examine(case: &Case, scope: Scope, claim: &Object) -> Read<Vec<Finding>> {
    let Some(Facts::Claim { volume, size, bound }) = claim.facts() else { return Ok(Vec::new()) };
    if volume.is_empty() || scratch(case, scope.caller, claim)? {
        return Ok(Vec::new());
    }
    let id = &claim.id;
    let (stored, users) = (case.object(&kinds::VOLUME.id("", volume)), scope.users(case, id));
    let Some(Facts::Volume { reclaim, claim: holder, .. }) = stored?.and_then(|volume| volume.facts()) else {
        return Ok(Vec::new());
    };
    // The binder writes the volume first, so a claim can be bound before its status says so.
    if !bound && holder.as_ref().is_none_or(|holder| holder.uid != claim.uid) {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    if reclaim != "Retain" && !has_snapshot(case, claim)? {
        let text = format!(
            "{id} is bound to volume {volume} ({size}), whose reclaim policy is {reclaim}, and has no retained snapshot \
             from the last 24 hours: its data would be erased."
        );
        findings.push(Finding::new(Reason::DataLoss, text));
    }
    match users {
        Ok(users) if users.is_empty() => {}
        Ok(users) => {
            let text = format!("{id} ({size}) is in use by {}.", some(users.iter().map(|(user, _)| &user.id), 3, 0));
            findings.push(Finding::new(Reason::InUse, text));
        }
        Err(halt) => return halt.beside(id, findings),
    }
    Ok(findings)
}

fn has_snapshot(case: &Case, claim: &Object) -> Read<bool> {
    let snapshots = case.list(kinds::SNAPSHOT, claim.id.namespace(), "")?;
    let retained = snapshots.iter().map(|snapshot| match snapshot.facts() {
        // One that is older than the claim is of an earlier claim with this name.
        Some(Facts::Snapshot { claim: source, content, ready: true, taken })
            if source == claim.id.name()
                && !content.is_empty()
                && snapshot.created >= claim.created
                && case.now.duration_since(taken.unwrap_or(snapshot.created)) < MAX_SNAPSHOT_AGE =>
        {
            let content = case.object(&kinds::SNAPSHOT_CONTENT.id("", content))?;
            Ok(content.is_some_and(|content| content.facts() == Some(&Facts::SnapshotContent { retained: true })))
        }
        _ => Ok(false),
    });
    Ok(all(retained)?.contains(&true))
}

/// Whether the object is a claim that anyone may delete. Nothing is a root for the sake of such a claim.
pub fn always_scratch(policy: &Policy, object: &Object) -> bool {
    let for_anyone =
        |entry: &ScratchClaim| entry.callers.is_empty() && !entry.while_parent_lives && entry.matches(object);
    object.id.is(kinds::CLAIM)
        && (object.parents.iter().any(|parent| parent.id.is(kinds::POD))
            || policy.scratch_claims.iter().any(for_anyone))
}

pub fn scratch(case: &Case, caller: &Caller, claim: &Object) -> Read<bool> {
    if always_scratch(case.policy, claim) {
        return Ok(true);
    }
    let own = |entry: &&ScratchClaim| {
        entry.matches(claim) && (entry.callers.is_empty() || any_matches(&entry.callers, &caller.name))
    };
    let Some(entry) = case.policy.scratch_claims.iter().find(own) else { return Ok(false) };
    if !entry.while_parent_lives {
        return Ok(true);
    }
    let referenced =
        claim.parents.iter().filter(|parent| entry.is_parent(parent.id.kind())).map(|p| stored_parent(case, p));
    let name = entry.parent_label.as_ref().and_then(|label| claim.labels.get(label));
    let kinds = case.catalog.stored().filter(|resource| entry.is_parent(resource.kind()));
    let labelled = kinds.filter_map(|resource| Some(case.object(&resource.kind().id(claim.id.namespace(), name?))));
    Ok(all(referenced.chain(labelled))?.into_iter().flatten().any(|parent| !parent.terminating()))
}
