//! What a delete that passes leaves in the journal, and which volumes are kept for it.

use std::sync::Arc;

use super::{
    assess::weight,
    cost::{Cost, Due},
};
use crate::{
    model::{
        Budget, CascadeGrant, Facts, Listing, Object, ObjectId, Owner, Request, Unavailable, Verdict,
        journal::{Origin, Record, Subject},
        kinds,
        ledger::{Measure, Tally},
        signs::Sign,
    },
    rules::{
        case::{Case, Read, all, attempt, or_nothing},
        decision::{Effect, Outcomes},
        kinds::{claim, listings_inside, listings_of_namespace},
    },
};

/// A smaller plan is saved as its deletes come, where it is not the review at hand that judges it.
const WORTH_A_LIST: usize = 8;

/// What to save before the answer.
pub(crate) struct Saving {
    /// With no objects yet. If it has a subject, that is saved from the request.
    pub record: Record,
    /// The subject's.
    pub weight: Tally,
    /// What the subject takes along.
    pub along: Vec<ObjectId>,
    /// What it holds.
    pub contents: Vec<Listing>,
    /// Where its children and their children may be.
    pub descendants: Vec<Listing>,
    pub plan: Option<PlanMembers>,
    /// It may be written while the charge is, since that is expected to pass.
    pub beside_charge: bool,
}

pub(crate) enum PlanMembers {
    Judged(Vec<ObjectId>),
    /// Those of this owner's that a grant covers. Another review judged them, perhaps on another replica.
    Granted(Arc<Owner>),
}

impl Saving {
    fn of(record: Record) -> Self {
        let (along, contents, descendants) = Default::default();
        Self { record, weight: Tally::default(), along, contents, descendants, plan: None, beside_charge: false }
    }

    pub fn takes_others(&self) -> bool {
        !(self.along.is_empty() && self.contents.is_empty() && self.descendants.is_empty())
    }
}

/// How a delete came to pass.
#[derive(Clone, Copy)]
pub enum Passed<'a> {
    /// With no cost if its evidence could not be read. `owner` is the one that prunes.
    Judged {
        cost: Option<&'a Cost>,
        owner: Option<&'a Arc<Owner>>,
        churn: bool,
    },
    InCascade(&'a CascadeGrant),
}

/// The last effect of a delete that passes: first its volumes are kept, and when the rules run again it is saved.
pub fn effect(
    case: &Case,
    request: &Request,
    verdict: &Verdict,
    passed: Passed,
    outcomes: &Outcomes,
) -> Read<Option<Effect>> {
    if request.dry_run || !case.policy.journal.enabled {
        return Ok(None);
    }
    let object = &request.object;
    let claims = attempt(claims_to_keep(case, request))?;
    if let (None, Ok(claims @ [_, ..])) = (&outcomes.kept, claims.as_deref()) {
        return Ok(Some(Effect::KeepVolumes(claims.to_vec())));
    }
    let mut saving = Saving::of(record(case, request, verdict, passed));
    let failures = outcomes.kept.iter().flatten().filter_map(|kept| kept.as_ref().err()).chain(claims.as_ref().err());
    saving.record.incomplete.extend(failures.map(Unavailable::to_string));
    saving.record.volumes.extend(outcomes.kept.iter().flatten().flatten().cloned());
    let would_refuse = verdict.warnings.iter().filter(|warning| !warning.advisory).cloned().collect();
    let subject = Subject { object: object.id.clone(), uid: object.uid.clone(), would_refuse, lifted: Vec::new() };
    saving.record.subject = Some(subject);
    let churn = match passed {
        Passed::Judged { churn, .. } => churn,
        Passed::InCascade(_) => object.finished,
    };
    if churn && !saving.record.has_news() {
        return Ok(None);
    }
    add_what_goes_along(case, request, verdict, &mut saving)?;
    if let Passed::Judged { cost: Some(cost), owner, .. } = passed {
        add_cost(case, request, verdict, cost, owner, &mut saving)?;
        saving.beside_charge &= outcomes.charge.is_none();
    }
    let own_action = saving.takes_others() && matches!(saving.record.origin.budget, Budget::Caller(_));
    let root = &mut saving.record.origin.root;
    *root = root.take().or(own_action.then(|| object.uid.clone()));
    // The API server deletes a Service's Endpoints with it. That does not make the Service a root.
    let endpoints = |_| kinds::ENDPOINTS.id(object.id.namespace(), object.id.name());
    saving.along.extend(object.sign(Sign::NoSelector).map(endpoints));
    Ok(Some(Effect::Save(saving.into())))
}

/// The effect of a plan that passes at the write of its record, before any of its deletes.
pub fn of_plan(case: &Case, request: &Request, verdict: &Verdict, cost: &Cost) -> Option<Effect> {
    let Due::Plan(plan) = &cost.due else { return None };
    let wanted = verdict.allowed() && !request.dry_run && case.policy.journal.enabled && !plan.is_all_churn();
    wanted.then(|| {
        let record = record(case, request, verdict, Passed::Judged { cost: Some(cost), owner: None, churn: false });
        Effect::Save(Saving { plan: Some(PlanMembers::Judged(plan.members())), ..Saving::of(record) }.into())
    })
}

fn record(case: &Case, request: &Request, verdict: &Verdict, passed: Passed) -> Record {
    let mut origin = Origin::of_caller(&request.caller);
    origin.owner = verdict.owner.as_ref().map(|owner| owner.id.clone());
    match passed {
        Passed::InCascade(grant) => origin.root = Some(grant.uid.clone()),
        Passed::Judged { cost: Some(Cost { terms, .. }), .. } => {
            (origin.budget, origin.revision) = (terms.budget.clone(), terms.revision.clone());
            origin.inventory = if terms.measure == Measure::Absolute { 0 } else { terms.inventory };
        }
        Passed::Judged { .. } => {}
    }
    Record { approval: verdict.approval.clone(), ..Record::new(case.now, origin) }
}

fn add_cost(
    case: &Case,
    request: &Request,
    verdict: &Verdict,
    cost: &Cost,
    owner: Option<&Arc<Owner>>,
    saving: &mut Saving,
) -> Read<()> {
    let (object, terms) = (&request.object, &cost.terms);
    let ledger = case.ledger(&terms.budget)?;
    let grant = ledger.grant(&terms.revision, object, case.now);
    saving.record.released = grant.is_some_and(|grant| grant.approval.is_some());
    if let Some(subject) = saving.record.subject.as_mut().filter(|_| saving.record.released) {
        subject.lifted = verdict.lifted.iter().map(|finding| finding.reason).collect();
    }
    match &cost.due {
        Due::Delete(delete) => {
            saving.weight = delete.item.weight.unwrap_or_default();
            saving.beside_charge = !terms.surveyed && ledger.active_hold().is_none() && !saving.takes_others();
        }
        Due::Plan(plan) => {
            saving.weight = weight(case.policy, object);
            saving.plan = (plan.items.len() > 1).then(|| PlanMembers::Judged(plan.members()));
        }
        _ => {
            let Some(grant) = grant else { return Ok(()) };
            saving.weight = weight(case.policy, object);
            // Without a plan in the owner's record, its whole inventory would be read to find the members.
            let worth_it = |owner: &&Arc<Owner>| {
                grant.size() >= WORTH_A_LIST && (owner.plans(&object.id) || grant.size() * 10 >= owner.members.len())
            };
            saving.plan = owner.filter(worth_it).cloned().map(PlanMembers::Granted);
        }
    }
    Ok(())
}

/// No webhook sees the instances of a CRD go, and the guard is not sent what Kubernetes itself removes.
fn add_what_goes_along(case: &Case, request: &Request, verdict: &Verdict, saving: &mut Saving) -> Read<()> {
    let object = &request.object;
    saving.along = verdict.cascade.iter().map(|member| member.object.clone()).collect();
    let has_children = !request.orphan && !saving.along.is_empty() && object.record().is_none();
    let (listings, list) = match object.id.namespace() {
        "" => (listings_inside(case, object), &mut saving.contents),
        namespace if has_children => (listings_of_namespace(case, namespace), &mut saving.descendants),
        _ => return Ok(()),
    };
    match attempt(listings)? {
        Ok(listings) => *list = listings,
        Err(why) => saving.record.incomplete.push(why.0),
    }
    Ok(())
}

/// A claim that a root takes along comes to the guard itself, unless it goes with its Namespace.
fn claims_to_keep(case: &Case, request: &Request) -> Read<Vec<Arc<Object>>> {
    let object = &request.object;
    let claims = match object.id.kind() {
        _ if case.policy.volume_grace().is_none() => Vec::new(),
        kinds::CLAIM => vec![object],
        kinds::NAMESPACE => case.list(kinds::CLAIM, object.id.name(), "")?,
        _ => Vec::new(),
    };
    let to_keep = |claim: &Arc<Object>| {
        let bound = matches!(claim.facts(), Some(Facts::Claim { volume, .. }) if !volume.is_empty());
        let kept = bound && !claim.terminating() && !or_nothing(claim::scratch(case, &request.caller, claim))?;
        Ok(kept.then(|| claim.clone()))
    };
    Ok(all(claims.into_iter().map(to_keep))?.into_iter().flatten().collect())
}
