//! The way of a delete: what always passes, then its own findings, then its plan or its budget.

mod admitted;
mod assess;
mod budget;
mod churn;
mod expand;
mod plan;
mod review;
mod upgrade;

use self::review::Review;
pub use self::{
    assess::{Assessed, Deletion, assess},
    budget::{Account, release_if_approved},
    expand::precious_children,
    plan::Plan,
    upgrade::judge_upgrade,
};
use super::{
    case::{Case, Halt, Read, or_nothing},
    ownership::{self, Actor},
    waivers::{self, Source},
    words::unavailable,
};
use crate::{
    deployers::{self, helm},
    model::{Action, Approved, Finding, Freshness, NAMESPACE_CONTROLLER, Request, Verdict, kinds, policy::Protection},
};

pub fn judge(case: &Case, request: &Request) -> Read<Verdict> {
    let object = &request.object;
    let protected = match case.policy.protection(object) {
        _ if object.terminating() => return Ok(Verdict::exempt("it is already terminating")),
        Some(Protection::Unguarded) => return Ok(Verdict::exempt("the policy leaves its kind unguarded")),
        protection => protection.is_some(),
    };
    let case = &case.with_freshness(if protected { Freshness::Current } else { Freshness::Recent });
    let ties = ownership::ties(case, object);
    if let Some(why) = exemption(case, request, protected)? {
        return Ok(Verdict::exempt(why));
    }
    // An index that is down is reported with the object's own findings.
    let ties = or_nothing(ties)?;
    let actor = match ownership::actor(case, &request.caller, object, &ties, protected) {
        Ok(actor) => actor,
        Err(halt) => return finish(case, request, None, Err(halt)),
    };
    if let Some(grant) = admitted::covering(case, Source::Index, object, actor.as_ref())? {
        return Ok(in_cascade(grant.approval.clone()));
    }
    // The record of its admission may be newer than the index, and judging the cascade again could hold it.
    if actor.as_ref().and_then(Actor::face).is_some_and(|owner| owner.terminating)
        && let Some(grant) = admitted::covering(case, Source::Live, object, actor.as_ref())?
    {
        return Ok(in_cascade(grant.approval.clone()));
    }
    let review = Review { case, request, protected, actor: actor.as_ref() };
    let mut verdict = finish(case, request, actor.as_ref(), review.judge())?;
    verdict.owner = actor.as_ref().and_then(Actor::face).or(ties.iter().find_map(|tie| tie.owner.as_ref())).cloned();
    Ok(verdict)
}

fn in_cascade(approval: Option<Approved>) -> Verdict {
    Verdict { approval, ..Verdict::exempt("it is part of a cascade that was admitted") }
}

fn exemption(case: &Case, request: &Request, protected: bool) -> Read<Option<&'static str>> {
    let (caller, object) = (&request.caller, &request.object);
    if !protected && caller.garbage_collector() {
        return Ok(Some("the garbage collector is removing it"));
    }
    let (namespace, children) = (waivers::namespace(case, &object.id), precious_children(case, object));
    Ok(if caller.name == NAMESPACE_CONTROLLER || namespace?.is_some_and(|namespace| namespace.terminating()) {
        Some("its Namespace is terminating")
    } else if protected || !children?.is_empty() {
        None
    } else if helm::release_name(object).is_some() {
        Some("it is Helm history")
    } else if deployers::is_hook(object) {
        Some("it is a hook")
    } else if caller.system() && !object.parents.is_empty() && case.policy.deployer(caller).is_none() {
        Some("a controller is removing its own child")
    } else {
        None
    })
}

/// Turns a failed read into a finding, confirms a refusal against live reads, and records a root that passes.
fn finish(case: &Case, request: &Request, actor: Option<&Actor>, judged: Read<Verdict>) -> Read<Verdict> {
    let object = &request.object;
    let blind = |mut verdict: Verdict, why| {
        let finding = unavailable(&object.id, &why);
        weigh(case, request, [finding], &mut verdict).map(|()| verdict)
    };
    let mut verdict = match judged {
        Err(Halt::Unavailable(why)) => blind(Verdict::default(), why)?,
        other => other?,
    };
    if verdict.allowed() {
        match admitted::admit(case, request, verdict.approval.as_ref()) {
            Err(Halt::Unavailable(why)) => verdict = blind(verdict, why)?,
            other => other?,
        }
    }
    if verdict.allowed() {
        return Ok(verdict);
    }
    // A held prune is hundreds of refusals at once, which must not each cost two more reads. It is no cascade.
    let pruning = actor.and_then(Actor::owner).is_some_and(|owner| owner.living()) && object.parents.is_empty();
    if pruning && verdict.refusals.iter().all(|finding| budget::is_ruling(finding.reason)) && verdict.remedy.is_some() {
        return Ok(verdict);
    }
    let home = (!object.id.namespace().is_empty())
        .then(|| or_nothing(case.object(&kinds::NAMESPACE.id("", object.id.namespace()))));
    if let Some(grant) = admitted::covering(case, Source::Live, object, actor)? {
        return Ok(in_cascade(grant.approval.clone()));
    }
    if home.transpose()?.flatten().is_some_and(|namespace| namespace.terminating()) {
        return Ok(Verdict::exempt("its Namespace is terminating"));
    }
    verdict.remedy = verdict.remedy.take().or_else(|| Some(waivers::remedy(&verdict, &[])));
    Ok(verdict)
}

/// Adds findings about the request's own object to a verdict, unless the policy or an approval lifts them.
fn weigh(
    case: &Case,
    request: &Request,
    findings: impl IntoIterator<Item = Finding>,
    verdict: &mut Verdict,
) -> Read<()> {
    let before = verdict.refusals.len();
    waivers::apply_policy(case, waivers::subject(case, &request.caller, &request.object)?, findings, verdict);
    if verdict.refusals.len() > before {
        waivers::approvals(case, Source::Live, &request.caller.name, Action::Delete, &request.object)?.apply(verdict);
    }
    Ok(())
}
