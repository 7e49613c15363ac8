//! Too much work, for the API server or for the guard.

use std::net::{TcpListener, TcpStream};
use std::sync::Barrier;
use std::thread;

use harness::objects::{self, webhook_configuration};
use harness::users::{ADMIN, DEV_A};
use harness::{JSON, Object, Port, Scene, wait_until};
use serde_json::json;

use super::stage::{Drill, SEATS, controller, delete_review};
use super::traffic::begin_review;

/// The chart's default.
const MEMORY_LIMIT_KIB: u64 = 256 * 1024;

/// How many requests of ordinary service accounts wait for a seat.
fn queued(scene: &Scene) -> usize {
    let dump = scene.read("/debug/api_priority_and_fairness/dump_priority_levels", ADMIN);
    let row = |name| dump.message().lines().find(|line| line.starts_with(name)).unwrap().split(',').map(str::trim);
    let mut columns = row("PriorityLevelName").zip(row("workload-low"));
    columns.find(|(name, _)| *name == "WaitingRequests").unwrap().1.parse().unwrap()
}

#[test]
fn a_flood_from_another_service_account_starves_no_review() {
    let drill = Drill::start(json!({}));
    let (scene, home, empty) = (&*drill, drill.namespace("flood"), objects::namespace(&drill.namespace("empty")));
    let (locked, edge) = (drill.locked(&home), drill.load_balancer(&home));
    // The flood's writes wait for a webhook that never answers, so they hold their seats without costing CPU.
    let port = Port::reserve();
    let tar_pit = drill.make(&webhook_configuration("Validating", "tar-pit").with(json!({"webhooks": [{
        "name": "tar-pit.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}", port.address())},
        "objectSelector": {"matchLabels": {"flood": "true"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
    }]})));
    drill.await_webhook_configurations();
    let write = objects::configmap("flood", &home).labelled("flood", "true");
    let (path, flooder) = (format!("{}?dryRun=All", scene.collection("v1", "ConfigMap", &home)), controller(&home));
    thread::scope(|scope| {
        let _silent = TcpListener::bind(port.address()).unwrap();
        for _ in 0..SEATS * 2 {
            scope.spawn(|| (0..3).for_each(|_| drop(scene.request("POST", &path, JSON, &write, &flooder))));
        }
        wait_until("the flood to fill its priority level", || queued(scene) > SEATS / 2);
        for _ in 0..10 {
            scene.refused(&locked, "Locked", DEV_A);
        }
        scene.refused(&edge, "AddressLoss", DEV_A);
        scene.dry_delete(&empty, DEV_A).assert_ok();
        assert!(queued(scene) > 0, "the flood ended too soon to show anything");
        drill.discard(&tar_pit);
    });
}

#[test]
fn hundreds_of_reviews_and_stalled_clients_never_turn_into_an_allow() {
    let drill = Drill::without_guard(json!({}));
    drill.guard.start();
    drill.balancer().await_ready(1);
    let (guard, ca, edge) = (&drill.guard, drill.ca_bundle(), drill.load_balancer(&drill.namespace("crowd")));
    let _half_open: Vec<_> = (0..100).map(|_| TcpStream::connect(guard.address()).unwrap()).collect();
    let start = " ".repeat(40_000);
    let _slow: Vec<_> = (0..8).map(|_| begin_review(guard, &ca, 8 << 20, &start)).collect();
    drill.refused(&edge, "AddressLoss", DEV_A);

    let mut review = delete_review(&edge, DEV_A);
    review["request"]["dryRun"] = true.into();
    let (review, together) = (review.to_string(), Barrier::new(500));
    let post = || {
        together.wait();
        guard.post_review(&ca, review.as_bytes())
    };
    let replies: Vec<_> = thread::scope(|scope| {
        let posts: Vec<_> = (0..500).map(|_| scope.spawn(post)).collect();
        posts.into_iter().filter_map(|post| post.join().unwrap().ok()).collect()
    });
    let refused = replies.iter().filter(|reply| reply.body["response"]["allowed"] == false).count();
    assert_eq!(refused, replies.iter().filter(|reply| reply.is_ok()).count(), "a review was allowed");
    assert!(refused > 0, "no review was answered");

    let status = std::fs::read_to_string(format!("/proc/{}/status", guard.process().id())).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    assert!(peak.unwrap() < MEMORY_LIMIT_KIB, "the peak was {peak:?} KiB");
    drill.await_refusal(&edge, "AddressLoss", DEV_A);
}
