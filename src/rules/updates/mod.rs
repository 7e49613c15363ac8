//! The way of an update: what it destroys, the finalizers that it strips, and the fields that it takes.

mod destroying;
mod finalizers;
mod flow_control;
mod marks;
mod objection;
mod risk;
mod takeover;
mod writer;

pub use self::{
    finalizers::{NAMESPACE_FINALIZER, guarded as guarded_finalizers},
    takeover::{UNCLAIMED_MANAGER, YIELDING_MANAGERS, contested},
};
use self::{objection::weigh, writer::Writer};
use super::{
    case::{Case, Read, all},
    waivers,
};
use crate::model::{Change, Freshness, Operation, Request, Verdict, policy::Protection};

pub fn judge(case: &Case, request: &Request, change: &Change) -> Read<Verdict> {
    let object = &request.object;
    if request.operation == Operation::Create {
        return weigh(case, request, Vec::from_iter(flow_control::examine(case, change)?));
    }
    if case.policy.protection(object) == Some(Protection::Unguarded) {
        return Ok(Verdict::exempt("the policy leaves its kind unguarded"));
    }
    if request.subresource == "status" {
        return Ok(Verdict::exempt("it is a status write"));
    }
    let recent = &case.with_freshness(Freshness::Recent);
    let writer = Writer::of(recent, request, change)?;
    let parts = all([
        destroying::judge(case, request, change),
        finalizers::judge(recent, request, change),
        taking(recent, request, change, &writer),
    ])?;
    Ok(Verdict { owner: writer.owner().cloned(), ..merge(parts) })
}

fn taking(case: &Case, request: &Request, change: &Change, writer: &Writer) -> Read<Verdict> {
    if request.subresource == "scale" {
        return weigh(case, request, Vec::from_iter(takeover::scaled(case, request, change, writer)?));
    }
    let (taken, exempting) = (takeover::examine(case, request, change, writer), flow_control::examine(case, change));
    let mut objections = taken?;
    objections.extend(exempting?);
    objections.extend(marks::examine(case.policy, request, change, writer));
    weigh(case, request, objections)
}

/// Each part has an approval of its own. The way forward is that of the part that gives the refusal its code.
fn merge(mut parts: Vec<Verdict>) -> Verdict {
    parts.sort_by_key(Verdict::reason);
    let mut whole = Verdict::default();
    for part in parts {
        whole.refusals.extend(part.refusals);
        whole.warnings.extend(part.warnings);
        whole.lifted.extend(part.lifted);
        whole.taken.extend(part.taken);
        whole.approval = whole.approval.or(part.approval);
        whole.remedy = whole.remedy.or(part.remedy);
    }
    whole.refusals.sort_by_key(|finding| finding.reason);
    whole.refusals.dedup();
    whole
}

/// Gives a refusal its way forward.
fn with_remedy(verdict: Verdict, arguments: &[&str]) -> Verdict {
    Verdict { remedy: (!verdict.allowed()).then(|| waivers::remedy(&verdict, arguments)), ..verdict }
}
