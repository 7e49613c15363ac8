//! The priority level and the FlowSchema that isolate one service account.

use anyhow::{Result, ensure};
use clap::value_parser;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::account::Account;

/// Holds `NAMESPACE/NAME`. An object without it is someone else's, and is never changed or deleted.
pub const MARK: &str = "prune-guard.dev/isolates";
const API_VERSION: &str = "flowcontrol.apiserver.k8s.io/v1";
const MAX_NAME: usize = 253;

#[derive(Debug, clap::Args)]
#[group(id = "limits", conflicts_with = "undo")]
pub struct Limits {
    /// The level's share of the API server's seats
    #[arg(long, default_value_t = 5, value_parser = value_parser!(i32).range(0..))]
    shares: i32,
    /// How much of its seats other levels may borrow
    #[arg(long, default_value_t = 50, value_name = "PERCENT", value_parser = value_parser!(i32).range(0..=100))]
    lend: i32,
    /// How much it may borrow, relative to its own seats
    #[arg(long, default_value_t = 20, value_name = "PERCENT", value_parser = value_parser!(i32).range(0..))]
    borrow: i32,
    /// The number of queues
    #[arg(long, default_value_t = 16, value_parser = value_parser!(i32).range(1..))]
    queues: i32,
    /// How many of those queues the account's requests can enter
    #[arg(long, default_value_t = 4, value_parser = value_parser!(i32).range(1..))]
    hand_size: i32,
    /// Requests that may wait in one queue; more get a 429
    #[arg(long, default_value_t = 50, value_parser = value_parser!(i32).range(1..))]
    queue_length: i32,
    /// The FlowSchema's precedence; the lowest matching number wins
    #[arg(long, default_value_t = 950, value_parser = value_parser!(i32).range(2..=10_000))]
    pub precedence: i32,
}

/// The name of both objects. A namespace has no dot, so two accounts never share one.
pub fn name(account: &Account) -> String {
    let name = format!("isolate-{}.{}", account.namespace, account.name);
    if name.len() <= MAX_NAME {
        return name;
    }
    let digest: String = Sha256::digest(&name)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}{digest}", &name[..MAX_NAME - digest.len()])
}

/// The level, then the schema: in that order the schema never dangles.
pub fn objects(account: &Account, limits: &Limits) -> Result<[Value; 2]> {
    let Limits { shares, lend, borrow, queues, hand_size, queue_length, precedence } = limits;
    ensure!(hand_size <= queues, "--hand-size {hand_size} is more than --queues {queues}");
    let name = name(account);
    let metadata = json!({"name": name, "annotations": {MARK: account.to_string()}});
    let level = json!({
        "apiVersion": API_VERSION,
        "kind": "PriorityLevelConfiguration",
        "metadata": metadata,
        "spec": {"type": "Limited", "limited": {
            "nominalConcurrencyShares": shares,
            "lendablePercent": lend,
            "borrowingLimitPercent": borrow,
            "limitResponse": {
                "type": "Queue",
                "queuing": {"queues": queues, "handSize": hand_size, "queueLengthLimit": queue_length},
            },
        }},
    });
    let subject = json!({"namespace": account.namespace, "name": account.name});
    let schema = json!({
        "apiVersion": API_VERSION,
        "kind": "FlowSchema",
        "metadata": metadata,
        "spec": {
            "matchingPrecedence": precedence,
            "priorityLevelConfiguration": {"name": name},
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{
                "subjects": [
                    {"kind": "ServiceAccount", "serviceAccount": subject},
                ],
                "resourceRules": [
                    {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true},
                ],
                "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
            }],
        },
    });
    Ok([level, schema])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_never_share_a_name_however_long_or_alike() {
        let named = |namespace, account: &str| name(&Account::parse(&format!("sa/{account}"), namespace).unwrap());
        assert_ne!(named("a-b", "c"), named("a", "b-c"));
        let long = "x".repeat(252);
        let (one, two) = (named("ops", &format!("{long}1")), named("ops", &format!("{long}2")));
        assert_ne!(one, two);
        assert_eq!(one.len(), MAX_NAME);
    }
}
