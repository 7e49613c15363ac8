//! The matches for updates that take something away.

use super::{Coverage, Match};

pub fn matches(_: &Coverage) -> Vec<Match> {
    Vec::new()
}
