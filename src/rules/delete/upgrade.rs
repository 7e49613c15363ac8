//! A Helm upgrade or rollback, judged by its plan before it starts.

use std::sync::Arc;

use super::{
    assess::Deletion,
    budget::{Account, apply_ruling},
    expand::read_members,
    plan::Plan,
};
use crate::{
    deployers::{Path, helm},
    model::{Object, Owner, Remedy, Request, Ruling, Tool, Verdict},
    rules::{
        case::{Case, Read},
        ownership::{self, Actor, Tie},
        stops, waivers,
    },
};

/// Judges the write of a pending Helm version, which comes before Helm changes anything.
pub fn judge_upgrade(case: &Case, request: &Request, pending: &Arc<Owner>) -> Read<Verdict> {
    let versions = case.records(&pending.id, request.object.id.namespace())?;
    let Some(release) = helm::merge(&[versions, std::slice::from_ref(pending)].concat()) else {
        return Ok(Verdict::default());
    };
    // With a record that cannot be read, each delete is judged when it comes.
    let Some(members) = release.plan().filter(|members| !members.is_empty() && release.broken.is_none()) else {
        return Ok(Verdict::exempt("the upgrade deletes nothing"));
    };
    // Helm restores the workloads before it deletes, and nothing may keep a broken version running.
    if release.failed {
        return Ok(Verdict::exempt("a failed version is rolled back"));
    }
    let tie = Tie {
        tool: Tool::Helm,
        id: release.id.clone(),
        owner: Some(release.clone()),
        proof: None,
        listed: true,
        elsewhere: false,
    };
    let actor = Actor { tool: Tool::Helm, tie: Some(tie), front: ownership::front(case, &release.id)?, hub: false };
    let mut verdict = Verdict { owner: actor.face().cloned(), ..Verdict::default() };
    let subject = waivers::subject(case, &request.caller, &request.object)?;
    waivers::apply_policy(case, subject, stops::examine(case, &request.caller, &release.id, true)?, &mut verdict);
    if !verdict.allowed() {
        return Ok(verdict);
    }
    let mut account = Account::of(case, &request.caller, Some(&actor))?;
    // The hold outlasts the refused write, so it is the deployed version that must change to end it.
    account.story.settled = helm::merge(versions).and_then(|deployed| deployed.settled.clone());
    let ledger = account.ledger(case)?;
    let stored = read_members(case, &release, Path::Prune, members)?;
    let grant = |object: &Object| {
        ledger.grant(&account.revision, object, case.now).filter(|_| case.policy.lock(object).is_none())
    };
    verdict.approval = stored.iter().find_map(|object| grant(object)?.approval.clone());
    let members = stored.iter().filter(|object| grant(object).is_none()).map(|object| &object.id).collect();
    let plan = Plan { owner: &release, members, path: Path::Prune, survey: None };
    if plan.members.is_empty() {
        return Ok(verdict);
    }
    let deletion = Deletion { caller: &request.caller, actor: Some(&actor), orphan: false };
    let Some((members, ruling)) = plan.submit(case, deletion, &account, ledger, case.now)? else { return Ok(verdict) };
    verdict.refusals = members.iter().flat_map(|member| member.verdict.refusals.clone()).take(3).collect();
    verdict.warnings.extend(members.iter().flat_map(|member| member.verdict.warnings.clone()).take(3));
    verdict.cascade = members.iter().map(|member| member.casualty(None)).collect();
    apply_ruling(case, &account, &request.caller, &Object::named(release.id.clone()), ruling, &mut verdict)?;
    if let (None, Ruling::Held { .. }) = (&verdict.remedy, ruling) {
        verdict.remedy = Some(Remedy::Other("Remove the lock, or keep the object in the chart.".into()));
    }
    Ok(verdict)
}
