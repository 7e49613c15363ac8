//! Checks the guard's own documents as they are written: the policy and approvals.

use super::case::{Case, Read, or_nothing};
use crate::model::{
    Action, Approval, CLOCK_SLACK, Change, Finding, KindError, Lookup, POLICY_KEY, Policy, Reason, Request, Verdict,
    json::Fields, kinds,
};

pub fn judge_policy(case: &Case, change: &Change) -> Read<Verdict> {
    let refuse =
        |problem: String| Ok(Verdict::refuse(Finding::new(Reason::InvalidPolicy, format!("{POLICY_KEY}: {problem}."))));
    if !change.old.is_null() && change.old["data"] == change.new["data"] {
        return Ok(Verdict::default());
    }
    let Some(text) = change.new["data"][POLICY_KEY].as_str() else {
        return refuse("the ConfigMap has no such key".into());
    };
    let policy = match Policy::parse(text) {
        Ok(policy) => policy,
        Err(error) => return refuse(error.to_string()),
    };
    let mut verdict = Verdict::default();
    // Only a warning: the CRD may come later.
    let built_in = Policy::built_in();
    for entry in policy.protected.iter().filter(|entry| !built_in.protected.contains(entry)) {
        if !case.catalog.stored().any(|resource| entry.kind.matches(&entry.group, resource.kind())) {
            let text = format!("protected names {}, and this cluster has no such kind yet.", entry.kind);
            verdict.warnings.push(Finding::advice(Reason::InvalidPolicy, text));
        }
    }
    if let Some(wanted) = policy.cluster.filter(|wanted| !wanted.is_empty())
        && wanted != or_nothing(case.cluster_id())?
    {
        verdict.warnings.push(Finding::advice(
            Reason::ClusterMismatch,
            "This policy is for another cluster, so deletes will be refused.",
        ));
    }
    Ok(verdict)
}

pub fn judge_approval(case: &Case, request: &Request, change: &Change) -> Read<Verdict> {
    if change.old["spec"] == change.new["spec"] {
        return Ok(Verdict::default());
    }
    let id = &change.object.id;
    let refuse =
        |problem: String| Ok(Verdict::refuse(Finding::new(Reason::InvalidApproval, format!("{id}: {problem}."))));
    let Some(approval) = change.object.approval() else { return refuse("its spec cannot be read".into()) };
    let caller = &request.caller;
    if approval.approved_by != caller.name
        && case.policy.deployer(caller).is_none()
        && or_nothing(case.owners(Lookup::ActingAs(caller.name.clone())))?.is_empty()
    {
        return refuse(format!(
            "approvedBy is {:?}, and must be your own name, {:?}",
            approval.approved_by, caller.name
        ));
    }
    // Without a UID it covers objects up to its own age, which a new target would make meaningless.
    if !change.old.is_null()
        && change.old.at("spec.target") != change.new.at("spec.target")
        && approval.target.uid.is_empty()
    {
        return refuse("its target cannot be changed; make a new approval".into());
    }
    if let Some(problem) = problem(case, approval, id.namespace()) {
        return refuse(problem);
    }
    // Accepted, since a deployer applies old approvals from Git again and again.
    let expired = approval.expires.is_some_and(|expires| expires <= case.now);
    let warning =
        expired.then(|| Finding::advice(Reason::InvalidApproval, format!("{id} has expired and has no effect.")));
    Ok(Verdict { warnings: Vec::from_iter(warning), ..Verdict::default() })
}

/// What is wrong with an approval, whoever writes it.
pub fn problem(case: &Case, approval: &Approval, stored_in: &str) -> Option<String> {
    let (target, longest) = (&approval.target, case.policy.approvals.max_duration);
    let required = [
        ("reason", &approval.reason),
        ("approvedBy", &approval.approved_by),
        ("target.kind", &target.kind),
        ("target.name", &target.name),
    ];
    if let Some((key, _)) = required.iter().find(|(_, value)| value.trim().is_empty()) {
        return Some(format!("{key} is empty"));
    }
    match approval.expires {
        None => return Some("expires is missing".into()),
        Some(expires) if expires.duration_since(case.now) > longest.0 + CLOCK_SLACK => {
            return Some(format!("it expires at {expires}, and the policy's maxDuration is {longest}"));
        }
        Some(_) => {}
    }
    if let Some(error) = approval.findings.iter().find_map(|finding| finding.parse::<Reason>().err()) {
        return Some(format!("in findings, {error}"));
    }
    if approval.action == Action::Takeover
        && approval.takeover.as_ref().is_none_or(|takeover| takeover.fields.is_empty())
    {
        return Some("a takeover must name its fields in takeover.fields".into());
    }
    let group = target.group.as_deref().filter(|group| !group.is_empty());
    let resource = case.catalog.resolve(&group.map_or(target.kind.clone(), |group| format!("{}.{group}", target.kind)));
    let home = match resource {
        Ok(resource) if resource.kind() == kinds::NAMESPACE => target.name.as_str(),
        Ok(resource) if !resource.namespaced => "",
        Ok(resource) if !crate::model::policy::same_kind(&target.kind, &resource.kind.name) => {
            return Some(format!("target.kind must be {}, not its short name", resource.kind.name));
        }
        Ok(_) | Err(KindError::Unknown(_) | KindError::Ambiguous(..)) if target.namespace.is_empty() => stored_in,
        _ => &target.namespace,
    };
    (stored_in != case.guard.namespace && stored_in != home).then(|| {
        format!(
            "an approval in {stored_in} reaches only that namespace; for this target, write it in {}",
            case.guard.namespace
        )
    })
}
