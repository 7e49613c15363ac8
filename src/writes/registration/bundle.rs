//! The `caBundle` that replicas agree on. They switch certificates at different moments, so each keeps for a while
//! the CAs that it finds published and has no use for itself.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// The kubelet can take over a minute to update a mounted Secret.
const OVERLAP: Duration = Duration::from_mins(5);
const END: &str = "-----END CERTIFICATE-----\n";

#[derive(Default)]
pub struct Overlap {
    /// Since when each published CA has been of no use to this replica.
    spare: HashMap<String, Instant>,
}

impl Overlap {
    /// What to publish. The published order is kept, so that every replica arrives at the same text.
    pub fn merge(&mut self, own: &str, published: &str, now: Instant) -> String {
        self.spare.retain(|ca, _| published.contains(ca) && !own.contains(ca));
        let mut keeps =
            |ca: &&str| own.contains(ca) || now < *self.spare.entry(ca.to_string()).or_insert(now) + OVERLAP;
        let kept = certificates(published).filter(|ca| keeps(ca));
        kept.chain(certificates(own).filter(|ca| !published.contains(ca))).collect()
    }

    /// Whether time alone will change the result.
    pub fn is_running(&self) -> bool {
        !self.spare.is_empty()
    }
}

/// Whether a bundle holds every CA of another.
pub fn covers(bundle: &str, wanted: &str) -> bool {
    certificates(wanted).all(|ca| bundle.contains(ca))
}

fn certificates(bundle: &str) -> impl Iterator<Item = &str> {
    bundle.split_inclusive(END).filter(|block| block.ends_with(END))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_agree_during_a_switch_and_drop_the_old_ca_after_the_overlap() {
        let [old, new] = ["old", "new"].map(|name| format!("-----BEGIN CERTIFICATE-----\n{name}\n{END}"));
        let (mut early, mut late, start) = (Overlap::default(), Overlap::default(), Instant::now());
        let both = early.merge(&new, &old, start);
        assert_eq!(both, format!("{old}{new}"));
        assert_eq!(late.merge(&old, &both, start), both);
        assert_eq!(late.merge(&new, &both, start + OVERLAP / 2), both);
        assert_eq!(late.merge(&new, &both, start + OVERLAP), both);
        assert_eq!(early.merge(&new, &both, start + OVERLAP), new);
        assert_eq!(late.merge(&new, &new, start + OVERLAP), new);
        assert!(!late.is_running());
    }
}
