//! Plans that are known before their first delete, and surveys that have become plans. Each is judged whole.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    assess::{Assessed, Deletion, assess},
    budget::{Account, apply_ruling},
    expand::read_members,
};
use crate::{
    deployers::{Path, helm},
    model::{
        Activity, Finding, Ledger, MemberState, Object, ObjectId, Owner, Reason, Request, Ruling, Tool, Verdict,
        ledger::{Candidate, Candidates, Entry, Measure, Survey},
        policy::OverrideMode,
    },
    rules::{
        case::{Case, Read, all},
        ownership::{self, Actor, Tie},
        stops, waivers,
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
        let rest = self.owner.inventory().filter(|id| !self.members.contains(id));
        Ok(all(rest.map(|id| case.object(id)))?.into_iter().flatten().all(|object| object.terminating()))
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
        let members = members?;
        let failing: Vec<_> = members.iter().filter_map(Assessed::objection).collect();
        let enforce = !failing.is_empty() || members.iter().any(|member| member.enforced && member.weight.is_some());
        let weight = |member: &Assessed| member.weight.filter(|_| member.enforced || !enforce).unwrap_or_default();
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
            let text =
                format!("{owner} would lose all of its objects ({}): its source renders nothing.", candidates.count());
            Some(Finding::new(Reason::EmptyRender, text))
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
        let (ruling, _) =
            case.charge(account.charge(case, enforce, false, Entry::Plan { candidates, failure, judged }))?;
        Ok(Some((members, ruling)))
    }
}

impl Assessed {
    pub fn candidate(&self) -> Candidate {
        Candidate { object: self.object.id.clone(), uid: self.object.uid.clone(), finding: self.verdict.reason() }
    }
}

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
    let mut plan = Plan { owner: &release, members, path: Path::Prune, survey: None };
    let stored = read_members(case, &release, Path::Prune, plan.members.iter().copied())?;
    let grant = |object: &Object| {
        ledger.grant(&account.revision, object, case.now).filter(|_| case.policy.lock(object).is_none())
    };
    verdict.approval = stored.iter().find_map(|object| grant(object)?.approval.clone());
    plan.members.retain(|id| stored.iter().any(|object| object.id == **id && grant(object).is_none()));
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
        verdict.remedy = Some(crate::model::Remedy::Other("Remove the lock, or keep the object in the chart.".into()));
    }
    Ok(verdict)
}
