//! The record that a root's delete was admitted, so that its cascade can run to its end.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Approved, ObjectId, UidSet, digest::object_name};

/// The annotation of a Lease that holds a [`CascadeGrant`].
pub const CASCADE_KEY: &str = "prune-guard.dev/cascade";

/// Selects the Leases that hold one.
pub const CASCADE_LABEL: &str = "prune-guard.dev/record=cascade";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CascadeGrant {
    pub root: ObjectId,
    pub uid: String,
    /// The root, and the owners and parents below it. What these take along is admitted.
    pub covers: UidSet,
    pub admitted: Timestamp,
    pub approval: Option<Approved>,
}

impl CascadeGrant {
    pub fn lease_name(&self) -> String {
        object_name(&format!("cascade-{}-{}", self.root.kind().name, self.root.name()), &self.uid)
    }
}
