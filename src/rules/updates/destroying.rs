//! Updates that destroy. Each is judged, and approved, as the delete that it amounts to.

use super::{merge, with_remedy};
use crate::{
    model::{Action, Change, Facts, Object, Reason, Request, Verdict, json::Fields},
    rules::{
        case::{Case, Halt, Read},
        delete::{Deletion, assess},
        stops,
        waivers::{self, Source},
        words::unavailable,
    },
};

/// The reason that a delete would get for this loss, and the loss in the words of an update.
fn loss(old: &Object, change: &Change) -> Option<(Reason, String)> {
    let id = &old.id;
    match (old.facts()?, change.object.facts()) {
        (Facts::LoadBalancer { addresses }, None) => {
            let (addresses, becomes) = (addresses.join(", "), change.new.text("spec.type"));
            let text = format!(
                "{id} is a load balancer at {addresses}. As a {becomes} Service it would release that address, \
                 and changing it back gets another."
            );
            Some((Reason::AddressLoss, text))
        }
        (Facts::Volume { phase, reclaim, size, claim }, Some(Facts::Volume { reclaim: becomes, .. }))
            if phase == "Released" && reclaim == "Retain" && becomes != "Retain" =>
        {
            let of = claim.as_ref().map_or("a claim".into(), |claim| claim.id.to_string());
            let text = format!(
                "{id} ({size}) is Released and holds the data of {of}: the reclaim policy {becomes} erases it at once."
            );
            Some((Reason::DataLoss, text))
        }
        _ => None,
    }
}

pub fn judge(case: &Case, request: &Request, change: &Change) -> Read<Verdict> {
    let (caller, object) = (&request.caller, &request.object);
    let Some((reason, text)) = loss(object, change).filter(|_| !object.terminating()) else {
        return Ok(Verdict::default());
    };
    if waivers::namespace(case, &object.id)?.is_some_and(|namespace| namespace.terminating()) {
        return Ok(Verdict::default());
    }
    // The object stays, so nothing cascades and no deployer prunes.
    let assessed = assess(case, Deletion { caller, actor: None, orphan: true }, std::slice::from_ref(object));
    let mut further = stops::examine(case, caller, &object.id, false)?;
    let mut own = match assessed {
        Ok(assessed) => assessed.into_iter().next().map(|assessed| assessed.verdict).unwrap_or_default(),
        Err(Halt::Unavailable(why)) => {
            further.push(unavailable(&object.id, &why));
            Verdict::default()
        }
        Err(Halt::Pending) => return Err(Halt::Pending),
    };
    for finding in own.refusals.iter_mut().chain(&mut own.warnings).chain(&mut own.lifted) {
        if finding.reason == reason {
            let note = finding.text.find(" Your own approval").map_or("", |start| &finding.text[start..]);
            finding.text = format!("{text}{note}");
        }
    }
    let mut stopped = Verdict::default();
    waivers::apply_policy(case, waivers::subject(case, caller, object)?, further, &mut stopped);
    if !stopped.allowed() {
        waivers::approvals(case, Source::Live, &caller.name, Action::Delete, object)?.apply(&mut stopped);
    }
    Ok(with_remedy(merge(vec![own, stopped]), &[]))
}
