//! Reports takeovers that are past their time.

use super::events::Events;
use crate::sources::Cluster;

#[derive(Default)]
pub struct Takeovers;

impl Takeovers {
    /// Called every few seconds.
    pub async fn check(&mut self, _: &Cluster, _: &Events) {}
}
