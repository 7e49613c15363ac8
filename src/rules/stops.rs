//! Conditions of the cluster as a whole under which changes stop.

use super::{
    case::{Case, Read},
    words::unavailable,
};
use crate::model::{Caller, Finding, ObjectId, Reason, Unavailable, policy::any_matches};

/// How soon a controller may usefully try again: how often the marker is read.
pub const STANDBY_RETRY_SECONDS: u64 = 1;

/// `pruning` says that the caller is a deployer that deletes.
pub fn examine(case: &Case, caller: &Caller, id: &ObjectId, pruning: bool) -> Read<Vec<Finding>> {
    let mut findings = Vec::new();
    let checks = [standby(case, caller, id), mismatch(case, id), if pruning { degraded(case, id) } else { Ok(None) }];
    for check in checks {
        match check {
            Ok(finding) => findings.extend(finding),
            Err(halt) => findings = halt.beside(id, findings)?,
        }
    }
    Ok(findings)
}

fn standby(case: &Case, caller: &Caller, id: &ObjectId) -> Read<Option<Finding>> {
    let standby = &case.policy.standby;
    if case.policy.person(caller) || any_matches(&standby.except, id.name()) || !case.standby()? {
        return Ok(None);
    }
    let text = format!(
        "{id} is in a standby cluster, where controllers must stand still: {} exists, or did within {}. \
         It is read again every {STANDBY_RETRY_SECONDS}s.",
        standby.marker.id(),
        standby.grace
    );
    Ok(Some(Finding::new(Reason::ClusterStandby, text)))
}

fn mismatch(case: &Case, id: &ObjectId) -> Read<Option<Finding>> {
    let Some(wanted) = case.policy.cluster.as_ref().filter(|wanted| !wanted.is_empty()) else { return Ok(None) };
    let here = case.cluster_id()?;
    let text = || format!("{id} is in cluster {here}, and the policy was written for cluster {wanted}.");
    Ok((here != wanted).then(|| Finding::new(Reason::ClusterMismatch, text())))
}

fn degraded(case: &Case, id: &ObjectId) -> Read<Option<Finding>> {
    let (failing, most) = (case.error_percent()?, case.policy.blast_radius.max_error_percent.0);
    let why = || {
        Unavailable(format!(
            "complete {failing}% of its recent API calls, and prunes stop above maxErrorPercent {most}"
        ))
    };
    Ok((failing > most).then(|| unavailable(id, &why())))
}
