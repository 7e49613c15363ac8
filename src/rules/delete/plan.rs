//! Plans that are known before their first delete, and surveys that have become plans. Each is judged whole.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::{
    assess::{Assessed, Deletion, assess},
    budget::Account,
    expand::read_members,
};
use crate::{
    deployers::Path,
    model::{
        Activity, Finding, Ledger, MemberState, Object, ObjectId, Owner, Reason, Ruling, Tool,
        ledger::{Candidate, Candidates, Entry, Measure, Survey, emptied},
        policy::OverrideMode,
    },
    rules::{
        case::{Case, Read, all, or_nothing},
        waivers,
        words::{count, some},
    },
};

/// A Flux that has been silent this long and then repeats a delete has begun a new round.
const ROUND_GAP: SignedDuration = SignedDuration::from_secs(2);

pub struct Plan<'a> {
    pub owner: &'a Owner,
    pub members: Vec<&'a ObjectId>,
    pub path: Path,
    /// The survey that found the members, if one did.
    pub survey: Option<&'a Survey>,
}

impl<'a> Plan<'a> {
    /// The plan that this object is part of, if one is known.
    pub fn around(
        case: &Case,
        owner: &'a Owner,
        account: &Account,
        ledger: &'a Ledger,
        object: &Object,
    ) -> Option<Self> {
        if owner.terminating && owner.member(&object.id).is_some() {
            return Some(Self { owner, members: owner.inventory().collect(), path: Path::Cascade, survey: None });
        }
        if owner.plans(&object.id) {
            return Some(Self { owner, members: owner.plan()?, path: Path::Prune, survey: None });
        }
        let survey = ledger
            .survey
            .as_ref()
            .filter(|s| s.revision == account.revision && s.candidates.uids.contains(&object.uid))?;
        // An ApplicationSet tries each delete once a round, with no pause between rounds.
        let over = owner.tool == Tool::ApplicationSet
            || survey.complete
            || owner.activity == Activity::RoundFailed
            || case.now.duration_since(survey.last_noted) >= ROUND_GAP;
        let members = survey.candidates.named.iter().map(|candidate| &candidate.object).collect();
        over.then_some(Self { owner, members, path: Path::Prune, survey: Some(survey) })
    }

    pub fn assess(&self, case: &Case, deletion: Deletion) -> Read<Vec<Assessed>> {
        assess(case, deletion, &read_members(case, self.owner, self.path, self.members.iter().copied())?)
    }

    /// Whether it removes everything that its owner has.
    fn empties(&self, case: &Case, account: &Account, ledger: &Ledger) -> Read<bool> {
        if account.measure == Measure::Absolute
            || self.owner.members.iter().any(|member| member.state == MemberState::Arriving)
        {
            return Ok(false);
        }
        let spared = (account.inventory as usize).saturating_sub(self.members.len());
        if self.survey.is_none() || spared > ledger.spent(case.policy.blast_radius.window.0, case.now).objects as usize
        {
            return Ok(spared == 0);
        }
        // The inventory may still list those that went before the survey began.
        let members: HashSet<_> = self.members.iter().collect();
        let rest = self.owner.inventory().filter(|id| !members.contains(id));
        Ok(all(rest.map(|id| case.object(id)))?.into_iter().flatten().all(|object| object.terminating()))
    }

    /// How many objects Argo CD lists although it has yet to make them. They are no part of what the owner has.
    fn unborn(&self, case: &Case) -> Read<u32> {
        let changed = self.owner.members.iter().filter(|member| member.state == MemberState::OutOfSync);
        let stored = or_nothing(all(changed.map(|member| case.object(&member.id))))?;
        Ok(stored.iter().filter(|object| object.is_none()).count().try_into().unwrap_or(u32::MAX))
    }

    /// Judges the plan and enters it in the ledger. `None` leaves the members to be judged one by one.
    pub fn submit<'c>(
        &self,
        case: &Case<'c>,
        deletion: Deletion,
        account: &Account,
        ledger: &Ledger,
        judged: jiff::Timestamp,
    ) -> Read<Option<(Vec<Assessed>, &'c Ruling)>> {
        let (members, empties) = (self.assess(case, deletion), self.empties(case, account, ledger));
        let (unborn, members) = (self.unborn(case), members?);
        let failing: Vec<_> = members.iter().filter_map(Assessed::objection).collect();
        let enforce = !failing.is_empty() || members.iter().any(|member| member.enforced && member.weight.is_some());
        let weight = |member: &Assessed| {
            let prepaid = ledger.prepaid(&member.object.uid, case.policy.blast_radius.window.0, case.now);
            member.weight.filter(|_| (member.enforced || !enforce) && !prepaid).unwrap_or_default()
        };
        let candidates: Candidates = match self.survey.filter(|survey| survey.candidates.count() > self.members.len()) {
            Some(larger) => larger.candidates.clone(),
            None => members.iter().map(|member| (member.candidate(), weight(member))).collect(),
        };
        let minds_empty = |member: &Assessed| {
            let subject = waivers::subject(case, deletion.caller, &member.object)?;
            let treatment = waivers::treatment(case, subject, Reason::EmptyRender);
            Ok(member.weight.is_some()
                && (treatment == OverrideMode::Enforce || (treatment == OverrideMode::Warn && !enforce)))
        };
        let owner = &self.owner.id;
        let failure = if empties? && all(members.iter().map(minds_empty))?.contains(&true) {
            Some(emptied(&account.budget, candidates.count()))
        } else if failing.is_empty() && self.survey.is_some() && candidates.unnamed_finding {
            let text = format!("{owner} would delete more objects that fail by themselves than the guard can list.");
            Some(Finding::new(Reason::BlastRadius, text))
        } else {
            members.iter().find_map(|member| member.verdict.reason()).map(|reason| {
                let text = format!(
                    "{owner} would delete {}, among them {}.",
                    count(candidates.count(), "object"),
                    some(&failing, 5, 0)
                );
                Finding::new(reason, text)
            })
        };
        if self.survey.is_some_and(|survey| !survey.blocking) && failure.is_some() {
            return Ok(None);
        }
        let mut charge = account.charge(case, enforce, false, Entry::Plan { candidates, failure, judged });
        charge.inventory = charge.inventory.saturating_sub(unborn?);
        Ok(Some((members, case.charge(charge)?.0)))
    }
}

impl Assessed {
    pub fn candidate(&self) -> Candidate {
        Candidate { object: self.object.id.clone(), uid: self.object.uid.clone(), finding: self.verdict.reason() }
    }
}
