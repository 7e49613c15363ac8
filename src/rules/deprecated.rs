//! Exported items that the crate itself no longer uses. Each keeps its path and signature, and calls its successor.

#![allow(deprecated)]

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    acting::ActingDeployer,
    case::{Case, Read, attempt, or_nothing},
    decision::{Decision, Effect, Outcomes},
    delete::{self, Assessment, BudgetTerms, Cost, Deleter, Due, Plan},
    lift::{Draft, by_approvals},
    mode,
    ownership::{self, OwnerLink},
    waivers::{Approvals, Source},
};
use crate::model::{
    Budget, Caller, Casualty, Charge, Finding, Freshness, Ledger, Object, ObjectId, Owner, Remedy, Request, Ruling,
    Tool, Verdict,
    ledger::{Candidate, Entry, HoldContext, Measure, Tally},
    policy::{OverrideMode, Subject},
};

/// The verdict on a request. Its writes are asked of the case as queries.
#[deprecated(note = "use `Inquiry::decide`")]
pub fn decide(case: &Case, request: &Request) -> Read<Verdict> {
    with_queries(case, |outcomes| super::judge(case, request, outcomes))
}

#[deprecated(note = "use `Inquiry::decide`")]
pub fn judge_upgrade(case: &Case, request: &Request, pending: &Arc<Owner>) -> Read<Verdict> {
    with_queries(case, |outcomes| delete::decide_record(case, request, pending, outcomes))
}

fn with_queries(case: &Case, judge: impl Fn(&Outcomes) -> Read<Decision>) -> Read<Verdict> {
    let mut outcomes = Outcomes::default();
    'judge: loop {
        let (verdict, effects) = judge(&outcomes)?.into_parts();
        for effect in effects {
            if !ask(case, effect, &mut outcomes)? {
                continue 'judge;
            }
        }
        if let Some(verdict) = verdict {
            return Ok(verdict);
        }
    }
}

/// Returns whether the verdict that came with the effect stands.
fn ask(case: &Case, effect: Effect, outcomes: &mut Outcomes) -> Read<bool> {
    let enter = |charge| attempt(case.charge(Arc::unwrap_or_clone(charge)));
    match effect {
        Effect::LockPlan(budget, revision) => {
            let locked = attempt(case.turn(&budget, &revision))?;
            outcomes.plan_lock = Some(locked.map(|(ledger, at)| (ledger.clone().into(), at)));
        }
        Effect::Pause => outcomes.paused_enough = true,
        Effect::JoinWave { note, .. } => outcomes.wave = Some(enter(note)?.map(|(_, it)| it.clone().into())),
        Effect::ReleaseHold(charge) => outcomes.release = Some(enter(charge)?.map(|(_, it)| it.clone().into())),
        Effect::Charge(charge) => return Ok(outcomes.charged(enter(charge)?.map(|(ruling, _)| ruling.clone()))),
        // No query stands for these.
        Effect::RecordMaker(..) | Effect::Save(_) => {}
        Effect::KeepVolumes(_) => outcomes.kept = Some(Vec::new()),
        Effect::CheckSchema(_) => outcomes.dropped = Some(Ok(Default::default())),
        Effect::RecordLeftBehind(charge) => _ = enter(charge)?,
        Effect::RecordCascade(grant) => return Ok(outcomes.cascade.insert(attempt(case.admit(grant))?).is_ok()),
    }
    Ok(true)
}

#[deprecated(note = "renamed to `OwnerLink`")]
pub type Tie = OwnerLink;

#[deprecated(note = "renamed to `owner_links`")]
pub fn ties(case: &Case, object: &Object) -> Read<Vec<OwnerLink>> {
    ownership::owner_links(case, object)
}

#[deprecated(note = "renamed to `owner_of_release`")]
pub fn front(case: &Case, release: &ObjectId) -> Read<Option<Arc<Owner>>> {
    ownership::owner_of_release(case, release)
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn precious_children<'c>(case: &Case<'c>, parent: &Object) -> Read<Vec<&'c Arc<Object>>> {
    delete::protected_children(case, parent)
}

/// A deployer at work on an object.
#[deprecated(note = "a stage of `Inquiry::decide`")]
#[derive(Clone, Debug)]
pub struct Actor {
    pub tool: Tool,
    pub tie: Option<OwnerLink>,
    pub front: Option<Arc<Owner>>,
    pub hub: bool,
}

impl Actor {
    pub fn owner(&self) -> Option<&Arc<Owner>> {
        self.tie.as_ref()?.owner.as_ref()
    }

    pub fn face(&self) -> Option<&Arc<Owner>> {
        self.front.as_ref().or(self.owner())
    }

    fn deployer(&self) -> ActingDeployer {
        ActingDeployer { tool: self.tool, link: self.tie.clone(), release_owner: self.front.clone(), hub: self.hub }
    }
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn actor(case: &Case, caller: &Caller, object: &Object, ties: &[OwnerLink], live: bool) -> Read<Option<Actor>> {
    let freshness = if live { Freshness::Current } else { Freshness::Recent };
    let found = ActingDeployer::find(case, caller, object, ties, freshness)?;
    Ok(found.map(|it| Actor { tool: it.tool, tie: it.link, front: it.release_owner, hub: it.hub }))
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn unknown_owner(case: &Case, actor: &Actor, object: &Object) -> Option<Finding> {
    actor.deployer().unknown_owner(case, object)
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
#[derive(Clone, Copy)]
pub struct Deletion<'a> {
    pub caller: &'a Caller,
    pub actor: Option<&'a Actor>,
    pub orphan: bool,
}

impl Deletion<'_> {
    fn as_deleter<T>(self, work: impl FnOnce(Deleter) -> T) -> T {
        let deployer = self.actor.map(Actor::deployer);
        work(Deleter { orphan: self.orphan, ..Deleter::new(self.caller, deployer.as_ref()) })
    }
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub struct Assessed {
    pub object: Arc<Object>,
    pub verdict: Verdict,
    pub weight: Option<Tally>,
    pub enforced: bool,
}

impl Assessed {
    fn all(case: &Case, assessments: Vec<Assessment>) -> Vec<Self> {
        let convert = |Assessment { object, draft, weight, over_limit, .. }| {
            let (verdict, enforced) = (mode::apply(case.policy, draft, None), mode::softened(case.policy, over_limit));
            Self { object, verdict, weight, enforced: enforced.refuses() }
        };
        assessments.into_iter().map(convert).collect()
    }

    fn assessment(&self, through: Option<ObjectId>) -> Assessment {
        let (object, draft) = (self.object.clone(), self.verdict.clone().into());
        Assessment {
            object,
            through,
            draft,
            weight: self.weight,
            waived: false,
            over_limit: super::lift::Treatment::Refuse,
            stakes: Vec::new(),
        }
    }

    pub fn objection(&self) -> Option<String> {
        self.assessment(None).objection()
    }

    pub fn casualty(&self, through: Option<ObjectId>) -> Casualty {
        self.assessment(through).casualty()
    }

    pub fn candidate(&self) -> Candidate {
        self.assessment(None).candidate()
    }
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn assess(case: &Case, deletion: Deletion, asked: &[Arc<Object>]) -> Read<Vec<Assessed>> {
    Ok(Assessed::all(case, deletion.as_deleter(|deleter| delete::assess_all(case, deleter, asked))?))
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub struct Account {
    pub budget: Budget,
    pub revision: String,
    pub measure: Measure,
    pub inventory: u32,
    pub surveyed: bool,
    pub story: HoldContext,
}

impl Account {
    pub fn of(case: &Case, caller: &Caller, actor: Option<&Actor>) -> Read<Self> {
        let BudgetTerms { budget, revision, measure, inventory, surveyed, context, .. } =
            BudgetTerms::of(case, caller, actor.map(Actor::deployer).as_ref())?;
        Ok(Self { budget, revision, measure, inventory, surveyed, story: context })
    }

    fn terms(&self) -> BudgetTerms {
        let Self { measure, inventory, surveyed, .. } = *self;
        let (budget, revision, context) = (self.budget.clone(), self.revision.clone(), self.story.clone());
        BudgetTerms {
            budget,
            revision,
            measure,
            inventory,
            surveyed,
            context,
            detail: super::delete::Detail::Reason,
            held_whole: false,
        }
    }

    pub fn charge(&self, case: &Case, enforce: bool, ordinary: bool, entry: Entry) -> Charge {
        Charge { enforce, ordinary, ..self.terms().charge(case.policy, entry) }
    }

    pub fn ledger<'c>(&self, case: &Case<'c>) -> Read<&'c Ledger> {
        let ledger = case.ledger(&self.budget)?;
        Ok(release_if_approved(case, &self.budget, ledger, Source::Live)?.unwrap_or(ledger))
    }

    pub fn finding(&self, id: &ObjectId, ruling: &Ruling) -> Option<(Finding, Option<Remedy>)> {
        self.terms().finding(id, ruling)
    }
}

#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn release_if_approved<'c>(
    case: &Case<'c>,
    budget: &Budget,
    ledger: &Ledger,
    source: Source,
) -> Read<Option<&'c Ledger>> {
    let Some(release) = delete::approved_release(case, budget, ledger, source)? else { return Ok(None) };
    or_nothing(case.charge(release).map(|(_, ledger)| Some(ledger)))
}

impl<'a> Plan<'a> {
    #[deprecated(note = "a stage of `Inquiry::decide`")]
    pub fn around(
        case: &Case,
        owner: &'a Owner,
        account: &Account,
        ledger: &'a Ledger,
        object: &Object,
    ) -> Option<Self> {
        Self::find(case, owner, &account.revision, ledger, object).map(|make| make())
    }

    #[deprecated(note = "a stage of `Inquiry::decide`")]
    pub fn assess(&self, case: &Case, deletion: Deletion) -> Read<Vec<Assessed>> {
        Ok(Assessed::all(case, deletion.as_deleter(|deleter| self.assess_members(case, deleter))?))
    }

    #[deprecated(note = "a stage of `Inquiry::decide`")]
    pub fn submit<'c>(
        &self,
        case: &Case<'c>,
        deletion: Deletion,
        account: &Account,
        ledger: &Ledger,
        judged: Timestamp,
    ) -> Read<Option<(Vec<Assessed>, &'c Ruling)>> {
        let terms = account.terms();
        let (members, cost) = deletion.as_deleter(|deleter| self.judge(case, deleter, &terms, ledger, judged))?;
        if self.survey.is_some_and(|survey| !survey.blocking) && cost.failure(&terms, true).is_some() {
            return Ok(None);
        }
        let mut cost = Cost { terms, due: Due::Plan(cost) };
        mode::apply(case.policy, Draft::default(), Some(&mut cost));
        let ruling = cost.charge(case.policy).map(|charge| case.charge(charge)).transpose()?;
        Ok(ruling.map(|(ruling, _)| (Assessed::all(case, members), ruling)))
    }
}

/// Sorts findings into a verdict by the overrides and the mode.
#[deprecated(note = "a stage of `Inquiry::decide`")]
pub fn apply_policy(case: &Case, subject: Subject, findings: impl IntoIterator<Item = Finding>, verdict: &mut Verdict) {
    for finding in findings {
        match case.policy.treatment(subject, &finding) {
            OverrideMode::Allow => verdict.lifted.push(finding),
            OverrideMode::Warn => verdict.warnings.push(finding),
            OverrideMode::Enforce => verdict.refusals.push(Finding { advisory: false, ..finding }),
        }
    }
    verdict.refusals.sort_by_key(|finding| finding.reason);
}

impl Approvals<'_> {
    /// Lifts the refusals that these approvals cover.
    #[deprecated(note = "a stage of `Inquiry::decide`")]
    pub fn apply(&self, verdict: &mut Verdict) {
        let objections = verdict.refusals.drain(..).map(Into::into).collect();
        let mut draft = Draft::from(std::mem::take(verdict));
        let refusals = by_approvals(self, objections, &mut draft).into_iter().map(|it| it.finding).collect();
        draft.merge(Verdict { refusals, ..Verdict::default() }.into());
        *verdict = Verdict { refusals: draft.refusals(), ..draft.verdict };
    }
}
