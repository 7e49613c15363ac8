//! Judges a set of deletes together with their cascades. One delete is a set of one.

use std::sync::{Arc, LazyLock};

use super::{
    churn::is_churn,
    expand::{Expansion, Node, cascading_owners_in, expand},
};
use crate::{
    model::{
        Action, Budget, Caller, Casualty, Finding, GARBAGE_COLLECTOR, Object, Reason, Verdict, kinds as kind,
        ledger::{Measure, Tally},
        policy::{Mode, OverrideMode, Protection, Subject},
    },
    rules::{
        case::{Case, Halt, Read, all, or_nothing},
        kinds,
        ownership::{Actor, Tie, ties, unknown_owner},
        scope::Scope,
        sharing,
        waivers::{self, NO_LABELS, Source},
        words::{count, some, unavailable},
    },
};

static CASCADE: LazyLock<Caller> = LazyLock::new(|| Caller::named(GARBAGE_COLLECTOR));

/// Who deletes, and how.
#[derive(Clone, Copy)]
pub struct Deletion<'a> {
    pub caller: &'a Caller,
    pub actor: Option<&'a Actor>,
    pub orphan: bool,
}

/// The verdict on one object, budgets apart.
pub struct Assessed {
    pub object: Arc<Object>,
    pub verdict: Verdict,
    /// `None` if it is not counted.
    pub weight: Option<Tally>,
    /// Whether a budget may refuse it.
    pub enforced: bool,
}

/// One result for each object asked for, in order.
pub fn assess(case: &Case, deletion: Deletion, asked: &[Arc<Object>]) -> Read<Vec<Assessed>> {
    assess_set(case, deletion, asked, true)
}

/// `look_inside` is off for the owners found inside a Namespace, which can list that Namespace in turn.
fn assess_set(case: &Case, deletion: Deletion, asked: &[Arc<Object>], look_inside: bool) -> Read<Vec<Assessed>> {
    let tie = deletion.actor.and_then(|actor| actor.tie.as_ref());
    let mut expansion = expand(case, asked, tie.map(Tie::unit), deletion.orphan)?;
    let syncing = deletion.actor.and_then(Actor::owner).map(|owner| &**owner);
    expansion.doomed.extend(syncing.filter(|owner| !owner.living()).map(|owner| owner.id.clone()));
    let scope = Scope { caller: deletion.caller, doomed: &expansion.doomed, syncing, thorough: false };
    let judge = Judge { case, deletion, scope, expansion: &expansion, look_inside };

    let mut below: Vec<Vec<(&Node, Assessed)>> = asked.iter().map(|_| Vec::new()).collect();
    let nested = &expansion.nodes[asked.len()..];
    let members = all(nested.iter().map(|node| judge.node(node, &[])))?;
    nested.iter().zip(members).for_each(|(node, member)| below[node.top].push((node, member)));
    all(expansion.nodes.iter().zip(&below).map(|(node, members)| judge.node(node, members)))
}

struct Judge<'a, 'c> {
    case: &'a Case<'c>,
    deletion: Deletion<'a>,
    scope: Scope<'a>,
    expansion: &'a Expansion,
    look_inside: bool,
}

impl Judge<'_, '_> {
    fn node(&self, node: &Node, members: &[(&Node, Assessed)]) -> Read<Assessed> {
        let (case, object) = (self.case, &node.object);
        let (subject, own) = (waivers::subject(case, self.deletion.caller, object), self.findings(self.scope, node));
        let churn = is_churn(case, self.scope, object);
        let (mut subject, own) = (subject?, own?);
        // A label on a Namespace speaks only for what lies wholly inside it.
        let remote = object.record().is_some_and(|owner| owner.cascades && owner.remote);
        let doubted = self.expansion.doubts_about(node).next().is_some();
        if remote || doubted || members.iter().any(|(_, member)| member.object.id.home() != object.id.home()) {
            subject.namespace_labels = &NO_LABELS;
        }
        let cascade = self.cascade_findings(node, members);
        let mut verdict = self.weigh(node, subject, own.into_iter().chain(cascade.clone()))?;
        let container = object.id.is(kind::NAMESPACE) || object.id.is(kind::CRD);
        if container && verdict.allowed() && !verdict.lifted.is_empty() && case.policy.mode == Mode::Enforce {
            let own = self.findings(Scope { thorough: true, ..self.scope }, node)?;
            verdict = self.weigh(node, subject, own.into_iter().chain(cascade))?;
        }
        let waved_through = verdict.allowed() && !verdict.lifted.is_empty() && verdict.approval.is_none();
        if self.look_inside && waved_through && object.id.is(kind::NAMESPACE) {
            let subject = Subject { namespace_labels: &NO_LABELS, ..subject };
            let outside = self.weigh(node, subject, self.losses_outside(object)?.into_iter())?;
            (verdict.refusals, verdict.approval) = (outside.refusals, outside.approval);
            verdict.warnings.extend(outside.warnings);
            verdict.lifted.extend(outside.lifted);
        }
        for (node, member) in members {
            verdict.warnings.extend(member.verdict.warnings.first().filter(|_| verdict.warnings.len() < 3).cloned());
            verdict.cascade.push(member.casualty(node.through.clone()));
        }

        let treatment = waivers::treatment(case, subject, Reason::BlastRadius);
        if verdict.approval.is_none() && verdict.allowed() {
            let approvals =
                waivers::approvals(case, Source::Index, &self.deletion.caller.name, Action::Delete, object)?;
            verdict.approval = approvals.usable.first().map(|(stored, approval)| approval.approved(stored));
        }
        let counted = treatment != OverrideMode::Allow
            && verdict.approval.is_none()
            && !churn?
            && !self.disposable(object, members)?;
        let weight = counted.then(|| Tally {
            objects: 1,
            cluster_scoped: object.id.namespace().is_empty().into(),
            external: case.policy.external_asset(object).is_some().into(),
            cascades: object
                .record()
                .is_some_and(|owner| owner.cascades && !object.id.is(kind::BUNDLE_DEPLOYMENT))
                .into(),
        });
        Ok(Assessed { object: object.clone(), verdict, weight, enforced: treatment == OverrideMode::Enforce })
    }

    /// What the owners stored in a Namespace would take along from elsewhere.
    fn losses_outside(&self, namespace: &Object) -> Read<Vec<Finding>> {
        let mut owners = cascading_owners_in(self.case, namespace.id.name())?;
        owners.retain(|owner| !self.scope.doomed.contains(&owner.id));
        let deletion = Deletion { actor: None, orphan: false, ..self.deletion };
        let refusals = assess_set(self.case, deletion, &owners, false)?.into_iter().flat_map(|o| o.verdict.refusals);
        let reaching = refusals.filter(|finding| matches!(finding.reason, Reason::CascadeUnsafe | Reason::Locked));
        let lead = format!("{} holds an owner that reaches outside it.", namespace.id);
        Ok(reaching.take(3).map(|finding| Finding::new(finding.reason, format!("{lead} {}", finding.text))).collect())
    }

    /// Whether it is an owner whose contents are all exempt from budgets, as a preview environment's are.
    fn disposable(&self, object: &Object, members: &[(&Node, Assessed)]) -> Read<bool> {
        let Some(owner) = object.record().filter(|owner| owner.cascades && !owner.remote) else { return Ok(false) };
        let exempt = |object: &Object| {
            let subject = waivers::subject(self.case, self.deletion.caller, object)?;
            Ok(waivers::treatment(self.case, subject, Reason::BlastRadius) == OverrideMode::Allow)
        };
        if !members.is_empty() {
            return Ok(!all(members.iter().map(|(_, member)| exempt(&member.object)))?.contains(&false));
        }
        let target = or_nothing(self.case.known(&kind::NAMESPACE.id("", &owner.target_namespace)))?;
        target.map_or(Ok(false), |namespace| exempt(namespace))
    }

    fn weigh(&self, node: &Node, subject: Subject, findings: impl Iterator<Item = Finding>) -> Read<Verdict> {
        let mut verdict = Verdict::default();
        waivers::apply_policy(self.case, subject, findings, &mut verdict);
        // The approval of a root covers its cascade.
        let top = node.through.as_ref().map(|_| &self.expansion.nodes[node.top].object);
        for object in [&node.object].into_iter().chain(top) {
            if !verdict.allowed() {
                waivers::approvals(self.case, Source::Live, &self.deletion.caller.name, Action::Delete, object)?
                    .apply(&mut verdict);
            }
        }
        Ok(verdict)
    }

    fn findings(&self, scope: Scope, node: &Node) -> Read<Vec<Finding>> {
        let (case, object) = (self.case, &*node.object);
        let protection = case.policy.protection(object);
        if protection == Some(Protection::Unguarded) {
            return Ok(Vec::new());
        }
        let machinery = self.deletion.actor.is_some() || node.through.is_some() || scope.caller.garbage_collector();
        // What a cascade takes along is deleted by a controller, so no pass of the caller's own applies.
        let scope = if node.through.is_some() { Scope { caller: &CASCADE, ..scope } } else { scope };
        let mut findings = Vec::from_iter(sharing::locked(case.policy, object, machinery));
        let shared = sharing::shared(case, scope, object, node.deleter.as_ref());
        if protection.is_none() {
            match shared {
                Ok(shared) => findings.extend(shared),
                Err(Halt::Unavailable(why)) => {
                    findings.push(Finding { advisory: true, ..unavailable(&object.id, &why) })
                }
                Err(Halt::Pending) => return Err(Halt::Pending),
            }
            return Ok(findings);
        }
        // A Secret that is written again at once is lost to nobody.
        let shared = shared.and_then(|found| {
            Ok(if found.is_some() && kinds::generated::rewritten(case, scope, object)? { None } else { found })
        });
        let checks = [
            shared.map(Vec::from_iter),
            self.unknown_owner(node).map(Vec::from_iter),
            kinds::examine(case, scope, object),
        ];
        for check in checks {
            match check {
                Ok(found) => findings.extend(found),
                Err(halt) => findings = halt.beside(&object.id, findings)?,
            }
        }
        findings.dedup();
        Ok(findings)
    }

    fn unknown_owner(&self, node: &Node) -> Read<Option<Finding>> {
        let Some(actor) = self.deletion.actor.filter(|_| node.through.is_none()) else { return Ok(None) };
        // The actor's tie is to the object of the request, which may be another member of the plan.
        let own = ties(self.case, &node.object)?;
        let tie = actor.tie.as_ref().map(|tie| Tie {
            proof: own
                .iter()
                .find(|own| own.tool == tie.tool && own.id.name() == tie.id.name())
                .and_then(|own| own.proof),
            listed: tie.owner.as_ref().is_some_and(|owner| owner.member(&node.object.id).is_some()),
            ..tie.clone()
        });
        Ok(unknown_owner(self.case, &Actor { tie, ..actor.clone() }, &node.object))
    }

    fn cascade_findings(&self, node: &Node, members: &[(&Node, Assessed)]) -> Vec<Finding> {
        let id = &node.object.id;
        let failures = || members.iter().flat_map(|(_, member)| &member.verdict.refusals);
        let mut findings = Vec::from_iter(failures().find(|finding| finding.reason == Reason::Locked).cloned());
        let mut objections: Vec<_> = self.expansion.doubts_about(node).cloned().collect();
        objections.extend(members.iter().filter_map(|(_, member)| member.objection()));

        let tally: Tally = members
            .iter()
            .filter(|(_, member)| member.enforced || self.case.policy.mode == Mode::Warn)
            .filter_map(|(_, member)| member.weight)
            .sum();
        let excess =
            tally.excess(&self.case.policy.blast_radius.limits(&Budget::Owner(id.clone())), Measure::Absolute, 0);
        let deletes = format!("{id} would take {} with it", count(members.len(), "object"));
        if !objections.is_empty() {
            let lead = if members.is_empty() { format!("{id} would take its contents with it") } else { deletes };
            findings
                .push(Finding::new(Reason::CascadeUnsafe, format!("{lead}, among them {}.", some(objections, 5, 0))));
        } else if excess.is_some() {
            findings.push(Finding::new(Reason::CascadeUnsafe, format!("{deletes}, which is too many.")));
        }
        findings
            .extend(excess.map(|excess| Finding::new(Reason::BlastRadius, format!("Deleting {id} deletes {excess}."))));
        findings
    }
}

impl Assessed {
    /// "PersistentVolumeClaim shop/db (10Gi, DataLoss)", if it is refused.
    pub fn objection(&self) -> Option<String> {
        let reason = self.verdict.reason()?;
        let detail = self.object.size_or_address().map(|detail| format!("{detail}, ")).unwrap_or_default();
        Some(format!("{} ({detail}{reason})", self.object.id))
    }

    pub fn casualty(&self, through: Option<crate::model::ObjectId>) -> Casualty {
        Casualty {
            object: self.object.id.clone(),
            uid: self.object.uid.clone(),
            through,
            findings: self.verdict.refusals.clone(),
            counted: self.weight.is_some(),
        }
    }
}
