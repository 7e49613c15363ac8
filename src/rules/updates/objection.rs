//! Findings about particular fields, which a takeover approval lifts only if it names them all.

use super::with_remedy;
use crate::{
    model::{Action, Approval, Finding, Reason, Request, TakenField, Verdict, fields::covers},
    rules::{
        case::{Case, Read},
        waivers::{self, Source},
        words::some,
    },
};

/// As many as an Event's annotation can carry with ease. A second approval gets the rest.
const MAX_TAKEN: usize = 200;

pub struct Objection {
    pub finding: Finding,
    pub fields: Vec<TakenField>,
}

impl Objection {
    /// A warning about one field, whoever manages it.
    pub fn advice(reason: Reason, text: String, path: &str) -> Self {
        let fields = vec![TakenField { manager: String::new(), path: path.into() }];
        Self { finding: Finding::advice(reason, text), fields }
    }
}

/// Sorts objections into a verdict, by the policy and then by the approvals.
pub fn weigh(case: &Case, request: &Request, objections: Vec<Objection>) -> Read<Verdict> {
    let mut verdict = Verdict::default();
    if objections.is_empty() {
        return Ok(verdict);
    }
    let subject = waivers::subject(case, &request.caller, &request.object)?;
    waivers::apply_policy(case, subject, objections.iter().map(|objection| objection.finding.clone()), &mut verdict);
    if verdict.allowed() {
        return Ok(verdict);
    }
    let mut approvals =
        waivers::approvals(case, Source::Live, &request.caller.name, Action::Takeover, &request.object)?;
    for mut finding in std::mem::take(&mut verdict.refusals) {
        let own = objections.iter().filter(|objection| objection.finding.text == finding.text);
        let fields: Vec<_> = own.flat_map(|objection| &objection.fields).collect();
        let lifting = || approvals.usable.iter().filter(|(_, approval)| approval.lifts(finding.reason));
        let approval_of = |field: &TakenField| lifting().find(|(_, approval)| names(approval, field));
        let open: Vec<_> = fields.iter().copied().filter(|field| approval_of(field).is_none()).collect();
        match fields.iter().find_map(|field| approval_of(field)) {
            Some((stored, approval)) if open.is_empty() => {
                verdict.approval = Some(approval.approved(stored));
                verdict.lifted.push(finding);
                continue;
            }
            _ if lifting().next().is_some() => {
                finding.text += &format!(" No approval covers {}.", some(open.iter().map(|field| &field.path), 5, 0));
            }
            _ => {}
        }
        for field in open {
            if verdict.taken.len() < MAX_TAKEN && !verdict.taken.contains(field) {
                verdict.taken.push(field.clone());
            }
        }
        verdict.refusals.push(finding);
    }
    // What is left is to say why an approval did not count.
    approvals.usable.clear();
    approvals.apply(&mut verdict);
    Ok(with_remedy(verdict, &["--action", "takeover"]))
}

fn names(approval: &Approval, field: &TakenField) -> bool {
    approval.takeover.iter().flat_map(|takeover| &takeover.fields).any(|written| covers(written, &field.path))
}
