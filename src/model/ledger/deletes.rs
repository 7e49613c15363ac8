//! The entries that delete: one at a time, as a survey, or as a whole plan.

use jiff::Timestamp;

use super::{
    ActiveHold, Candidate, Candidates, Charge, Durability, Entry, Ledger, Ruling, Spent, Survey, Tally, enter::Entered,
    name_digest,
};
use crate::model::{Finding, Reason, digest::digest};

/// Deletes that are remembered one by one. A retry of an older one is counted again, which errs on the safe side.
const MAX_REMEMBERED: usize = 128;
/// The entries of a budget that has deleted more than that. Each of its many deletes writes the whole ledger.
const MAX_IN_BULK: usize = 32;
/// Candidates that are stored before the answer. Later ones follow in batches.
const PROMPT_CANDIDATES: usize = 64;

impl Ledger {
    pub(super) fn delete(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        surveyed: bool,
        now: Timestamp,
    ) -> Entered {
        let (uid, refused) = (digest(&candidate.uid), candidate.finding.is_some());
        let granted = self.grants(&charge.revision, now).any(|grant| grant.uids.contains_digest(uid));
        if !refused && (granted || self.remembers(uid)) {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        self.baseline = self.baseline.max(charge.inventory);
        let spent = self.spent(charge.limits.window.0, now);
        if charge.enforce {
            if let Some(held) = self.note(charge, candidate, weight, now) {
                return held;
            }
            if surveyed && (refused || self.must_wait(charge, spent, weight)) {
                return self.survey(charge, candidate, weight, spent, now);
            }
        }
        if refused {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        // A hold for another revision carries over, since nothing says that this one deletes less.
        let carried = self.latch.as_ref().filter(|_| charge.enforce).map(|held| held.finding.clone());
        let ruling = match carried.or_else(|| self.excess(charge, spent + weight)) {
            Some(finding) if charge.enforce => {
                self.start_hold(charge, finding, [(candidate.clone(), weight)].into_iter().collect(), now).ruling(true)
            }
            objection => {
                self.spend(Spent(now, weight, Some(uid)));
                if surveyed {
                    self.spend(Spent(now, Tally::default(), Some(name_digest(&charge.revision, &candidate.object))));
                }
                objection.map_or(Ruling::Allowed, Ruling::Over)
            }
        };
        (ruling, Durability::BeforeAnswer)
    }

    /// Whether a deployer that retries has had the deletes that it gets before its round is known.
    fn must_wait(&self, charge: &Charge, spent: Tally, weight: Tally) -> bool {
        // An owner takes its contents along, which are more than the allowance was meant for.
        spent.objects >= charge.limits.survey_after || weight.cascades > 0 || self.surveying()
    }

    fn survey(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        spent: Tally,
        now: Timestamp,
    ) -> Entered {
        let earlier = self.survey.take();
        // A survey that blocks goes on blocking at the next revision, or each commit would lose more objects.
        let blocking = candidate.finding.is_none() || earlier.as_ref().is_some_and(|survey| survey.blocking);
        let mut survey = earlier.filter(|survey| survey.revision == charge.revision).unwrap_or_else(|| Survey {
            revision: charge.revision.clone(),
            candidates: Candidates::default(),
            last_noted: now,
            blocking,
            complete: false,
        });
        if !survey.candidates.add(candidate, weight) && blocking == survey.blocking {
            self.survey = Some(survey);
            return (Ruling::Surveying, Durability::Unchanged);
        }
        (survey.last_noted, survey.blocking, survey.complete) = (now, blocking, false);
        let ruling = match self.excess(charge, spent + survey.candidates.tally).filter(|_| blocking) {
            Some(finding) => self.start_hold(charge, finding, survey.candidates, now).ruling(true),
            None => {
                self.survey = Some(survey);
                Ruling::Surveying
            }
        };
        (ruling, Durability::BeforeAnswer)
    }

    pub(super) fn plan(
        &mut self,
        charge: &Charge,
        candidates: &Candidates,
        failure: &Option<Finding>,
        judged: Timestamp,
        now: Timestamp,
    ) -> Entered {
        let same_action =
            |held: &ActiveHold| held.revision == charge.revision && !held.may_be_of_another_sync(charge.measure, now);
        // If all that was held has been kept, nothing is left to hold.
        let for_size =
            |held: &&mut ActiveHold| same_action(held) && !held.for_member && charge.enforce && candidates.count() > 0;
        let is_wave = self.wave().is_some();
        if let Some(held) = self.latch.as_mut().filter(for_size) {
            // Helm's deletes after a refused uninstall are known by their caller, for as long as the hold lasts.
            let mut changed = held.story.caller != charge.story.caller || held.is_ageing(charge, now);
            for late in candidates.named.iter().filter(|_| is_wave) {
                changed |= held.candidates.add(late, Tally::ONE);
            }
            if changed {
                (held.story.caller, held.last_attempt) = (charge.story.caller.clone(), now);
            }
            return (held.ruling(false), if changed { Durability::BeforeAnswer } else { Durability::Unchanged });
        }
        // Another replica may have passed the same plan. That stands, unless this judgement has newer evidence.
        let still_valid = |granted| failure.is_none() || granted > judged;
        if self.grants(&charge.revision, now).any(|grant| grant.uids == candidates.uids && still_valid(grant.granted)) {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        self.baseline = self.baseline.max(charge.inventory);
        // A wave that has grown since it was read is left to those who joined it late.
        self.survey.take_if(|survey| !is_wave || survey.last_noted <= judged);
        let repeated =
            self.spent.iter().filter(|spent| spent.2.is_some_and(|uid| candidates.uids.contains_digest(uid)));
        let added = candidates.tally.less(repeated.map(|spent| spent.1).sum());
        let too_large = self.too_large(charge, candidates, failure, added, now);
        let for_member = too_large.is_none();
        let ruling = match too_large.or_else(|| failure.clone()) {
            Some(finding) if charge.enforce => {
                // The same objects are the same hold, so that an unrelated commit does not outdate its name.
                let earlier = self.latch.take_if(|held| same_action(held) || held.candidates.uids == candidates.uids);
                let new = earlier.as_ref().is_none_or(|held| held.revision != charge.revision);
                let held = self.start_hold(charge, finding, candidates.clone(), now);
                (held.for_member, held.judged) = (for_member, judged);
                if let Some(earlier) = earlier {
                    (held.hold, held.since) = (earlier.hold, earlier.since);
                    held.story.settled = if new { held.story.settled.take() } else { earlier.story.settled };
                }
                held.ruling(new)
            }
            objection => {
                // A part of what is held, such as a selective sync, says nothing about the rest.
                let lifted = |held: &ActiveHold| {
                    (held.for_member && !is_wave) || candidates.uids.includes(&held.candidates.uids)
                };
                self.latch.take_if(|held| held.revision == charge.revision && lifted(held));
                self.spend(Spent(now, added, None));
                self.add_grant(&charge.revision, candidates, now).warning.clone_from(&objection);
                objection.map_or(Ruling::Allowed, Ruling::Over)
            }
        };
        (ruling, Durability::BeforeAnswer)
    }

    /// The finding on a plan's size. It follows what else speaks against the plan, so that neither hides the other.
    fn too_large(
        &self,
        charge: &Charge,
        candidates: &Candidates,
        failure: &Option<Finding>,
        added: Tally,
        now: Timestamp,
    ) -> Option<Finding> {
        if let Some(emptied) = failure.as_ref().filter(|finding| finding.reason == Reason::EmptyRender) {
            return Some(emptied.clone());
        }
        let Some(excess) = self.excess(charge, self.spent(charge.limits.window.0, now) + added) else {
            // Waiting until earlier deletes have left the window does not get a held prune through.
            let retried = |held: &&ActiveHold| {
                held.revision == charge.revision && !held.for_member && candidates.uids.includes(&held.candidates.uids)
            };
            return self.latch.as_ref().filter(retried).filter(|_| charge.enforce).map(|held| held.finding.clone());
        };
        Some(match failure {
            Some(failure) => Finding::new(excess.reason, format!("{} {}", failure.text, excess.text)),
            None => excess,
        })
    }

    /// Adds a delete to the hold for its revision, if there is one.
    pub(super) fn note(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        now: Timestamp,
    ) -> Option<Entered> {
        let held = self.latch.as_mut().filter(|held| held.revision == charge.revision)?;
        let added = held.candidates.add(candidate, weight);
        let stale = held.is_ageing(charge, now);
        if added || stale {
            held.last_attempt = now;
        }
        let durability = match added {
            _ if stale => Durability::BeforeAnswer,
            true if held.candidates.count() <= PROMPT_CANDIDATES => Durability::BeforeAnswer,
            true => Durability::Soon,
            false => Durability::Unchanged,
        };
        Some((held.ruling(false), durability))
    }

    fn excess(&self, charge: &Charge, total: Tally) -> Option<Finding> {
        let excess = total.excess(&charge.limits, charge.measure, self.baseline)?;
        // Where the plan is unknown, more may follow.
        let bound = if matches!(charge.entry, Entry::Plan { .. }) { "" } else { "at least " };
        let text = format!("Within {}, {} would delete {bound}{excess}.", charge.limits.window, charge.budget);
        Some(Finding::new(Reason::BlastRadius, text))
    }

    pub(super) fn start_hold(
        &mut self,
        charge: &Charge,
        finding: Finding,
        candidates: Candidates,
        now: Timestamp,
    ) -> &mut ActiveHold {
        self.latch.insert(ActiveHold {
            // Never used twice, so that an old approval cannot release a new hold.
            hold: charge.budget.hold_name(&now.to_string()),
            revision: charge.revision.clone(),
            finding,
            for_member: false,
            since: now,
            last_attempt: now,
            judged: now,
            candidates,
            story: charge.story.clone(),
        })
    }

    fn spend(&mut self, spent: Spent) {
        self.spent.push(spent);
        let in_bulk = self.spent.iter().map(|spent| spent.1).sum::<Tally>().objects as usize > MAX_REMEMBERED;
        let most = if in_bulk { MAX_IN_BULK } else { MAX_REMEMBERED };
        while self.spent.len() > most {
            // Two older neighbours are folded under the later time, so the first is counted for too long. Taking the
            // smallest two keeps that error to a small share.
            let size = |at: &usize| (self.spent[at + 1].1 + self.spent[*at].1).objects;
            let at = (0..self.spent.len() - most / 2 - 1).min_by_key(size).unwrap_or_default();
            let Spent(earlier, tally, _) = self.spent.remove(at);
            self.spent[at] = Spent(self.spent[at].0.max(earlier), self.spent[at].1 + tally, None);
        }
    }
}
