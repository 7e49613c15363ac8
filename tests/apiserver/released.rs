//! What the first release printed where it needed a cluster. `tests/offline/released` has the rest.

#[path = "../offline/released/compare.rs"]
mod compare;

use harness::{
    Object, objects,
    users::{ADMIN, DEV_A, DEV_B},
    wait_for,
};
use serde_json::Value;

use self::compare::Leeway;
use crate::{settled_report, shared};

fn golden_text(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/offline/released/golden/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn golden(name: &str) -> Value {
    serde_json::from_str(&golden_text(name)).unwrap()
}

#[track_caller]
fn assert_like(released: &Value, now: &Value, any_value: &[&str]) {
    let gauges = &["seats", "limit", "inUse", "waiting", "rejected"];
    let differences = Leeway { any_value, gauges, more_items: true }.differences(released, now);
    assert!(differences.is_empty(), "{differences:#?}");
}

/// The exit code is not read: it depends on what other tests have left in the cluster.
#[track_caller]
fn printed(line: &str, user: &str) -> Value {
    shared().cli(&line.split(' ').collect::<Vec<_>>(), user).json()
}

#[test]
fn commands_and_the_audit_line_print_what_the_release_did() {
    let scene = shared();
    scene.make(&objects::namespace("released"));
    let claim = scene.bind(&objects::pvc("db", "released"), "Delete");
    scene.make_as(&objects::deployment("web", "released"), DEV_B, "platform");
    scene.make(&objects::object("v1", "ServiceAccount", "bot", "released"));

    for (name, request) in [
        ("delete", "pvc/db --findings DataLoss"),
        ("takeover", "deploy/web --action takeover --field spec.replicas --restore-revision v1"),
        ("finalizer", "pvc/db --action remove-finalizer"),
    ] {
        let now = printed(&format!("approve {request} -n released --reason agreed --dry-run -o json"), DEV_B);
        let mut released = golden(&format!("live/approve-{name}.json"));
        // An approval's name ends in a digest that is new each time.
        let stem = |approval: &Value| approval.name().rsplit_once('-').map(|(stem, _)| stem.to_owned());
        assert_eq!(stem(&now), stem(&released));
        released["metadata"]["name"] = now.name().into();
        assert_like(&released, &now, &["expires", "handBack"]);
    }
    let report = settled_report(scene, &["-o", "json"], ADMIN).json();
    assert_like(&golden("live/doctor.json"), &report, &["detail", "fix", "healthy"]);
    for (name, line) in [
        ("apf-schemas", "apf schemas"),
        ("apf-levels", "apf levels"),
        ("apf-exempt", "apf exempt"),
        ("apf-classify", "apf classify sa/bot -n released"),
        ("apf-isolate", "apf isolate sa/bot -n released"),
        ("apf-undo", "apf isolate sa/bot -n released --undo"),
    ] {
        let now = printed(&format!("{line} -o json"), ADMIN);
        assert_like(&golden(&format!("live/{name}.json")), &now, &["detail", "fix", "healthy"]);
    }

    let mut released = golden("stored/snapshot.json");
    let claims = released["objects"]["PersistentVolumeClaim"].as_array().unwrap();
    let own: Vec<_> = claims.iter().filter(|claim| claim.text("/id").contains("/released/")).collect();
    released["objects"] = serde_json::json!({"PersistentVolumeClaim": own});
    let of_the_cluster = ["taken", "cluster", "policy", "redactedLabels", "groups", "autoscalers", "takeovers"];
    let of_an_object = ["uid", "resourceVersion", "created", "managers"];
    assert_like(&released, &printed("snapshot", ADMIN), &[&of_the_cluster[..], &of_an_object].concat());

    scene.refused(&claim, "DataLoss", DEV_A);
    let released = golden("live/audit-line.json");
    let line = wait_for("the audit line", || {
        scene.guard.log_records().into_iter().find(|line| line["object"] == released["object"])
    });
    assert_like(&released, &line, &["timestamp", "request_uid", "object_uid", "resource_version", "cluster", "detail"]);
}

#[test]
fn metrics_keep_their_names_and_labels() {
    // These appear only with a team label in the policy, and after a lost race.
    let rare = ["prune_guard_team_refusals_total", "prune_guard_ledger_conflicts_total"];
    let released = golden_text("metrics.txt");
    for (name, labels) in released.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))) {
        let fits = |series: &str| {
            let has = |label| ['{', ','].iter().any(|before| series.contains(&format!("{before}{label}=")));
            series.split(['{', ' ']).next() == Some(name) && labels.split_whitespace().all(has)
        };
        if !rare.contains(&name) {
            harness::wait_until(&format!("the metric {name} {labels}"), || shared().guard.metrics().lines().any(fits));
        }
    }
}
