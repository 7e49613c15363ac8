//! Roots that the guard learns from `ownerReferences`.

use harness::{Object, Scene, objects::*, users::*, wait_for};
use serde_json::{Value, json};

use super::support::*;

fn custom(scene: &Scene, ns: &str, kind: &str) -> Value {
    let api = format!("{ns}.example.com/v1");
    scene.make(&crd(&api, kind));
    object(&api, kind, "main", ns)
}

#[test]
fn a_stateful_set_that_deletes_its_claims_is_a_root_whose_approved_cascade_ends() {
    let (scene, ns, person) = stage("stateful");
    let policy = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    let (set, retaining) =
        (scene.make(&statefulset("db", &ns, 1).with(policy)), scene.make(&statefulset("kept", &ns, 1)));
    let [claim, retained] = ["data-db-0", "data-kept-0"].map(|name| {
        wait_for("a claim", || scene.get(&pvc(name, &ns)));
        scene.bind(&pvc(name, &ns), "Delete")
    });
    says(&refused_soon(scene, &set, "CascadeUnsafe", &person), &["data-db-0 (1Gi, DataLoss)"]);
    untouched(scene, &retaining, &person);
    approval(scene, &set);
    scene.passes(&set, &person);
    scene.gone(&claim);
    scene.survives(&retained);
}

#[test]
fn ancestors_of_a_protected_object_are_roots_at_every_level() {
    let (scene, ns, person) = stage("levels");
    let top = scene.make(&custom(scene, &ns, "Platform"));
    let middle = scene.make(&custom(scene, &ns, "Database").child_of(&top));
    scene.bind(&pvc("db", &ns).child_of(&middle), "Delete");
    says(&refused_soon(scene, &top, "CascadeUnsafe", &person), &[&format!("{ns}/db")]);
    scene.refused(&middle, "CascadeUnsafe", OPERATOR);
    untouched(scene, &scene.make(&object(top.api_version(), "Platform", "childless", &ns)), &person);
    scene.delete_with(&top, json!({"propagationPolicy": "Orphan"}), &person).assert_ok();
}

#[test]
fn no_root_is_learnt_through_a_pod_a_scratch_claim_or_an_invalid_reference() {
    let (scene, ns, person) = stage("notroots");
    let [by_pod, by_scratch, by_stale, by_foreign] =
        ["pod", "scratch", "stale", "foreign"].map(|name| scene.make(&configmap(name, &ns)));
    // With a second, living parent, the garbage collector leaves an object whose reference is invalid.
    let anchor = scene.make(&pod("anchor", &ns).child_of(&by_pod));
    let parents = |parents: &[&Value]| {
        let reference = |p: &&Value| json!({"apiVersion": "v1", "kind": p.kind(), "name": p.name(), "uid": p.uid()});
        json!({"metadata": {"ownerReferences": parents.iter().map(reference).collect::<Vec<_>>()}})
    };
    scene.address(&load_balancer("of-pod", &ns).child_of(&anchor));
    let run = pvc("run-affinity-assistant-a-0", &ns).labelled("app.kubernetes.io/component", "affinity-assistant");
    let scratch = scene.bind(&run.child_of(&by_scratch), "Delete");
    scene.address(&load_balancer("of-scratch", &ns).child_of(&scratch));
    let earlier = by_stale.clone().with(json!({"metadata": {"uid": "00000000-0000-0000-0000-000000000000"}}));
    scene.address(&load_balancer("of-stale", &ns).with(parents(&[&earlier, &anchor])));
    let elsewhere = scene.namespace("elsewhere");
    let keeper = scene.make(&pod("keeper", &elsewhere));
    scene.address(&load_balancer("of-foreign", &elsewhere).with(parents(&[&by_foreign, &keeper])));

    let real = scene.make(&configmap("real", &ns));
    scene.address(&load_balancer("of-real", &ns).child_of(&real));
    refused_soon(scene, &real, "CascadeUnsafe", &person);
    for parent in [by_pod, by_scratch, by_stale, by_foreign] {
        scene.dry_delete(&parent, &person).assert_ok();
    }
}

#[test]
fn the_garbage_collector_gets_no_pass_for_a_parent_that_went_unjudged() {
    let (scene, ns, _) = stage("collected");
    let claim = scene.bind(&pvc("db", &ns), "Delete");
    let never_there = configmap("gone", &ns).with(json!({"metadata": {"uid": "00000000-0000-0000-0000-000000000001"}}));
    scene.patch(&claim, json!({}).child_of(&never_there), ADMIN).assert_ok();
    scene.event(&claim, "DataLoss");
    scene.survives(&claim);
    approval(scene, &claim);
    scene.await_pass(&claim, "system:serviceaccount:kube-system:generic-garbage-collector");
}
