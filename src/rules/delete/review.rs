//! One delete against its budget: covered by a grant, judged with its plan, or counted alone.

use super::{
    assess::{Assessed, Deletion, assess},
    budget::{Account, apply_ruling, is_ruling},
    plan::Plan,
    weigh,
};
use crate::{
    deployers::Path,
    model::{
        Activity, Finding, Ledger, Reason, Request, Ruling, Verdict,
        ledger::{Candidate, Entry, Grant, Latch, Survey},
        policy::Mode,
    },
    rules::{
        case::{Case, Halt, Read, or_nothing},
        ownership::Actor,
        sharing, stops,
    },
};

pub struct Review<'a, 'c> {
    pub case: &'a Case<'c>,
    pub request: &'a Request,
    pub protected: bool,
    pub actor: Option<&'a Actor>,
}

impl Review<'_, '_> {
    pub fn judge(&self) -> Read<Verdict> {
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
        self.record_if_forgotten(&account, &verdict)?;
        Ok(verdict)
    }

    fn judge_with(&self, account: &Account, ledger: &Ledger) -> Read<Verdict> {
        if let Some(grant) = self.grant(account, ledger) {
            return self.granted(grant);
        }
        let Some(owner) = self.actor.and_then(Actor::owner) else { return self.count(account) };
        let object = &self.request.object;
        let whole = if let Some(plan) = Plan::around(self.case, owner, account, ledger, object) {
            self.with_plan(account, ledger, &plan)?
        } else if let Some(latch) = ledger.latch_for(&account.revision)
            && account.surveyed
            && latch.for_member
            && latch.candidates.uids.contains(&object.uid)
        {
            // The member that the surveyed set was held for may since have been approved or made safe.
            let survey = as_survey(latch);
            let members = survey.candidates.named.iter().map(|candidate| &candidate.object).collect();
            let plan = Plan { owner, members, path: Path::Prune, survey: Some(&survey) };
            self.submit(account, ledger, &plan, self.case.now)?
        } else {
            None
        };
        whole.map_or_else(|| self.count(account), Ok)
    }

    /// The deletes of a plan arrive together. They take turns, so that one judges it and the rest use its ruling.
    fn with_plan(&self, account: &Account, ledger: &Ledger, plan: &Plan) -> Read<Option<Verdict>> {
        let (case, uid) = (self.case, &self.request.object.uid);
        let settled = ledger.latch_for(&account.revision).is_some_and(|latch| !latch.for_member);
        let (ledger, judged) =
            if settled { (ledger, case.now) } else { case.turn(&account.budget, &account.revision)? };
        if let Some(grant) = self.grant(account, ledger) {
            return self.granted(grant).map(Some);
        }
        // A judgement that began after this request arrived is as good as its own.
        let current = ledger.latch_for(&account.revision).filter(|latch| !latch.for_member || latch.judged > case.now);
        let Some(latch) = current.filter(|_| case.policy.mode == Mode::Enforce) else {
            return self.submit(account, ledger, plan, judged);
        };
        if !latch.candidates.uids.contains(uid) && !latch.candidates.overflowed {
            // The hold began before the plan was known. Counting adds the object to it, so that a release covers it.
            return Ok(None);
        }
        let failing = latch.candidates.named.iter().any(|named| named.uid == *uid && named.finding.is_some());
        let own = if failing || self.locked() { self.alone()?.verdict } else { Verdict::default() };
        self.rule(account, own, &latch.ruling(false)).map(Some)
    }

    /// `None` if the plan does not speak for this object, such as one that the deployer was expected to spare.
    fn submit(
        &self,
        account: &Account,
        ledger: &Ledger,
        plan: &Plan,
        judged: jiff::Timestamp,
    ) -> Read<Option<Verdict>> {
        let Some((members, ruling)) = plan.submit(self.case, self.deletion(), account, ledger, judged)? else {
            return Ok(None);
        };
        let own = members.into_iter().find(|member| member.object.id == self.request.object.id);
        own.map(|own| self.rule(account, own.verdict, ruling)).transpose()
    }

    fn count(&self, account: &Account) -> Read<Verdict> {
        let own = self.alone()?;
        // One that is refused anyway costs nothing, but a survey or an owner's hold must know of it.
        let noted = own.enforced && self.actor.is_some_and(|actor| actor.tie.is_some());
        let Some(weight) = own.weight.filter(|_| own.verdict.allowed() || noted) else { return Ok(own.verdict) };
        let entry = Entry::Delete { candidate: own.candidate(), weight, surveyed: account.surveyed };
        let mut charge = account.charge(self.case, own.enforced, !self.protected, entry);
        // The deletes that pass before a survey may be the start of an accident, so none is of a protected object.
        if self.protected && self.actor.and_then(Actor::owner).is_some_and(|owner| owner.activity == Activity::InRound)
        {
            charge.limits.survey_after = 0;
        }
        match self.case.charge(charge) {
            Ok((ruling, _)) => self.rule(account, own.verdict, ruling),
            Err(Halt::Unavailable(_)) if !own.verdict.allowed() => Ok(own.verdict),
            Err(halt) => Err(halt),
        }
    }

    /// What a hold has refused goes on record when the hold ends, and a standby cluster is not written to.
    fn record_if_forgotten(&self, account: &Account, verdict: &Verdict) -> Read<()> {
        let skipped = |finding: &Finding| is_ruling(finding.reason) || finding.reason == Reason::ClusterStandby;
        if verdict.allowed() || verdict.refusals.iter().any(skipped) || !account.story.forgets {
            return Ok(());
        }
        let object = &self.request.object;
        let candidate = Candidate { object: object.id.clone(), uid: object.uid.clone(), finding: verdict.reason() };
        or_nothing(self.case.charge(account.charge(self.case, true, false, Entry::Forgotten(candidate))).map(drop))
    }

    fn deletion(&self) -> Deletion<'_> {
        Deletion { caller: &self.request.caller, actor: self.actor, orphan: self.request.orphan }
    }

    fn alone(&self) -> Read<Assessed> {
        let assessed = assess(self.case, self.deletion(), std::slice::from_ref(&self.request.object))?;
        assessed.into_iter().next().ok_or(Halt::Pending)
    }

    fn rule(&self, account: &Account, mut verdict: Verdict, ruling: &Ruling) -> Read<Verdict> {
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

fn as_survey(latch: &Latch) -> Survey {
    Survey {
        revision: latch.revision.clone(),
        candidates: latch.candidates.clone(),
        last_noted: latch.last_attempt,
        blocking: true,
        complete: true,
    }
}
