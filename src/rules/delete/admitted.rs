//! Cascades under way: recording a root that passed, and recognising what follows from it.

use std::sync::Arc;

use super::expand::expand;
use crate::{
    model::{Approved, CASCADE_LABEL, CascadeGrant, Facts, Lookup, Object, Request, UidSet, kinds as kind},
    rules::{
        case::{Case, Read, all, or_nothing},
        kinds::roots_inside,
        ownership::Actor,
        waivers::Source,
    },
};

/// The admitted root whose cascade this delete is part of.
pub fn covering<'c>(
    case: &Case<'c>,
    source: Source,
    object: &Object,
    actor: Option<&Actor>,
) -> Read<Option<&'c CascadeGrant>> {
    let owners = actor.into_iter().flat_map(|actor| actor.owner().into_iter().chain(&actor.front));
    let uids: Vec<_> = object.parents.iter().map(|parent| &parent.uid).chain(owners.map(|owner| &owner.uid)).collect();
    let leases: Vec<&Arc<Object>> = match source {
        _ if uids.is_empty() => return Ok(None),
        Source::Index => all(uids.iter().map(|uid| or_nothing(case.indexed(Lookup::Cascades(uid.to_string())))))?
            .into_iter()
            .flatten()
            .collect(),
        Source::Live => or_nothing(case.list(kind::LEASE, &case.guard.namespace, CASCADE_LABEL))?,
    };
    for lease in leases {
        let Some(Facts::Cascade(grant)) = lease.facts() else { continue };
        if uids.iter().any(|uid| grant.covers.contains(uid)) && under_way(case, grant)? {
            return Ok(Some(grant));
        }
    }
    Ok(None)
}

/// A root that the guard admitted may still have been refused by something else.
fn under_way(case: &Case, grant: &CascadeGrant) -> Read<bool> {
    let going = |root: &Arc<Object>| root.uid != grant.uid || root.terminating();
    if or_nothing(case.known(&grant.root))?.is_some_and(going) {
        return Ok(true);
    }
    or_nothing(case.object(&grant.root).map(|root| root.is_none_or(going)))
}

/// Records that the request passed, if anything will follow from it.
pub fn admit(case: &Case, request: &Request, approval: Option<&Approved>) -> Read<()> {
    let root = &request.object;
    let mut asked = vec![root.clone()];
    // An approval covers its target's cascade, which for a Namespace or a CRD runs through what it holds.
    if approval.is_some() {
        let inside = or_nothing(roots_inside(case, root))?;
        asked.extend(
            all(inside.iter().map(|object| or_nothing(case.known(&object.id))))?.into_iter().flatten().cloned(),
        );
    }
    let mut covers = UidSet::default();
    match expand(case, &asked, None, request.orphan) {
        Ok(expansion) => expansion.roots.iter().for_each(|uid| _ = covers.insert(uid)),
        // It was approved although its members could not be read.
        Err(_) => _ = covers.insert(&root.uid),
    }
    case.settle()?;
    if covers.is_empty() {
        return Ok(());
    }
    case.admit(CascadeGrant {
        root: root.id.clone(),
        uid: root.uid.clone(),
        covers,
        admitted: case.now,
        approval: approval.cloned(),
    })
}
