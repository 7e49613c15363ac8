//! The metrics that describe a state. They are read from the index at each scrape, with no API call.

use metrics::{counter, gauge};

use crate::{
    model::{Facts, Lookup, Reason, kinds},
    sources::{Cluster, Source},
};

/// Starts the counters at zero, so that a rate over their first increase is not lost.
pub fn declare() {
    for reason in Reason::ALL {
        counter!("prune_guard_refusals_total", "reason" => reason.as_str(), "dry_run" => "false").increment(0);
    }
    for verdict in ["allowed", "refused"] {
        counter!("prune_guard_reviews_total", "operation" => "DELETE", "verdict" => verdict).increment(0);
    }
}

pub fn measure(cluster: &Cluster) {
    let index = cluster.index();
    let leases = index.objects(&Lookup::All(kinds::LEASE.owned()));
    let latched =
        leases.iter().filter(|lease| matches!(lease.facts(), Some(Facts::Ledger(ledger)) if ledger.latch.is_some()));
    gauge!("prune_guard_holds").set(latched.count() as f64);
    gauge!("prune_guard_standby").set(f64::from(cluster.seen_as_standby()));
    let stale = index.troubles().into_iter().map(|(_, age, _)| age).max().unwrap_or_default();
    gauge!("prune_guard_index_staleness_seconds").set(stale);
}
