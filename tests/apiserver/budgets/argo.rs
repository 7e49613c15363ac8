//! Argo CD's plans, which are known before the first delete.

use harness::{Object, Scene, objects, users};
use serde_json::{Value, json};

use super::world::*;

/// The patch that makes an Application sync one revision while its status describes another.
fn syncing(operation: &str, compared: &str) -> Value {
    let operation = json!({"sync": {"revision": operation, "prune": true}});
    json!({"operation": operation, "status": {
        "sync": {"revision": compared}, "operationState": {"phase": "Running", "operation": operation},
    }})
}

fn deploy(scene: &Scene, name: &str, objects: &[Value]) {
    each(objects, |object| scene.argo_apply(name, object));
}

#[test]
fn an_empty_render_loses_nothing_although_argo_cd_retries_it_after_the_revert() {
    let scene = crate::shared();
    let name = scene.namespace("empty");
    let objects = application(&name, 200);
    deploy(scene, &name, &objects);
    go_live(scene, &name);
    scene.argo_application(&name, &[], &objects, syncing("bad", "bad"));
    assert!(delete(scene, &objects[2], users::ARGOCD).message().contains("[EmptyRender]"));
    let replies = delete_all(scene, &objects, users::ARGOCD);
    assert_eq!((coded(&replies[2..199], "PruneHeld"), replies[0].code()), (197, Some("DataLoss")));
    let held = hold(scene, &name, "EmptyRender", 200);
    assert_eq!((&held["spec"]["revision"], &held["spec"]["inventoryCount"]), (&json!("bad"), &json!(200)));

    scene.argo_application(&name, &objects, &[], syncing("bad", "good"));
    assert_eq!(coded(&delete_all(scene, &objects, users::ARGOCD)[2..199], "PruneHeld"), 197);
    assert_eq!(lost(scene, &objects), 0);

    scene.argo_application(&name, &objects, &[], json!({"status": {"operationState": {"phase": "Failed"}}}));
    await_no_hold(scene, &name);
}

#[test]
fn routine_prunes_need_nobody() {
    let scene = crate::shared();
    for count in [1, 12, 40] {
        let name = scene.namespace("routine");
        let objects = configmaps(&name, 200);
        deploy(scene, &name, &objects[..count]);
        scene.argo_application(&name, &objects[count..], &objects[..count], json!({}));
        all_pass(delete_all(scene, &objects[..count], users::ARGOCD));
    }
}

#[test]
fn a_plan_with_a_failing_member_is_held_whole_until_that_member_is_approved() {
    let scene = crate::shared();
    let name = scene.namespace("member");
    let objects = application(&name, 20);
    let pruned = [objects[2].clone(), objects[0].clone()];
    deploy(scene, &name, &objects);
    go_live(scene, &name);
    scene.argo_application(&name, &objects[3..], &pruned, json!({}));
    assert!(scene.refused(&pruned[0], "PruneHeld", users::ARGOCD).contains("PersistentVolumeClaim"));
    scene.refused(&pruned[1], "DataLoss", users::ARGOCD);
    hold(scene, &name, "DataLoss", 2);

    scene.approve("pvc/db", &["-n", &name], users::DEV_B);
    all_pass(delete_in_order(scene, &pruned, users::ARGOCD));
    await_no_hold(scene, &name);
}

#[test]
fn a_release_covers_its_revision_and_its_candidates_and_nothing_later() {
    let scene = crate::shared();
    let name = scene.namespace("released");
    let objects = configmaps(&name, 20);
    deploy(scene, &name, &objects);
    scene.argo_application(&name, &objects[12..], &objects[..12], syncing("one", "one"));
    scene.refused(&objects[0], "BlastRadius", users::ARGOCD);
    release(scene, &hold(scene, &name, "BlastRadius", 12));
    all_pass(delete_in_order(scene, &objects[..2], users::ARGOCD));
    scene.event(&objects[0], "Approved");

    scene.argo_application(&name, &objects[14..], &objects[2..14], syncing("two", "two"));
    scene.await_refusal(&objects[2], "BlastRadius", users::ARGOCD);
    scene.argo_application(&name, &objects[14..], &objects[2..14], syncing("one", "one"));
    scene.await_pass(&objects[2], users::ARGOCD);
    scene.refused(&objects[13], "BlastRadius", users::ARGOCD);
}

#[test]
fn another_revision_is_judged_afresh_while_a_hold_lasts() {
    let scene = crate::shared();
    let name = scene.namespace("afresh");
    let objects = configmaps(&name, 8);
    deploy(scene, &name, &objects);
    scene.argo_application(&name, &[], &objects, syncing("bad", "bad"));
    scene.refused(&objects[0], "EmptyRender", users::ARGOCD);
    scene.argo_application(&name, &objects[1..], &objects[..1], syncing("fixed", "fixed"));
    scene.await_pass(&objects[0], users::ARGOCD);
}

#[test]
fn a_plan_that_a_later_revision_repeats_is_counted_once() {
    let scene = crate::shared();
    let name = scene.namespace("repeated");
    let objects = configmaps(&name, 200);
    deploy(scene, &name, &objects[..41]);
    scene.argo_application(&name, &objects[40..], &objects[..40], syncing("one", "one"));
    scene.passes(&objects[0], users::ARGOCD);
    // Only the second revision drops this object, so the guard reads that one live.
    scene.argo_application(&name, &objects[41..], &objects[1..41], syncing("two", "two"));
    scene.passes(&objects[40], users::ARGOCD);
}

#[test]
fn objects_that_argo_cd_has_yet_to_make_do_not_dilute_the_share() {
    let scene = crate::shared();
    let name = scene.namespace("renamed");
    let objects = configmaps(&name, 16);
    let (old, new) = objects.split_at(8);
    deploy(scene, &name, old);
    let mut resources = scene.argo_application(&name, new, old, json!({}))["status"]["resources"].take();
    resources.as_array_mut().unwrap().iter_mut().for_each(|entry| entry["status"] = "OutOfSync".into());
    scene.argo_application(&name, new, old, json!({"status": {"resources": resources}}));
    scene.await_refusal(&old[0], "BlastRadius", users::ARGOCD);
}

#[test]
fn a_rollback_whose_plan_is_unknown_is_counted_and_can_be_released() {
    let scene = crate::shared();
    let name = scene.namespace("rollback");
    let objects = configmaps(&name, 20);
    deploy(scene, &name, &objects);
    let claim = scene.argo_apply(&name, &objects::pvc("db", &name));
    scene.bind(&claim, "Delete");
    let objects = [objects, vec![claim]].concat();
    scene.argo_application(&name, &objects, &[], syncing("old", "new"));
    delete_in_order(scene, &objects, users::ARGOCD);
    assert_eq!(lost(scene, &objects), 10);
    let held = hold(scene, &name, "BlastRadius", 11);
    assert_eq!(held.text("/spec/candidates/10/finding"), "DataLoss");
    release(scene, &held);
    all_pass(delete_in_order(scene, &objects[10..], users::ARGOCD));
}

#[test]
fn deleting_a_root_is_judged_by_the_absolute_limits_alone() {
    let scene = crate::shared();
    for (count, passes) in [(50, true), (51, false)] {
        let (name, caller) = (scene.namespace("root"), scene.unique("retirer"));
        let objects = configmaps(&name, count);
        deploy(scene, &name, &objects);
        let root = scene.argo_application(&name, &objects, &[], json!({}));
        if !passes {
            assert!(scene.refused(&root, "CascadeUnsafe", &caller).contains("maxObjects is 50"));
            scene.approve(&format!("application/{name}"), &["-n", "argocd"], users::DEV_B);
        }
        scene.passes(&root, &caller);
        all_pass(delete_all(scene, &objects, users::ARGOCD));
        assert!(holds(scene, &name).is_empty());
    }
}
