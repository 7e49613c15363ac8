//! The way of a delete: what always passes, then its own findings, then its plan or its budget.

mod admitted;
mod assess;
mod budget;
mod churn;
mod expand;
mod plan;

use self::budget::apply_ruling;
pub use self::{
    assess::{Assessed, Deletion, assess},
    budget::{Account, release_if_approved},
    expand::precious_children,
    plan::{Plan, judge_upgrade},
};
use super::{
    case::{Case, Halt, Read, or_nothing},
    ownership::{self, Actor},
    sharing, stops,
    waivers::{self, Source},
    words::unavailable,
};
use crate::{
    deployers::{self, helm},
    model::{
        Action, Approved, Finding, Freshness, Ledger, NAMESPACE_CONTROLLER, Reason, Request, Verdict, kinds,
        ledger::{Entry, Grant},
        policy::{Mode, Protection},
    },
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
    } else if deployers::ALL.iter().any(|deployer| deployer.is_hook(object)) {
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

struct Review<'a, 'c> {
    case: &'a Case<'c>,
    request: &'a Request,
    protected: bool,
    actor: Option<&'a Actor>,
}

impl Review<'_, '_> {
    fn deletion(&self) -> Deletion<'_> {
        Deletion { caller: &self.request.caller, actor: self.actor, orphan: self.request.orphan }
    }

    fn judge(&self) -> Read<Verdict> {
        let (case, request) = (self.case, self.request);
        let account = Account::of(case, &request.caller, self.actor)?;
        let (stops, ledger) =
            (stops::examine(case, &request.caller, &request.object.id, self.actor.is_some()), account.ledger(case));
        let mut stopped = Verdict::default();
        weigh(case, request, stops?, &mut stopped)?;
        let mut verdict = match stopped.allowed() {
            true => self.judge_with(&account, ledger?)?,
            // Nothing is charged, but the refusal still tells what else is wrong.
            false => self.alone()?.verdict,
        };
        verdict.refusals.extend(stopped.refusals);
        verdict.refusals.sort_by_key(|finding| finding.reason);
        verdict.warnings.extend(stopped.warnings);
        verdict.approval = verdict.approval.or(stopped.approval);
        Ok(verdict)
    }

    fn judge_with(&self, account: &Account, ledger: &Ledger) -> Read<Verdict> {
        let (case, object) = (self.case, &self.request.object);
        if let Some(grant) = self.grant(account, ledger) {
            return self.granted(grant);
        }
        if let Some(plan) =
            self.actor.and_then(Actor::owner).and_then(|owner| Plan::around(case, owner, account, ledger, object))
        {
            let settled = |ledger: &Ledger| ledger.latch_for(&account.revision).is_some_and(|latch| !latch.for_member);
            let (ledger, judged) =
                if settled(ledger) { (ledger, case.now) } else { case.turn(&account.budget, &account.revision)? };
            if let Some(grant) = self.grant(account, ledger) {
                return self.granted(grant);
            }
            // A judgement that began after this request arrived is as good as its own.
            let current =
                ledger.latch_for(&account.revision).filter(|latch| !latch.for_member || latch.judged > case.now);
            if let Some(latch) = current.filter(|_| case.policy.mode == Mode::Enforce) {
                let failing =
                    latch.candidates.named.iter().any(|named| named.uid == object.uid && named.finding.is_some());
                return self.rule(
                    account,
                    if failing || self.locked() { self.alone()?.verdict } else { Verdict::default() },
                    &latch.ruling(false),
                );
            }
            if let Some((members, ruling)) = plan.submit(case, self.deletion(), account, ledger, judged)? {
                // An object that the deployer was expected to spare is not in its plan.
                if let Some(own) = members.into_iter().find(|member| member.object.id == object.id) {
                    return self.rule(account, own.verdict, ruling);
                }
            }
        } else if let Some(verdict) = self.after_member_failed(account, ledger)? {
            return Ok(verdict);
        }
        let own = self.alone()?;
        let noted = account.surveyed || account.story.forgets;
        let Some(weight) = own.weight.filter(|_| own.verdict.allowed() || (noted && own.enforced)) else {
            return Ok(own.verdict);
        };
        let entry = Entry::Delete { candidate: own.candidate(), weight, surveyed: account.surveyed };
        match case.charge(account.charge(case, own.enforced, !self.protected, entry)) {
            Ok((ruling, _)) => self.rule(account, own.verdict, ruling),
            Err(Halt::Unavailable(_)) if !own.verdict.allowed() => Ok(own.verdict),
            Err(halt) => Err(halt),
        }
    }

    /// Judges a surveyed set again if it was held for a member, which may since have been approved or made safe.
    fn after_member_failed(&self, account: &Account, ledger: &Ledger) -> Read<Option<Verdict>> {
        let (case, object) = (self.case, &self.request.object);
        let held = ledger
            .latch_for(&account.revision)
            .filter(|latch| latch.for_member && latch.candidates.uids.contains(&object.uid));
        let (Some(latch), Some(owner)) = (held.filter(|_| account.surveyed), self.actor.and_then(Actor::owner)) else {
            return Ok(None);
        };
        let members = latch.candidates.named.iter().map(|candidate| &candidate.object).collect();
        let plan = Plan { owner, members, path: deployers::Path::Prune, survey: None };
        let Some((members, ruling)) = plan.submit(case, self.deletion(), account, ledger, case.now)? else {
            return Ok(None);
        };
        members
            .into_iter()
            .find(|member| member.object.id == object.id)
            .map(|own| self.rule(account, own.verdict, ruling))
            .transpose()
    }

    fn alone(&self) -> Read<Assessed> {
        let assessed = assess(self.case, self.deletion(), std::slice::from_ref(&self.request.object))?;
        assessed.into_iter().next().ok_or(Halt::Pending)
    }

    fn rule(&self, account: &Account, mut verdict: Verdict, ruling: &crate::model::Ruling) -> Read<Verdict> {
        apply_ruling(self.case, account, &self.request.caller, &self.request.object, ruling, &mut verdict)?;
        Ok(verdict)
    }

    fn locked(&self) -> bool {
        sharing::lock(self.case.policy, &self.request.object, self.actor.is_some()).is_some()
    }

    /// In mode `Warn` a protected member is judged all the same, so that each gets its warning.
    fn grant<'l>(&self, account: &Account, ledger: &'l Ledger) -> Option<&'l Grant> {
        let grant = ledger.grant(&account.revision, &self.request.object, self.case.now);
        grant.filter(|_| !self.protected || self.case.policy.mode == Mode::Enforce)
    }

    /// A grant lifts all but locks, which for a Namespace or a CRD can be on what it holds.
    fn granted(&self, grant: &Grant) -> Read<Verdict> {
        let mut verdict = Verdict::default();
        if self.locked() || (grant.approval.is_some() && self.protected) {
            verdict = self.alone()?.verdict;
            // A caller's hold was only ever about numbers.
            let vouched = |finding: &mut Finding| finding.reason != Reason::Locked && self.actor.is_some();
            verdict.lifted.extend(verdict.refusals.extract_if(.., vouched));
        }
        verdict.approval = grant.approval.clone().filter(|_| verdict.allowed());
        Ok(verdict)
    }
}
