//! The upkeep of one budget.

use std::{sync::Arc, time::Duration};

use jiff::SignedDuration;
use serde_json::json;

use super::Janitor;
use crate::{
    deployers::FLUX_RETRY_ANNOTATION,
    model::{
        Activity, Budget, Charge, Ledger, Lookup, Object, Owner, Tool, Unavailable,
        digest::digest,
        kinds,
        ledger::{Candidate, Candidates, Durability, Entry, Latch, Tally},
    },
    rules::{all, delete::release_if_approved, waivers},
    sources::{
        Books, Inquiry, Source,
        api::{Place, WriteKind},
    },
};

const PATIENCE: Duration = Duration::from_secs(20);
/// A round that has been silent this long is taken to be over, even if its end was not seen.
const ROUND_SILENCE: SignedDuration = SignedDuration::from_secs(3);
const RECHECK_LEFT_BEHIND: Duration = Duration::from_secs(600);

impl Janitor {
    pub(super) async fn tend_budget(&mut self, lease: &Object, ledger: &Arc<Ledger>) -> Result<(), Unavailable> {
        let Some(budget) = &ledger.budget else { return Ok(()) };
        let (policy, now) = (self.cluster.policy(), self.cluster.now());
        if ledger.idle(policy.blast_radius.window.0, now) {
            return self.remove(lease).await;
        }
        let (owner, gone) = match budget {
            Budget::Owner(id) => self.cluster.index().owner(id).map_or((None, true), |owner| (Some(owner), false)),
            Budget::Caller(_) => (None, false),
        };
        if let Some(latch) = &ledger.latch {
            self.release_if_approved(budget, ledger, latch).await?;
            if !latch.story.lapses && moved_on(latch, owner.as_deref()) {
                self.end_hold(budget, latch, owner.as_deref()).await?;
            }
        }
        if let Some(owner) = owner.as_ref().filter(|owner| owner.tool == Tool::Flux) {
            self.wake_flux(budget, ledger, owner).await?;
        }
        let settled = owner.as_ref().and_then(|owner| owner.settled.as_deref());
        if let Some(left) = ledger.left_behind.as_ref().filter(|_| settled.is_some() || gone)
            && self.due(
                &format!("{} {settled:?}", lease.uid),
                RECHECK_LEFT_BEHIND.min(policy.blast_radius.window.0.unsigned_abs()),
            )
        {
            let rest = self.forgotten(&left.candidates).await?;
            if rest.named != left.candidates.named {
                self.enter(budget, ledger, Entry::LeftBehind(rest)).await?;
            }
        }
        let finished = owner.as_ref().filter(|_| settled.is_some()).map(|owner| owner.revision.clone());
        self.enter(budget, ledger, Entry::Tidy { finished, gone }).await
    }

    async fn enter(&self, budget: &Budget, ledger: &Ledger, entry: Entry) -> Result<(), Unavailable> {
        let charge = Charge::upkeep(budget, &self.cluster.policy(), entry);
        let changes = ledger.clone().enter(&charge, self.cluster.now()).1 != Durability::Unchanged;
        if changes && self.cluster.may_write("update a ledger", &budget.to_string()).await {
            self.accounts.charge(Arc::new(charge)).await?;
        }
        Ok(())
    }

    async fn release_if_approved(&self, budget: &Budget, ledger: &Ledger, latch: &Latch) -> Result<(), Unavailable> {
        let inquiry = |dry_run| Inquiry::new(&*self.cluster, PATIENCE).with_books(&*self.accounts, dry_run);
        let releases = |case: &crate::rules::Case| {
            Ok(release_if_approved(case, budget, ledger, waivers::Source::Index)?.is_some())
        };
        if inquiry(true).run(releases).await? && self.cluster.may_write("release a hold", &latch.hold).await {
            inquiry(false).run(releases).await?;
            tracing::info!(hold = latch.hold, %budget, "hold released");
        }
        Ok(())
    }

    async fn end_hold(&mut self, budget: &Budget, latch: &Latch, indexed: Option<&Owner>) -> Result<(), Unavailable> {
        let Budget::Owner(id) = budget else { return Ok(()) };
        if !self.due(&latch.hold, Duration::from_secs(1)) {
            return Ok(());
        }
        // The index may not yet have seen the action that is held.
        let stored_in = indexed.map_or(id.namespace(), |owner| owner.record.namespace());
        let owner = Inquiry::new(&*self.cluster, PATIENCE).run(|case| case.owner(id, stored_in)).await?;
        if !moved_on(latch, owner.as_deref()) {
            return Ok(());
        }
        let forgotten =
            if latch.story.forgets { self.forgotten(&latch.candidates).await? } else { Candidates::default() };
        tracing::info!(hold = latch.hold, %budget, "hold ends: its owner has moved on");
        self.enter(budget, &self.accounts.ledger(budget), Entry::EndHold { hold: latch.hold.clone(), forgotten }).await
    }

    /// The candidates that are still there and that no owner lists.
    async fn forgotten(&self, candidates: &Candidates) -> Result<Candidates, Unavailable> {
        let find = |case: &crate::rules::Case| {
            let forgotten = |candidate: &Candidate| {
                let (stored, listers) =
                    (case.object(&candidate.object), case.owners(Lookup::Listers(candidate.object.clone())));
                let present = stored?.is_some_and(|object| object.uid == candidate.uid && !object.terminating());
                Ok((present && listers?.is_empty())
                    .then(|| (candidate.clone(), Tally { objects: 1, ..Tally::default() })))
            };
            Ok(all(candidates.named.iter().map(forgotten))?.into_iter().flatten().collect())
        };
        Inquiry::new(&*self.cluster, PATIENCE).run(find).await
    }

    /// Asks Flux to retry once for each event that may let its refused deletes through.
    async fn wake_flux(&mut self, budget: &Budget, ledger: &Ledger, owner: &Owner) -> Result<(), Unavailable> {
        let now = self.cluster.now();
        let failed = owner.activity == Activity::RoundFailed;
        let survey = ledger.survey.as_ref().filter(|survey| survey.revision == owner.revision);
        let round_over = survey
            .filter(|survey| !survey.complete && (failed || now.duration_since(survey.last_noted) > ROUND_SILENCE));
        let held = ledger.latch_for(&owner.revision);
        let waiting = held.map(|latch| &latch.candidates).or(survey.map(|survey| &survey.candidates));
        let approvals = self.cluster.index().objects(&Lookup::All(kinds::APPROVAL.owned()));
        let approved = approvals.iter().filter(|stored| {
            let names = |candidate: &Candidate| {
                stored
                    .approval()
                    .is_some_and(|a| a.target.names(&candidate.object, stored.id.namespace(), self.cluster.guard()))
            };
            failed && waiting.is_some_and(|waiting| waiting.named.iter().any(names))
        });
        let granted =
            ledger.grants(&owner.revision, now).next().filter(|grant| held.is_none() && grant.approval.is_some());
        let occasion = round_over
            .map(|survey| survey.last_noted.to_string())
            .or_else(|| approved.max_by_key(|stored| stored.version()).map(|stored| stored.uid.clone()))
            .or_else(|| granted.filter(|_| owner.settled.is_none()).map(|grant| grant.granted.to_string()));
        let (Some(occasion), Some(resource)) = (occasion, self.cluster.catalog().get(owner.id.kind()).cloned()) else {
            return Ok(());
        };
        let chore = format!("wake {} {occasion}", owner.uid);
        if self.done.contains_key(&chore) || !self.cluster.may_write("ask Flux to retry", &owner.id.to_string()).await {
            return Ok(());
        }
        if round_over.is_some() {
            self.enter(budget, ledger, Entry::RoundOver).await?;
        }
        self.due(&chore, Duration::ZERO);
        // Every replica writes the same value, so Flux is woken once.
        let patch = json!({"metadata": {"annotations": {FLUX_RETRY_ANNOTATION: format!("prune-guard-{:x}", digest(&occasion))}}});
        self.cluster
            .api
            .write(WriteKind::Merge, Place::new(&resource, owner.id.namespace(), owner.id.name()), &patch)
            .await?;
        Ok(())
    }
}

/// Whether the owner is gone, or has reached a good state other than the one in which the hold began.
fn moved_on(latch: &Latch, owner: Option<&Owner>) -> bool {
    owner.is_none_or(|owner| !owner.terminating && owner.settled.is_some() && owner.settled != latch.story.settled)
}
