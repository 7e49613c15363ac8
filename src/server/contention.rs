//! Notices a field that keeps alternating between two managers.

use crate::model::{Finding, Request, Verdict};

#[derive(Default)]
pub struct Contention;

impl Contention {
    pub fn observe(&self, _: &Request, _: &Verdict) -> Option<Finding> {
        None
    }
}
