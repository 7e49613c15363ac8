//! What must be written before a delete is answered, and what the outcome of those writes adds to its verdict.

use super::{
    admitted,
    budget::is_ruling,
    cost::{Cost, DeleteCost, Due},
    lift_own,
};
use crate::{
    model::{
        Finding, Reason, Remedy, Request, Ruling, Verdict,
        ledger::{Candidate, Entry},
    },
    rules::{
        case::{Case, Read},
        decision::{Decision, Effect, Outcomes},
        evidence::finished_claims::passes_by_grace,
        lift::{Draft, Waivers, lift},
        waivers,
        words::{stands_for_lock, unavailable},
    },
};

/// Adds the ledger's ruling, and any write that failed.
pub fn add_outcomes(
    case: &Case,
    request: &Request,
    draft: &mut Draft,
    cost: Option<&Cost>,
    outcomes: &Outcomes,
) -> Read<()> {
    let id = &request.object.id;
    let ruled = cost.and_then(|cost| match (&cost.due, &outcomes.charge) {
        (Due::Delete(DeleteCost { awaits: Some(other), .. }), Some(Ok(Ruling::Surveying))) => {
            let text = format!("{id} waits until {other}, which has the same source, has run and could adopt it.");
            let remedy = "Nothing to do: the guard then asks for a retry, after two minutes at the latest.";
            Some((Finding::new(Reason::Surveying, text), Some(Remedy::Other(remedy.into()))))
        }
        (Due::Held(ruling), _) | (_, Some(Ok(ruling))) => cost.terms.finding(id, ruling),
        _ => None,
    });
    // An object that fails by itself needs no word about the survey, and an approval of it is the better way forward.
    if let Some((finding, remedy)) = ruled.filter(|(it, _)| draft.allowed() || it.reason != Reason::Surveying) {
        draft.merge(match cost.is_some_and(|cost| cost.terms.held_whole) {
            true => lift(case, Waivers::overrides(case, &request.caller, &request.object)?, [finding])?,
            false => lift_own(case, request, [finding])?,
        });
        // Releasing a hold lifts no lock.
        draft.verdict.remedy = remedy.filter(|_| !draft.verdict.refusals.iter().any(stands_for_lock));
    }
    let charge_failure = outcomes.charge.iter().filter_map(|outcome| outcome.as_ref().err());
    let cascade_failure = outcomes.cascade.iter().filter_map(|outcome| outcome.as_ref().err());
    let unkept = outcomes.kept.iter().flatten().find_map(|outcome| outcome.as_ref().err());
    let needs_grace = unkept.is_some() && draft.verdict.approval.is_none() && draft.verdict.lifted.is_empty();
    let needs_grace = needs_grace && passes_by_grace(case, &request.caller, &request.object)?;
    for why in charge_failure.chain(cascade_failure).chain(unkept.filter(|_| needs_grace)) {
        if draft.allowed() {
            draft.merge(lift_own(case, request, [unavailable(id, why)])?);
        }
    }
    Ok(())
}

/// Finishes a verdict with its way forward and the writes that have not been tried yet.
pub fn with_writes(
    case: &Case,
    request: &Request,
    mut verdict: Verdict,
    cost: Option<&Cost>,
    saving: Option<Effect>,
    outcomes: &Outcomes,
) -> Read<Decision> {
    let charge = cost.filter(|_| outcomes.charge.is_none()).and_then(|cost| cost.charge(case.policy));
    let mut writes = Vec::from_iter(charge.map(|charge| Effect::Charge(charge.into())));
    if !verdict.allowed() {
        verdict.remedy = verdict.remedy.take().or_else(|| Some(waivers::remedy(&verdict, &[])));
        writes.extend(cost.and_then(|cost| left_behind(case, request, &verdict, cost)));
    } else if outcomes.cascade.is_none() {
        writes.extend(admitted::record(case, request, verdict.approval.as_ref())?.map(Effect::RecordCascade));
    }
    writes.extend(saving);
    Ok(Decision::Verdict(verdict.into(), writes))
}

/// The record of a refused object that its deployer will forget.
fn left_behind(case: &Case, request: &Request, verdict: &Verdict, cost: &Cost) -> Option<Effect> {
    // What a hold refuses is recorded when the hold ends, and a standby cluster is not written to.
    let unrecorded = |finding: &Finding| is_ruling(finding.reason) || finding.reason == Reason::ClusterStandby;
    if !cost.terms.context.forgets || verdict.refusals.iter().any(unrecorded) {
        return None;
    }
    let object = &request.object;
    let candidate = Candidate { object: object.id.clone(), uid: object.uid.clone(), finding: verdict.reason() };
    Some(Effect::RecordLeftBehind(cost.terms.charge(case.policy, Entry::Forgotten(candidate)).into()))
}
