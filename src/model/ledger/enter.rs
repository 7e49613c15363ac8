//! The one way in which a ledger changes.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Budget, Candidate, Candidates, FORMAT, Grant, Latch, Ledger, LeftBehind, Measure, Spent, Survey, Tally,
    tally::MAX_UIDS,
};
use crate::model::{Approved, Finding, Policy, Reason, digest::digest, policy::Limits};

/// Deletes that are remembered one by one. A retry of an older one is counted again, which errs on the safe side.
const MAX_REMEMBERED: usize = 128;
/// Candidates that are stored before the answer. Later ones follow in batches.
const PROMPT_CANDIDATES: usize = 64;
/// How long a deployer has to use a grant.
const GRANT_LIFE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Charge {
    pub budget: Budget,
    pub revision: String,
    pub limits: Limits,
    pub measure: Measure,
    /// The size of the owner's inventory, or zero.
    pub inventory: u32,
    /// If not, an excess is reported and nothing is held.
    pub enforce: bool,
    /// An ordinary object may go on a small allowance when the ledger cannot be written.
    pub ordinary: bool,
    pub story: Story,
    pub entry: Entry,
}

impl Charge {
    /// An entry that is no delete.
    pub fn upkeep(budget: &Budget, policy: &Policy, entry: Entry) -> Self {
        Self {
            budget: budget.clone(),
            revision: String::new(),
            limits: policy.blast_radius.limits(budget),
            measure: Measure::All,
            inventory: 0,
            enforce: true,
            ordinary: false,
            story: Story::default(),
            entry,
        }
    }
}

/// What a hold must tell beyond its candidates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Story {
    pub caller: String,
    /// What makes the deployer go on after a release, and how to back out.
    pub next_step: String,
    /// The owner's settled state when the hold began. Another one ends the hold.
    pub settled: Option<String>,
    /// No owner in this cluster can end the hold.
    pub lapses: bool,
    /// The deployer does not try a refused delete again.
    pub forgets: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// A delete whose plan is unknown. One with a finding is refused in any case, and only noted.
    Delete {
        candidate: Candidate,
        weight: Tally,
        surveyed: bool,
    },
    /// A whole plan, with what speaks against it apart from its size.
    Plan {
        candidates: Candidates,
        failure: Option<Finding>,
        judged: Timestamp,
    },
    /// Adds to the candidates of the hold for this revision, if there still is one.
    Note {
        candidate: Candidate,
        weight: Tally,
    },
    Release {
        hold: String,
        approval: Approved,
    },
    /// The owner has moved on. Of the candidates, those named here were forgotten by it.
    EndHold {
        hold: String,
        forgotten: Candidates,
    },
    /// Replaces the objects on record as left behind.
    LeftBehind(Candidates),
    RoundOver,
    /// Drops what has expired. Once an owner has finished with a revision, or is gone, what was kept for that goes too.
    Tidy {
        finished: Option<String>,
        gone: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allowed,
    /// Over a limit that is not enforced.
    Over(Finding),
    Surveying,
    /// `finding` is why the hold began, which was with this entry if `new`.
    Held {
        hold: String,
        finding: Finding,
        since: Timestamp,
        new: bool,
    },
}

/// When a change must reach the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    Unchanged,
    /// Losing it loses only detail of a hold.
    Soon,
    BeforeAnswer,
}

impl Ledger {
    pub fn enter(&mut self, charge: &Charge, now: Timestamp) -> (Ruling, Durability) {
        let latched = self.latch.is_some();
        self.expire(charge.limits.window.0, now);
        self.format = FORMAT;
        self.budget = Some(charge.budget.clone());
        let lapsed = latched && self.latch.is_none();
        if self.damaged.is_some() && !matches!(charge.entry, Entry::Delete { .. } | Entry::Plan { .. }) {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        if let Some(why) = self.damaged.take().filter(|_| charge.enforce) {
            let text =
                format!("The ledger of {} cannot be read ({why}), so its budget counts as spent.", charge.budget);
            self.hold(charge, Finding::new(Reason::BlastRadius, text), Candidates::default(), now);
            return (self.enter(charge, now).0, Durability::BeforeAnswer);
        }
        let changed =
            |changed| (Ruling::Allowed, if changed { Durability::BeforeAnswer } else { Durability::Unchanged });
        match &charge.entry {
            Entry::Delete { candidate, weight, surveyed } => self.delete(charge, candidate, *weight, *surveyed, now),
            Entry::Plan { candidates, failure, judged } => self.plan(charge, candidates, failure, *judged, now),
            Entry::Note { candidate, weight } => {
                self.note(charge, candidate, *weight, now).unwrap_or((Ruling::Allowed, Durability::Unchanged))
            }
            Entry::Release { hold, approval } => {
                let released = self.latch.take_if(|latch| latch.hold == *hold);
                if let Some(latch) = &released {
                    let life = if latch.story.lapses { charge.limits.window.0 } else { GRANT_LIFE };
                    self.add_grant(&latch.revision, &latch.candidates, Some(approval.clone()), now, life);
                }
                changed(released.is_some())
            }
            Entry::EndHold { hold, forgotten } => {
                let ended = self.latch.take_if(|latch| latch.hold == *hold);
                if let Some(latch) = &ended {
                    for candidate in &forgotten.named {
                        self.leave_behind(&latch.revision, candidate, now);
                    }
                }
                changed(ended.is_some())
            }
            Entry::LeftBehind(rest) => {
                self.left_behind.iter_mut().for_each(|left| left.candidates = rest.clone());
                self.left_behind.take_if(|left| left.candidates.named.is_empty());
                changed(true)
            }
            Entry::RoundOver => {
                changed(self.survey.as_mut().is_some_and(|survey| !std::mem::replace(&mut survey.complete, true)))
            }
            Entry::Tidy { finished, gone } => {
                let before = (self.grants.len(), self.survey.is_some());
                // The window covers an index that has not yet seen the action begin.
                let over = |revision: &String, since| {
                    (*gone || finished.as_ref() == Some(revision)) && now.duration_since(since) > charge.limits.window.0
                };
                self.grants.retain(|grant| !over(&grant.revision, grant.granted));
                self.survey.take_if(|survey| over(&survey.revision, survey.last_noted));
                changed(lapsed || before != (self.grants.len(), self.survey.is_some()))
            }
        }
    }

    fn delete(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        surveyed: bool,
        now: Timestamp,
    ) -> (Ruling, Durability) {
        let uid = digest(&candidate.uid);
        let granted = self.grants(&charge.revision, now).any(|grant| grant.uids.contains_digest(uid));
        if candidate.finding.is_none() && (granted || self.spent.iter().any(|spent| spent.2 == Some(uid))) {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        self.baseline = self.baseline.max(charge.inventory);
        let spent = self.spent(charge.limits.window.0, now);
        if !charge.enforce {
            self.spend(Spent(now, weight, Some(uid)));
            return (
                self.excess(charge, spent + weight).map_or(Ruling::Allowed, Ruling::Over),
                Durability::BeforeAnswer,
            );
        }
        if let Some(held) = self.note(charge, candidate, weight, now) {
            return held;
        }
        self.survey.take_if(|survey| survey.revision != charge.revision);
        let allowance = match charge.measure {
            Measure::Share => charge.limits.survey_after.min(charge.limits.cascades),
            _ => charge.limits.survey_after,
        };
        let blocking =
            self.latch.is_some() || spent.objects >= allowance || self.survey.as_ref().is_some_and(|s| s.blocking);
        if surveyed && (blocking || candidate.finding.is_some()) {
            return self.survey(charge, candidate, weight, spent, now);
        }
        if candidate.finding.is_some() {
            let noted = charge.story.forgets && self.leave_behind(&charge.revision, candidate, now);
            return (Ruling::Allowed, if noted { Durability::BeforeAnswer } else { Durability::Unchanged });
        }
        // A hold for another revision carries over, since nothing says that this one deletes less.
        let objection =
            self.latch.as_ref().map(|latch| latch.finding.clone()).or_else(|| self.excess(charge, spent + weight));
        let ruling = match objection {
            Some(finding) => self.hold(charge, finding, [(candidate.clone(), weight)].into_iter().collect(), now),
            None => {
                self.spend(Spent(now, weight, Some(uid)));
                Ruling::Allowed
            }
        };
        (ruling, Durability::BeforeAnswer)
    }

    fn survey(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        spent: Tally,
        now: Timestamp,
    ) -> (Ruling, Durability) {
        let mut survey = self.survey.take().unwrap_or_else(|| Survey {
            revision: charge.revision.clone(),
            candidates: Candidates::default(),
            last_noted: now,
            blocking: false,
            complete: false,
        });
        let blocking = survey.blocking || candidate.finding.is_none();
        if !survey.candidates.add(candidate, weight) && blocking == survey.blocking {
            self.survey = Some(survey);
            return (Ruling::Surveying, Durability::Unchanged);
        }
        (survey.last_noted, survey.blocking, survey.complete) = (now, blocking, false);
        let ruling = match self.excess(charge, spent + survey.candidates.tally).filter(|_| blocking) {
            Some(finding) => self.hold(charge, finding, survey.candidates, now),
            None => {
                self.survey = Some(survey);
                Ruling::Surveying
            }
        };
        (ruling, Durability::BeforeAnswer)
    }

    fn plan(
        &mut self,
        charge: &Charge,
        candidates: &Candidates,
        failure: &Option<Finding>,
        judged: Timestamp,
        now: Timestamp,
    ) -> (Ruling, Durability) {
        if let Some(latch) = self.latch_for(&charge.revision).filter(|latch| !latch.for_member && charge.enforce) {
            return (latch.ruling(false), Durability::Unchanged);
        }
        // Another replica may have judged the same plan a moment ago.
        if self.grants(&charge.revision, now).any(|grant| grant.uids == candidates.uids) {
            return (Ruling::Allowed, Durability::Unchanged);
        }
        self.baseline = self.baseline.max(charge.inventory);
        let repeated =
            self.spent.iter().filter(|spent| spent.2.is_some_and(|uid| candidates.uids.contains_digest(uid)));
        let added = candidates.tally.less(repeated.map(|spent| spent.1).sum());
        let excess = self.excess(charge, self.spent(charge.limits.window.0, now) + added);
        let emptied = failure.as_ref().is_some_and(|finding| finding.reason == Reason::EmptyRender);
        let for_member = excess.is_none() && !emptied;
        self.survey = None;
        let objection = if emptied { failure.clone() } else { excess.or(failure.clone()) };
        if let Some(finding) = objection.clone().filter(|_| charge.enforce) {
            let new = self.latch_for(&charge.revision).is_none();
            if new {
                self.hold(charge, finding.clone(), Candidates::default(), now);
            }
            let ruling = self.latch.as_mut().map_or(Ruling::Surveying, |latch| {
                (latch.finding, latch.candidates) = (finding, candidates.clone());
                (latch.for_member, latch.judged, latch.last_attempt) = (for_member, judged, now);
                latch.ruling(new)
            });
            return (ruling, Durability::BeforeAnswer);
        }
        self.latch.take_if(|latch| latch.revision == charge.revision);
        self.spend(Spent(now, added, None));
        self.add_grant(&charge.revision, candidates, None, now, GRANT_LIFE);
        (objection.map_or(Ruling::Allowed, Ruling::Over), Durability::BeforeAnswer)
    }

    fn note(
        &mut self,
        charge: &Charge,
        candidate: &Candidate,
        weight: Tally,
        now: Timestamp,
    ) -> Option<(Ruling, Durability)> {
        let latch = self.latch.as_mut().filter(|latch| latch.revision == charge.revision)?;
        let added = latch.candidates.add(candidate, weight);
        let stale = latch.story.lapses && now.duration_since(latch.last_attempt) > charge.limits.window.0 / 20;
        if added || stale {
            latch.last_attempt = now;
        }
        let durability = match added {
            _ if stale => Durability::BeforeAnswer,
            true if latch.candidates.count() <= PROMPT_CANDIDATES => Durability::BeforeAnswer,
            true => Durability::Soon,
            false => Durability::Unchanged,
        };
        Some((latch.ruling(false), durability))
    }

    fn excess(&self, charge: &Charge, total: Tally) -> Option<Finding> {
        let excess = total.excess(&charge.limits, charge.measure, self.baseline)?;
        let text = format!("Within {}, {} would delete {excess}.", charge.limits.window, charge.budget);
        Some(Finding::new(Reason::BlastRadius, text))
    }

    fn hold(&mut self, charge: &Charge, finding: Finding, candidates: Candidates, now: Timestamp) -> Ruling {
        let latch = self.latch.insert(Latch {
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
        });
        latch.ruling(true)
    }

    fn spend(&mut self, spent: Spent) {
        self.spent.push(spent);
        if self.spent.len() > MAX_REMEMBERED {
            // Of the older half, fold the two neighbours that are closest in time, under the later time.
            let gap = |at: &usize| self.spent[at + 1].0.duration_since(self.spent[*at].0);
            let at = (0..MAX_REMEMBERED / 2).min_by_key(gap).unwrap_or_default();
            let Spent(earlier, tally, _) = self.spent.remove(at);
            self.spent[at] = Spent(self.spent[at].0.max(earlier), self.spent[at].1 + tally, None);
        }
    }

    fn add_grant(
        &mut self,
        revision: &str,
        set: &Candidates,
        approval: Option<Approved>,
        now: Timestamp,
        life: SignedDuration,
    ) {
        let (made_until, expires) = (set.overflowed.then_some(now), now + life);
        self.grants.push(Grant {
            revision: revision.into(),
            uids: set.uids.clone(),
            made_until,
            granted: now,
            expires,
            approval,
        });
        while self.grants.len() > 8 || self.grants.iter().map(|grant| grant.uids.len()).sum::<usize>() > MAX_UIDS {
            self.grants.remove(0);
        }
    }

    fn leave_behind(&mut self, revision: &str, candidate: &Candidate, now: Timestamp) -> bool {
        let left = self.left_behind.get_or_insert_with(|| LeftBehind {
            revision: revision.into(),
            since: now,
            candidates: Candidates::default(),
        });
        left.candidates.named.len() == left.candidates.uids.len()
            && left.candidates.add(candidate, Tally { objects: 1, ..Tally::default() })
    }
}

impl Latch {
    pub fn ruling(&self, new: bool) -> Ruling {
        Ruling::Held { hold: self.hold.clone(), finding: self.finding.clone(), since: self.since, new }
    }
}
