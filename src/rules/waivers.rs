//! What lifts a finding: the policy's mode, its overrides, and approvals.

use std::sync::{Arc, LazyLock};

use super::case::{Case, Halt, Read, all, or_nothing};
use crate::model::{
    Action, Approval, Caller, Finding, Lookup, Object, ObjectId, Pairs, Reason, Remedy, Verdict, kinds,
    policy::{OverrideMode, Subject},
};

pub static NO_LABELS: LazyLock<Pairs> = LazyLock::new(Pairs::default);

/// The Namespace that an object lies in, as the index has it.
pub fn namespace<'c>(case: &Case<'c>, id: &ObjectId) -> Read<Option<&'c Arc<Object>>> {
    if id.namespace().is_empty() { Ok(None) } else { or_nothing(case.known(&kinds::NAMESPACE.id("", id.namespace()))) }
}

pub fn subject<'a>(case: &Case<'a>, caller: &'a Caller, object: &'a Object) -> Read<Subject<'a>> {
    let namespace =
        if object.id.is(kinds::NAMESPACE) { Some(object) } else { namespace(case, &object.id)?.map(|n| &**n) };
    let namespace_labels = namespace.map_or(&*NO_LABELS, |namespace| &namespace.labels);
    Ok(Subject { object: &object.id, namespace_labels, caller, now: case.now })
}

/// What the policy would do with a finding of this reason.
pub fn treatment(case: &Case, subject: Subject, reason: Reason) -> OverrideMode {
    case.policy.treatment(subject, &Finding::new(reason, ""))
}

/// Sorts findings into a verdict by the policy alone.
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

/// The approvals in force for an action on an object, each with the object that stores it.
pub struct Approvals<'c> {
    pub usable: Vec<(&'c Object, &'c Approval)>,
    /// Why one that names the object does not count.
    objection: Option<Finding>,
    own: bool,
}

/// Where approvals are looked up.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// To lift a finding: so that one made a moment ago counts, and one just deleted does not.
    Live,
    /// To leave a delete uncounted.
    Index,
}

pub fn approvals<'c>(
    case: &Case<'c>,
    source: Source,
    caller: &str,
    action: Action,
    object: &Object,
) -> Read<Approvals<'c>> {
    let stored: Vec<&Arc<Object>> = match source {
        Source::Index => or_nothing(case.indexed(Lookup::All(kinds::APPROVAL.owned())))?.iter().collect(),
        Source::Live => {
            let homes = [object.id.home(), &case.guard.namespace].into_iter().filter(|home| !home.is_empty());
            all(homes.map(|home| or_nothing(case.approvals(home))))?.into_iter().flatten().collect()
        }
    };
    let mut found = Approvals { usable: Vec::new(), objection: None, own: false };
    for (stored, approval) in stored.into_iter().filter_map(|stored| Some((&**stored, stored.approval()?))) {
        if approval.action != action
            || !approval.covers(stored, object, case.guard)
            || !approval.in_force(stored.created, case.policy, case.now)
        {
            continue;
        }
        if case.policy.approvals.second_person && approval.approved_by == caller {
            found.own = true;
            continue;
        }
        match if approval.cluster.is_empty() { Ok("") } else { case.cluster_id() } {
            Ok(here) if here == approval.cluster => found.usable.push((stored, approval)),
            Ok(here) => {
                let text = format!("{} is for cluster {}, and this is {here}.", stored.id, approval.cluster);
                found.objection = Some(Finding::new(Reason::ClusterMismatch, text));
            }
            Err(Halt::Pending) => return Err(Halt::Pending),
            Err(Halt::Unavailable(_)) => {}
        }
    }
    Ok(found)
}

impl Approvals<'_> {
    /// Lifts the refusals that these approvals cover.
    pub fn apply(&self, verdict: &mut Verdict) {
        for (stored, approval) in &self.usable {
            let before = verdict.lifted.len();
            verdict.lifted.extend(verdict.refusals.extract_if(.., |finding| approval.lifts(finding.reason)));
            if verdict.lifted.len() > before {
                verdict.approval = Some(approval.approved(stored));
            }
        }
        if let Some(first) = verdict.refusals.first_mut().filter(|_| self.own) {
            first.text.push_str(" Your own approval does not count: the policy asks for a second person.");
        }
        if !verdict.allowed() {
            verdict.refusals.extend(self.objection.clone());
            verdict.refusals.sort_by_key(|finding| finding.reason);
        }
    }
}

/// The approval that would lift a verdict's refusals, given the arguments that name the action.
pub fn remedy(verdict: &Verdict, arguments: &[&str]) -> Remedy {
    let mut arguments: Vec<String> = arguments.iter().map(|word| word.to_string()).collect();
    let mut reasons: Vec<_> = verdict.refusals.iter().map(|finding| finding.reason).collect();
    reasons.dedup();
    if reasons.iter().any(|reason| !Approval::default().lifts(*reason)) {
        arguments
            .extend(["--findings".into(), reasons.iter().map(|reason| reason.as_str()).collect::<Vec<_>>().join(",")]);
    }
    Remedy::Approve(arguments)
}
