//! Many Namespaces, or many deletes of one owner, at the same moment.

use std::time::Duration;

use harness::users::{ADMIN, ARGOCD, CI, DEV_A};
use harness::{Fault, Object, Scene, SceneOptions, objects, wait_until};
use serde_json::{Value, json};

use super::stage::Drill;
use crate::budgets::world::{all_pass, coded, configmaps, each, hold, holds, lost, wave};

const NAMESPACES: usize = 30;

fn reads(scene: &Scene) -> f64 {
    scene.guard.metric("prune_guard_api_calls_total", &[("verb", "read")]).unwrap()
}

/// An Application in the middle of the sync that prunes all of its ConfigMaps.
fn empty_render(scene: &Scene, count: usize) -> (String, Vec<Value>) {
    let name = scene.namespace("emptied");
    let objects = each(&configmaps(&name, count), |object| scene.argo_apply(&name, object));
    scene.argo_application(&name, &[], &objects, json!({}));
    (name, objects)
}

#[test]
fn namespaces_that_go_together_share_their_reads_and_hide_nothing() {
    let mut options = SceneOptions::default();
    // The namespace controller would keep both cores busy with what passes.
    options.plane.no_controllers = true;
    let scene = Scene::start_with(crate::BINARY, options);
    let kinds: Vec<_> =
        (0..60).map(|at| objects::crd(&format!("g{}.example.com/v1", at % 6), &format!("Thing{at}"))).collect();
    each(&kinds, |kind| scene.make(kind));
    let several = || (0..NAMESPACES).map(|_| objects::namespace(&scene.namespace("burst"))).collect::<Vec<_>>();
    let (empty, disposable) = (several(), several());
    for namespace in &disposable {
        scene.make(&namespace.clone().labelled("prune-guard.dev/disposable", "true"));
        scene.make(&objects::configmap("keep", namespace.name()).labelled("prune-guard.dev/locked", "true"));
    }
    scene.make(&objects::object("g1.example.com/v1", "Thing7", "one", empty[0].name()));
    scene.await_pass(&empty[1], DEV_A);

    let before = reads(&scene);
    scene.dry_delete(&empty[1], DEV_A).assert_ok();
    let (one, before) = (reads(&scene) - before, reads(&scene));
    let mut replies = wave(&scene, &empty, CI);
    let all = reads(&scene) - before;
    replies.remove(0).assert_refused("NamespaceNotEmpty");
    all_pass(replies);
    // How many rounds of lists it takes depends on how the deletes arrive. With no sharing it takes thirty.
    assert!(all < one * 8.0, "{all} reads for all, and {one} for one");

    assert_eq!(coded(&wave(&scene, &disposable, DEV_A), "Locked"), NAMESPACES);
    disposable.iter().chain(&empty[..1]).for_each(|namespace| scene.survives(namespace));
}

#[test]
fn reads_that_the_guard_gives_up_on_stop_no_other_owners_prune() {
    let drill = Drill::start(json!({}));
    let (home, slow) = (drill.namespace("routine"), objects::namespace(&drill.namespace("slow")));
    let [kept, pruned] = ["kept", "pruned"].map(|name| objects::configmap(name, &home));
    drill.argo(&home, &[kept], std::slice::from_ref(&pruned));
    let inside = format!("/namespaces/{}/", slow.name());
    let _fault = drill.proxy().inject(Fault::Silence, move |call| call.reads(&inside));
    drill.refused(&slow, "EvidenceUnavailable", DEV_A);
    drill.passes(&pruned, ARGOCD);
}

#[test]
fn a_plan_that_outlasts_its_review_is_still_judged_and_held() {
    let drill = Drill::start(json!({}));
    let (name, objects) = empty_render(&drill, 20);
    let members = format!("/namespaces/{name}/configmaps");
    let _slow = drill.proxy().inject(Fault::Delay(Duration::from_secs(9)), move |call| call.reads(&members));
    drill.refused(&objects[0], "EvidenceUnavailable", ARGOCD);
    hold(&drill, &name, "EmptyRender", 20);
}

#[test]
fn a_held_owners_deletes_are_refused_from_memory() {
    let drill = Drill::start(json!({}));
    let (name, objects) = empty_render(&drill, 300);
    let scene = &*drill;
    assert!(wave(scene, &objects, ARGOCD).iter().all(|reply| !reply.is_ok()));
    hold(scene, &name, "EmptyRender", 300);
    let before = reads(scene);
    assert_eq!(coded(&each(&objects, |object| scene.delete(object, ARGOCD)), "PruneHeld"), 300);
    let read = reads(scene) - before;
    assert!(read < 100.0, "{read} reads for 300 refusals");
}

#[test]
fn an_empty_render_loses_nothing_and_is_held_once_when_the_guard_is_starved() {
    let drill = Drill::start(json!({}));
    let (scene, (name, objects)) = (&*drill, empty_render(&drill, 200));
    scene.guard.starved(|| wave(scene, &objects, ARGOCD));
    assert_eq!(lost(scene, &objects), 0);
    hold(scene, &name, "EmptyRender", 200);
    assert_eq!(holds(scene, &name).len(), 1);
    scene.passes(&objects[0], ADMIN);
}

#[test]
fn an_empty_render_loses_nothing_when_a_replica_dies_in_it() {
    let drill = Drill::without_guard(json!({}));
    let replicas = [(); 2].map(|()| drill.replica(&[]));
    drill.bring_up(&[&replicas[0]]);
    let (scene, (name, objects)) = (&*drill, empty_render(&drill, 300));
    // Leaves connections open to the replica that will die. A new one would hang in its handshake, and the API server
    // would send the request over another.
    let bystanders = each(&configmaps(&scene.namespace("bystanders"), 16), |object| scene.make(object));
    each(&bystanders, |object| scene.dry_delete(object, ARGOCD));
    replicas[1].start();
    drill.balancer().await_ready(2);
    replicas[0].signal("STOP");
    let replies = std::thread::scope(|scope| {
        let deletes = scope.spawn(|| wave(scene, &objects, ARGOCD));
        wait_until("the first verdict", || !holds(scene, &name).is_empty() || deletes.is_finished());
        replicas[0].kill();
        deletes.join().unwrap()
    });
    assert!(replies.iter().any(|reply| reply.status == 500), "the replica died with no request in its hands");
    assert_eq!(lost(scene, &objects), 0);
    scene.delete(&objects[0], ARGOCD);
    hold(scene, &name, "EmptyRender", 300);
    scene.passes(&objects[0], ADMIN);
}
