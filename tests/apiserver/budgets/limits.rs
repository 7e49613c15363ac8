//! The five limits, for callers and for owners, and other limits for some of them.

use harness::{Object, Scene, objects, users};
use prune_guard::model::ledger::Ledger;
use serde_json::{Value, json};

use super::world::*;

fn cluster_roles(scene: &Scene, count: usize) -> Vec<Value> {
    let role = |_| objects::object("rbac.authorization.k8s.io/v1", "ClusterRole", &scene.unique("counted"), "");
    (0..count).map(role).collect()
}

/// Assets whose own deletion policy keeps them, so that only their number speaks against deleting them.
fn kept_buckets(scene: &Scene, count: usize) -> Vec<Value> {
    let (api, namespace) = (format!("{}.cnrm.cloud.google.com/v1", scene.unique("budgets")), scene.namespace("assets"));
    scene.make(&objects::crd(&api, "Bucket"));
    let bucket = |name: &str| {
        objects::object(&api, "Bucket", name, &namespace).with_finalizer("cnrm.cloud.google.com/finalizer")
    };
    scene.await_refusal(&scene.make(&bucket("probe")), "ExternalAsset", users::DEV_A);
    (0..count).map(|n| bucket(&format!("b{n}")).annotated("cnrm.cloud.google.com/deletion-policy", "abandon")).collect()
}

fn applications(scene: &Scene, count: usize) -> Vec<Value> {
    let spec = json!({"project": "default", "destination": {"server": "https://kubernetes.default.svc"}});
    let application = |_| {
        objects::object("argoproj.io/v1alpha1", "Application", &scene.unique("counted"), "argocd")
            .with_finalizer("resources-finalizer.argocd.argoproj.io")
            .with(json!({"spec": spec}))
    };
    (0..count).map(application).collect()
}

/// Asserts that a caller may delete all but the last of the objects, and that an owner may prune as many but no more.
fn limit_holds(key: &str, most: usize, build: impl Fn(&Scene, usize) -> Vec<Value>) {
    let scene = crate::shared();
    let objects = build(scene, 3 * most + 2);
    let (alone, planned) = objects.split_at(most + 1);
    let caller = scene.unique("sweeper");
    each(alone, |object| scene.make(object));
    all_pass(delete_all(scene, &alone[..most], &caller));
    let message = scene.refused(&alone[most], "BlastRadius", &caller);
    assert!(message.contains(&format!("{key} is {most}")), "{message}");

    // Enough stays for the share not to matter.
    let kept = configmaps("kept", 4 * most);
    let (within, over) = planned.split_at(most);
    for (pruned, passes) in [(within, true), (over, false)] {
        let owner = scene.unique("limited");
        each(pruned, |object| scene.argo_apply(&owner, object));
        scene.argo_application(&owner, &kept, pruned, json!({}));
        let replies = delete_in_order(scene, pruned, users::ARGOCD);
        assert_eq!(lost(scene, pruned), if passes { most } else { 0 }, "{}", replies[0].message());
        if !passes {
            assert!(replies[0].assert_refused("BlastRadius").contains(&format!("{key} is {most}")));
            assert_eq!(coded(&replies, "PruneHeld"), most);
        }
    }
}

#[test]
fn objects_are_limited() {
    limit_holds("maxObjects", 50, |scene, count| configmaps(&scene.namespace("counted"), count));
}

#[test]
fn cluster_scoped_objects_are_limited() {
    limit_holds("maxClusterScoped", 15, cluster_roles);
}

#[test]
fn external_assets_are_limited() {
    limit_holds("maxExternalAssets", 3, kept_buckets);
}

#[test]
fn cascades_are_limited() {
    limit_holds("maxCascades", 3, applications);
}

#[test]
fn the_share_of_an_inventory_is_limited_once_more_than_five_objects_go() {
    let scene = crate::shared();
    for (had, pruned, passes) in [(12, 6, true), (12, 7, false), (6, 5, true), (7, 6, false)] {
        let name = scene.namespace("share");
        let objects = configmaps(&name, had);
        scene.argo(&name, &objects[pruned..], &objects[..pruned]);
        let replies = delete_in_order(scene, &objects[..pruned], users::ARGOCD);
        assert_eq!(lost(scene, &objects), if passes { pruned } else { 0 }, "{pruned} of {had}");
        assert!(passes || replies[0].assert_refused("BlastRadius").contains("maxPercent is 50"));
    }
}

#[test]
fn kubectl_delete_all_stops_at_the_limit_across_any_number_of_owners() {
    let scene = crate::shared();
    let (namespace, caller) = (scene.namespace("everything"), scene.unique("hasty"));
    let objects = configmaps(&namespace, 200);
    let owners: Vec<_> = objects.chunks(20).collect();
    each(&owners, |members| scene.argo(&scene.unique("part"), members, &[]));
    let output = scene.kubectl(&["delete", "configmaps", "--all", "--wait=false", "-n", &namespace], &caller);
    assert!(output.assert_code(1).stderr.contains("[BlastRadius]"));
    assert_eq!(lost(scene, &objects), 50);
    hold(scene, &caller, "BlastRadius", scene.list("v1", "ConfigMap", &namespace).len());
}

#[test]
fn the_policy_gives_other_limits_to_some_owners_and_callers() {
    let scene = &*with_policy(json!({"blastRadius": {"budgets": [
        {"owner": "application/roomy-*", "maxPercent": 100},
        {"owner": "application/argocd/tight-*", "maxObjects": 1},
        {"caller": "intern-*", "maxObjects": 2},
    ]}}));
    for (stem, pruned, passes) in [("roomy", 7, true), ("usual", 7, false), ("tight", 2, false), ("usual", 2, true)] {
        let name = scene.namespace(stem);
        let objects = configmaps(&name, 8);
        scene.argo(&name, &objects[pruned..], &objects[..pruned]);
        delete_in_order(scene, &objects[..pruned], users::ARGOCD);
        assert_eq!(lost(scene, &objects), if passes { pruned } else { 0 }, "{name}");
    }
    for (stem, expected) in [("intern", 2), ("senior", 3)] {
        let objects = loose(scene, 3);
        delete_in_order(scene, &objects, &scene.unique(stem));
        assert_eq!(lost(scene, &objects), expected, "{stem}");
    }
}

#[test]
fn a_custom_kind_is_counted_once_an_inventory_lists_it() {
    let scene = crate::shared();
    let (name, api) = (scene.namespace("custom"), "budgets.example.com/v1");
    scene.make(&objects::crd(api, "Gadget"));
    let gadgets: Vec<_> = (0..8).map(|n| objects::object(api, "Gadget", &format!("g{n}"), &name)).collect();
    scene.argo(&name, &[], &gadgets);
    scene.await_refusal(&gadgets[0], "EmptyRender", users::ARGOCD);
    delete_all(scene, &gadgets, users::ARGOCD);
    assert_eq!(lost(scene, &gadgets), 0);
    hold(scene, &name, "EmptyRender", 8);
}

#[test]
fn mode_warn_reports_an_excess_and_holds_nothing() {
    let scene = &*with_policy(json!({"mode": "Warn", "blastRadius": {"maxObjects": 3}}));
    let (objects, caller) = (loose(scene, 5), scene.unique("warned"));
    let replies = delete_in_order(scene, &objects, &caller);
    let warned: Vec<_> = replies.iter().map(|reply| reply.warns("BlastRadius")).collect();
    assert_eq!((lost(scene, &objects), &warned[..]), (5, &[false, false, false, true, true][..]));

    let name = scene.namespace("warned");
    let rendered = configmaps(&name, 8);
    scene.argo(&name, &[], &rendered);
    assert!(delete_in_order(scene, &rendered, users::ARGOCD)[0].warns("EmptyRender"));
    assert_eq!(lost(scene, &rendered), 8);

    let unit = scene.namespace("warned");
    all_pass(Flux::deploy(scene, &unit, &configmaps(&unit, 8), true).round("empty", &[]));
    assert_eq!([&caller, &name, &unit].map(|name| holds(scene, name).len()), [0; 3]);
}

#[test]
fn a_ledger_that_is_written_again_keeps_its_count_and_stays_out_of_backups() {
    let scene = crate::shared();
    let caller = scene.unique("rewritten");
    all_pass(delete_in_order(scene, &loose(scene, 3), &caller));
    let metadata = ledger(scene, &caller).expect("no ledger")["metadata"].take();
    assert_eq!(metadata["labels"]["velero.io/exclude-from-backup"], "true");
    assert_eq!(metadata["labels"]["prune-guard.dev/record"], "budget");
    let stored = Ledger::parse(metadata["annotations"][LEDGER_KEY].as_str().unwrap());
    assert_eq!(stored.spent(jiff::SignedDuration::from_hours(1), jiff::Timestamp::now()).objects, 3);
}
