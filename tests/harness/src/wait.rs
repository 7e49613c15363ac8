//! Waiting on a condition, with a deadline.

use std::time::{Duration, Instant};

/// Generous, because it is only reached on failure and test machines are busy.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until the probe finds something, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(what, PATIENCE, probe)
}

/// Polls until the condition holds.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// As [`wait_for`], with a deadline of the caller's choice.
#[track_caller]
pub fn wait_within<T>(what: &str, patience: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < patience, "waited {patience:?} in vain for {what}");
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}
