//! Deletes that are part of normal life, and so are charged to no budget.

use crate::{
    model::{Activity, Facts, Listing, Lookup, Object, ObjectId, kinds},
    rules::{
        case::{Case, Read, or_nothing},
        kinds::claim,
        ownership::ties,
        scope::Scope,
    },
};

pub fn is_churn(case: &Case, scope: Scope, object: &Object) -> Read<bool> {
    let young = case.now.duration_since(object.created) < case.policy.blast_radius.churn_age.0;
    let by_script = scope.caller.account_namespace().is_some() && case.policy.deployer(scope.caller).is_none();
    Ok(object.finished
        || matches!(object.facts(), Some(Facts::Volume { phase, .. }) if phase == "Released")
        || (object.id.is(kinds::CLAIM) && or_nothing(claim::scratch(case, scope.caller, object))?)
        || (young && by_script && object.record().is_none() && or_nothing(ties(case, object))?.is_empty())
        || (young && or_nothing(takes_back_failure(case, scope))?)
        || or_nothing(superseded(case, scope, object))?)
}

/// Whether Helm is cleaning up after a version that never came up. That version may have adopted older objects.
fn takes_back_failure(case: &Case, scope: Scope) -> Read<bool> {
    let Some(release) = scope.syncing else { return Ok(false) };
    if release.failed || release.activity != Activity::Uninstalling {
        return Ok(release.failed);
    }
    Ok(case.owners(Lookup::Unit(release.id.clone()))?.iter().any(|seen| seen.failed && seen.uid == release.uid))
}

/// The name of a generated ConfigMap or Secret without its hash.
fn stem(id: &ObjectId) -> Option<&str> {
    /// kustomize writes ten of these, which leave out vowels and look-alikes.
    const KUSTOMIZE: &str = "2456789bcdfghkmt";
    let (stem, hash) = id.name().rsplit_once('-').filter(|_| id.is(kinds::CONFIG_MAP) || id.is(kinds::SECRET))?;
    let kustomize = hash.len() == 10 && hash.chars().all(|c| KUSTOMIZE.contains(c));
    let mixed = hash.contains(|c: char| c.is_ascii_digit()) && hash.contains(|c: char| c.is_ascii_lowercase());
    (kustomize || (hash.len() >= 8 && mixed && hash.chars().all(|c| c.is_ascii_hexdigit()))).then_some(stem)
}

fn superseded(case: &Case, scope: Scope, object: &Object) -> Read<bool> {
    let id = &object.id;
    let (Some(own), Some(resource)) = (stem(id), case.catalog.get(id.kind())) else { return Ok(false) };
    let successor = |other: &ObjectId| {
        other.kind() == id.kind()
            && other.namespace() == id.namespace()
            && stem(other) == Some(own)
            && !scope.doomed.contains(other)
    };
    // Where the plan is unknown, the inventory is the old one and names no successor.
    let planning = scope.syncing.filter(|owner| owner.plans(id));
    if planning.is_some_and(|owner| owner.members.iter().any(|member| successor(&member.id) && owner.wants(&member.id)))
    {
        return Ok(true);
    }
    // Many of one name that the owner applied together are a family, such as dashboards named by their ids.
    let unplanned = scope.syncing.filter(|owner| !owner.plans(id));
    if unplanned.is_some_and(|owner| owner.inventory().filter(|other| successor(other)).nth(1).is_some()) {
        return Ok(false);
    }
    let newer = |other: &Object| (other.created, other.version()) > (object.created, object.version());
    Ok(case.pages(Listing::new(resource, id.namespace()))?.iter().any(|other| successor(&other.id) && newer(other)))
}
