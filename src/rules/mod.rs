//! The decision. It is pure: it has no I/O and no clock, and asks for what it needs through a [`Case`].

mod case;
pub mod delete;
pub mod doctor;
mod documents;
pub mod inspect;
pub mod kinds;
pub mod matching;
pub mod ownership;
pub mod preview;
pub mod scope;
pub mod sharing;
pub mod stops;
pub mod updates;
pub mod waivers;
pub mod words;

pub use self::{
    case::{Case, Halt, Read, Setting, Step, all, or_nothing, step},
    documents::problem as approval_problem,
};
use crate::model::{Activity, Operation, POLICY_CONFIG_MAP, Request, Verdict, kinds as kind};

/// The verdict on a request.
pub fn decide(case: &Case, request: &Request) -> Read<Verdict> {
    let id = &request.object.id;
    let Some(change) = &request.change else { return delete::judge(case, request) };
    if id.is(kind::APPROVAL) {
        return documents::judge_approval(case, request, change);
    }
    if id.is(kind::CONFIG_MAP) && id.namespace() == case.guard.namespace && id.name() == POLICY_CONFIG_MAP {
        return documents::judge_policy(case, change);
    }
    match request.object.record() {
        Some(pending)
            if request.operation == Operation::Create
                && id.is(kind::SECRET)
                && pending.activity == Activity::Pruning =>
        {
            delete::judge_upgrade(case, request, pending)
        }
        _ => updates::judge(case, request, change),
    }
}
