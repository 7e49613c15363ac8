//! What no budget is charged for. Each caller here may delete two objects, so a counted delete shows at once.

use harness::{Object, Scene, objects, users, wait_until};
use serde_json::{Value, json};

use super::world::*;

fn two_objects() -> Value {
    json!({"blastRadius": {"maxObjects": 2}})
}

/// Asserts that the caller's budget is whole: two deletes pass, and a third does not.
#[track_caller]
fn unspent(scene: &Scene, caller: &str) {
    let name = scene.namespace("counted");
    let objects = configmaps(&name, 3);
    // Owned, so that they are no churn for a service account either.
    scene.argo(&name, &objects, &[]);
    all_pass(delete_in_order(scene, &objects[..2], caller));
    scene.refused(&objects[2], "BlastRadius", caller);
}

#[test]
fn dry_runs_and_approved_deletes_are_not_counted() {
    let scene = &*with_policy(two_objects());
    let (objects, caller) = (loose(scene, 3), scene.unique("careful"));
    all_pass(objects.iter().map(|object| scene.dry_delete(object, &caller)).collect());
    assert!(ledger(scene, &caller).is_none());
    scene.approve("configmap/c0", &["-n", objects[0].namespace()], users::DEV_B);
    scene.passes(&objects[0], &caller);
    unspent(scene, &caller);
}

#[test]
fn a_delete_that_is_reviewed_again_is_counted_once() {
    let scene = &*with_policy(two_objects());
    let (objects, caller) = (loose(scene, 3), scene.unique("persistent"));
    // A webhook that cannot be reached fails each attempt after the guard has allowed it.
    let obstacle = scene.make(&objects::webhook_configuration("Validating", &caller).with(json!({"webhooks": [{
        "name": "obstacle.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": objects[0].namespace()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["DELETE"]}],
    }]})));
    scene.await_webhook_configurations();
    (0..4).for_each(|_| assert_eq!(scene.delete(&objects[0], &caller).status, 500));
    assert!(ledger(scene, &caller).is_some());
    scene.passes(&obstacle, users::ADMIN);
    scene.await_webhook_configurations();
    all_pass(delete_in_order(scene, &objects[..2], &caller));
    scene.refused(&objects[2], "BlastRadius", &caller);
}

#[test]
fn finished_jobs_are_churn_and_running_ones_are_not() {
    let scene = &*with_policy(two_objects());
    let (namespace, caller) = (scene.namespace("jobs"), scene.unique("cleaner"));
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    let job = |n| {
        // With nothing to complete, the Job controller finishes it at once.
        let spec = json!({"spec": {"completions": if n < 3 { 0 } else { 1 }, "template": pod}});
        scene.make(&objects::object("batch/v1", "Job", &format!("j{n}"), &namespace).with(spec))
    };
    let jobs: Vec<_> = (0..6).map(job).collect();
    for job in &jobs[..3] {
        wait_until("a finished Job", || !scene.get(job).unwrap().text("/status/completionTime").is_empty());
    }
    all_pass(delete_in_order(scene, &jobs[..5], &caller));
    scene.refused(&jobs[5], "BlastRadius", &caller);
}

#[test]
fn released_volumes_and_scratch_claims_are_churn() {
    let scene = &*with_policy(two_objects());
    let namespace = scene.namespace("scratch");
    let caller = scene.unique("storage");
    let mut volume = objects::volume_for(&objects::pvc("old", &namespace), "Delete");
    volume["spec"]["claimRef"]["uid"] = "00000000-0000-0000-0000-000000000000".into();
    scene.make(&volume);
    wait_until("a released volume", || scene.get(&volume).unwrap()["status"]["phase"] == "Released");
    scene.passes(&volume, &caller);

    let pod = scene.make(&objects::pod("worker", &namespace));
    let claim = scene.make(&objects::pvc("worker-tmp", &namespace).child_of(&pod));
    scene.passes(&claim, &caller);
    unspent(scene, &caller);
}

#[test]
fn a_generated_configmap_is_churn_only_while_its_successor_exists() {
    let scene = &*with_policy(two_objects());
    let (namespace, caller) = (scene.namespace("generated"), scene.unique("tidy"));
    let generation =
        |hash| ["a", "b", "c"].map(|stem| scene.make(&objects::configmap(&format!("{stem}-{hash}"), &namespace)));
    let (old, new) = (generation("2456789bcd"), generation("fghkmt2456"));
    all_pass(delete_in_order(scene, &old, &caller));
    all_pass(delete_in_order(scene, &new[..2], &caller));
    scene.refused(&new[2], "BlastRadius", &caller);
}

#[test]
fn a_generated_configmap_is_churn_if_argo_cd_is_about_to_make_its_successor() {
    let scene = crate::shared();
    let name = scene.namespace("generated");
    let generation = |hash| (0..60).map(|n| objects::configmap(&format!("s{n}-{hash}"), &name)).collect::<Vec<_>>();
    let old = generation("2456789bcd");
    each(&old, |object| scene.argo_apply(&name, object));
    scene.argo_application(&name, &generation("fghkmt2456"), &old, json!({}));
    all_pass(delete_all(scene, &old, users::ARGOCD));
}

#[test]
fn a_family_of_names_that_end_in_ids_is_no_churn() {
    let scene = &*with_policy(json!({}));
    let name = scene.namespace("family");
    let family: Vec<_> = (0..12).map(|n| objects::configmap(&format!("board-abcdef{n:04}"), &name)).collect();
    Flux::deploy(scene, &name, &family, true).round("empty", &[]);
    assert_eq!(lost(scene, &family), 5);
}

#[test]
fn a_ci_runner_that_makes_and_deletes_a_thousand_secrets_is_never_held() {
    let scene = crate::shared();
    let namespace = scene.namespace("runner");
    let runner = format!("system:serviceaccount:{namespace}:runner");
    let secrets: Vec<_> = (0..1000).map(|n| objects::secret(&format!("job{n}"), &namespace, "x")).collect();
    all_pass(each(&secrets, |secret| {
        scene.try_create(secret, &runner).assert_ok();
        scene.delete(secret, &runner)
    }));
    assert!(ledger(scene, &format!("{namespace}-runner")).is_none());
}

#[test]
fn a_service_account_is_counted_for_what_is_older_than_churn_age() {
    let scene = &*with_policy(json!({"blastRadius": {"maxObjects": 2, "churnAge": "1s"}}));
    let objects = loose(scene, 3);
    let made = objects::timestamp(0);
    wait_until("the objects to age", || objects::timestamp(-1) > made);
    let runner = format!("system:serviceaccount:{}:runner", objects[0].namespace());
    all_pass(delete_in_order(scene, &objects[..2], &runner));
    scene.refused(&objects[2], "BlastRadius", &runner);
}
