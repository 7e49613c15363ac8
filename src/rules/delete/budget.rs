//! Which budget pays for a delete, and what its ruling means for the verdict.

use crate::{
    deployers,
    model::{
        Action, Activity, Budget, Caller, Charge, Finding, Ledger, Lookup, Object, ObjectId, Reason, Remedy, Ruling,
        Tool, Verdict, kinds,
        ledger::{Entry, Measure, Story},
    },
    rules::{
        case::{Case, Read, or_nothing},
        ownership::Actor,
        waivers::{self, Source},
    },
};

/// A budget, with all that a charge to it needs but the entry.
pub struct Account {
    pub budget: Budget,
    pub revision: String,
    pub measure: Measure,
    pub inventory: u32,
    /// Its deployer retries, so a round of its deletes can be surveyed.
    pub surveyed: bool,
    pub story: Story,
}

impl Account {
    pub fn of(case: &Case, caller: &Caller, actor: Option<&Actor>) -> Read<Self> {
        let tie = actor.and_then(|actor| actor.tie.as_ref());
        let mut account = Self {
            budget: tie.map_or_else(|| Budget::Caller(caller.name.clone()), |tie| Budget::Owner(tie.id.clone())),
            revision: String::new(),
            measure: Measure::All,
            inventory: 0,
            surveyed: false,
            story: Story {
                caller: caller.name.clone(),
                next_step: "Once the hold is released, repeat the deletes.".into(),
                back_out: format!("The hold lapses after {} with no attempt.", case.policy.blast_radius.window),
                lapses: true,
                ..Story::default()
            },
        };
        let (Some(owner), Some(face)) = (actor.and_then(Actor::owner), actor.and_then(Actor::face)) else {
            return Ok(account);
        };
        let ending = owner.terminating || owner.activity == Activity::Uninstalling;
        let mut inventory = owner.inventory().count();
        let retries = match owner.tool {
            Tool::Flux => {
                or_nothing(case.known(&deployers::flux_definition()))?.is_some_and(|crd| deployers::flux_retries(crd))
            }
            Tool::ApplicationSet => {
                // The set lists its Applications only after a round has succeeded, and no more than 5,000.
                inventory = inventory.max(or_nothing(case.indexed(Lookup::Children(owner.uid.clone())))?.len());
                account.measure = Measure::Share;
                true
            }
            _ => false,
        };
        if ending {
            account.measure = Measure::Absolute;
        }
        account.revision =
            if owner.terminating { format!("deletion of {}", owner.uid) } else { owner.revision.clone() };
        account.inventory = inventory.try_into().unwrap_or(u32::MAX);
        account.surveyed = retries && !ending;
        account.story.next_step = deployers::of(face.tool).next_step(face);
        account.story.back_out = deployers::of(face.tool).back_out(face);
        account.story.settled = owner.settled.clone();
        account.story.lapses = owner.revision.is_empty() && !owner.terminating;
        account.story.forgets = !ending && (owner.tool == Tool::Helm || (owner.tool == Tool::Flux && !retries));
        Ok(account)
    }

    pub fn charge(&self, case: &Case, enforce: bool, ordinary: bool, entry: Entry) -> Charge {
        Charge {
            budget: self.budget.clone(),
            revision: self.revision.clone(),
            limits: case.policy.blast_radius.limits(&self.budget),
            measure: self.measure,
            inventory: self.inventory,
            enforce,
            ordinary,
            story: self.story.clone(),
            entry,
        }
    }

    /// The ledger, with its hold released if someone has approved that.
    pub fn ledger<'c>(&self, case: &Case<'c>) -> Read<&'c Ledger> {
        let ledger = case.ledger(&self.budget)?;
        Ok(release_if_approved(case, &self.budget, ledger, Source::Live)?.unwrap_or(ledger))
    }

    /// What the ruling adds to the verdict on one of the objects.
    pub fn finding(&self, id: &ObjectId, ruling: &Ruling) -> Option<(Finding, Option<Remedy>)> {
        match ruling {
            Ruling::Allowed => None,
            Ruling::Over(finding) => Some((finding.clone(), None)),
            Ruling::Surveying => {
                let text = format!("{id} waits while the guard notes all that {} prunes in this round.", self.budget);
                let remedy = "Nothing to do: if the whole set is within the limits, the retry goes through.";
                Some((Finding::new(Reason::Surveying, text), Some(Remedy::Other(remedy.into()))))
            }
            Ruling::Held { hold, finding, since, new } => {
                let finding = if *new && matches!(finding.reason, Reason::BlastRadius | Reason::EmptyRender) {
                    Finding::new(finding.reason, format!("{id} is held. {}", finding.text))
                } else {
                    Finding::new(Reason::PruneHeld, format!("{id} is held since {since:.0}: {finding}"))
                };
                // A deployer copies every refusal of a round into its status, so only the first has the advice. Helm
                // shows none of an uninstall's, which leaves any one of their Events to tell it.
                let Story { back_out, next_step, .. } = &self.story;
                let advised = *new || self.measure == Measure::Absolute;
                let then = if advised { format!("{back_out} {next_step}") } else { String::new() };
                Some((finding, Some(Remedy::Release { hold: hold.clone(), then })))
            }
        }
    }
}

/// Whether a refusal for this reason comes from a ledger, which then has the object on record.
pub fn is_ruling(reason: Reason) -> bool {
    matches!(reason, Reason::PruneHeld | Reason::Surveying | Reason::BlastRadius | Reason::EmptyRender)
}

/// Adds a ruling to a verdict, as the policy's mode and overrides have it.
pub fn apply_ruling(
    case: &Case,
    account: &Account,
    caller: &Caller,
    object: &Object,
    ruling: &Ruling,
    verdict: &mut Verdict,
) -> Read<()> {
    let Some((finding, remedy)) = account.finding(&object.id, ruling) else { return Ok(()) };
    let passed = verdict.allowed();
    // An object that fails by itself needs no word about the survey, and an approval of it is the better remedy.
    if !passed && finding.reason == Reason::Surveying {
        return Ok(());
    }
    // For a Helm release as a whole, the findings of its members have already said why it is held.
    let repeats = |held: &Finding| verdict.refusals.iter().any(|own| own.reason == held.reason);
    let said = object.id.is(kinds::HELM_RECORD) && matches!(ruling, Ruling::Held { finding, .. } if repeats(finding));
    let subject = waivers::subject(case, caller, object)?;
    waivers::apply_policy(case, subject, Some(finding).filter(|_| !said), verdict);
    if passed && !verdict.allowed() {
        waivers::approvals(case, Source::Live, &caller.name, Action::Delete, object)?.apply(verdict);
    }
    verdict.remedy =
        remedy.filter(|_| !verdict.allowed() && !verdict.refusals.iter().any(|f| f.reason == Reason::Locked));
    Ok(())
}

/// Releases the ledger's hold if someone has approved that, and then gives the ledger as it has become.
pub fn release_if_approved<'c>(
    case: &Case<'c>,
    budget: &Budget,
    ledger: &Ledger,
    source: Source,
) -> Read<Option<&'c Ledger>> {
    let Some(latch) = &ledger.latch else { return Ok(None) };
    let hold = Object::named(kinds::HOLD.id(&case.guard.namespace, &latch.hold));
    let approvals = waivers::approvals(case, source, &latch.story.caller, Action::Delete, &hold)?;
    let Some((stored, approval)) = approvals.usable.first() else { return Ok(None) };
    let entry = Entry::Release { hold: latch.hold.clone(), approval: approval.approved(stored) };
    or_nothing(case.charge(Charge::upkeep(budget, case.policy, entry)).map(|(_, ledger)| Some(ledger)))
}
