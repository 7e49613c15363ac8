//! What the release of a hold lets go.

use anyhow::{Context, bail};

use super::{Briefing, Session};
use crate::{
    cli::holds,
    model::{Caller, HoldState, Object, ledger::Candidate},
    reports::table::{harmless, table},
};

pub async fn brief(session: &Session, object: &Object, approver: &Caller) -> anyhow::Result<Briefing> {
    let found = holds::list(session).await?.into_iter().find(|named| named.name == object.id.name());
    let hold = found.with_context(|| format!("{} has just ended", object.id))?.hold;
    if hold.state == HoldState::LeftBehind {
        bail!("{} is only a record and holds nothing back. {}", object.id, harmless(&hold.next_step));
    }
    if session.policy().approvals.second_person && hold.caller == approver.name {
        bail!("these are your own deletes, and the policy asks for a second person to approve them");
    }
    let row = |candidate: &Candidate| {
        vec![
            candidate.object.to_string(),
            candidate.uid.clone(),
            candidate.finding.map_or("-".into(), |reason| reason.to_string()),
        ]
    };
    let mut stakes = format!("[{}] {}\n", harmless(&hold.reason), harmless(&hold.message));
    if !hold.revision.is_empty() {
        stakes += &format!("Revision: {}\n", harmless(&hold.revision));
    }
    stakes += &format!("\n{}", table(&["OBJECT", "UID", "FINDING"], hold.candidates.iter().map(row)));
    if hold.candidate_count > hold.candidates.len() {
        stakes += &format!("... and {} more\n", hold.candidate_count - hold.candidates.len());
    }
    Ok(Briefing { stakes: stakes + "\n", next_step: harmless(&hold.next_step) + "\n" })
}
