//! Updates that destroy, and `FinalizerStripped`.

use harness::{
    JSON, Object, objects,
    users::{ARGOCD, DEV_A, OPERATOR},
    wait_for, wait_until,
};
use serde_json::json;

use super::{assert_says, assert_silent, stored};
use crate::shared;

#[test]
fn a_service_keeps_its_address_until_its_delete_is_approved() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let internal = json!({"spec": {"type": "ClusterIP"}});
    assert_silent(scene.patch(&scene.make(&objects::load_balancer("pending", &namespace)), internal.clone(), DEV_A));

    let front = scene.address(&objects::load_balancer("front", &namespace));
    for user in [DEV_A, ARGOCD] {
        let message = scene.patch(&front, internal.clone(), user).assert_refused("AddressLoss");
        assert_says(&message, &["lb.example.com", "ClusterIP"]);
    }
    assert_eq!(stored(scene, &front, "/spec/type"), "LoadBalancer");
    scene.approve("svc/front", &["-n", &namespace], DEV_A);
    scene.patch(&front, internal, DEV_A).assert_ok();
}

#[test]
fn a_released_volume_keeps_its_data_until_its_delete_is_approved() {
    let scene = shared();
    let claim = scene.bind(&objects::pvc("db", &scene.namespace("updates")), "Retain");
    let volume = objects::volume_for(&claim, "Retain");
    let reclaim = |policy| scene.patch(&volume, json!({"spec": {"persistentVolumeReclaimPolicy": policy}}), DEV_A);
    // While it is bound, the claim's own delete is what is judged.
    assert_silent(reclaim("Delete"));
    assert_silent(reclaim("Retain"));
    scene.passes(&claim, DEV_A);
    wait_until("a released volume", || stored(scene, &volume, "/status/phase") == "Released");

    assert_says(&reclaim("Delete").assert_refused("DataLoss"), &["erases it", claim.namespace()]);
    assert_eq!(stored(scene, &volume, "/spec/persistentVolumeReclaimPolicy"), "Retain");
    scene.approve(&format!("pv/{}", volume.name()), &[], DEV_A);
    reclaim("Delete").assert_ok();
}

#[test]
fn a_finalizer_is_left_to_its_controller_unless_its_removal_is_approved() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let (cloud, aws) = ("service.kubernetes.io/load-balancer-cleanup", "service.k8s.aws/resources");
    let front = objects::load_balancer("front", &namespace);
    let keep = |finalizers: &[&str], user| scene.patch(&front, json!({"metadata": {"finalizers": finalizers}}), user);
    scene.make(&front);
    keep(&[cloud, aws, "example.com/note"], OPERATOR).assert_ok();
    scene.passes(&front, DEV_A);

    assert_silent(keep(&[cloud, aws], DEV_A));
    for user in [DEV_A, ARGOCD] {
        let message = keep(&[aws], user).assert_refused("FinalizerStripped");
        assert_says(
            &message,
            &[cloud, "the cloud controller manager", "a cloud load balancer", "--action remove-finalizer"],
        );
    }
    let flags = ["-n", &namespace, "--action", "remove-finalizer", "--finalizer", cloud];
    assert_says(&scene.approve("svc/front", &flags, DEV_A).text(), &["a cloud load balancer"]);
    assert_says(&keep(&[], DEV_A).assert_refused("FinalizerStripped"), &[aws]);
    assert_eq!(stored(scene, &front, "/metadata/finalizers"), json!([cloud, aws]));
    keep(&[aws], DEV_A).assert_ok();
    assert_silent(keep(&[], OPERATOR));
    scene.gone(&front);
}

#[test]
fn a_finalizer_on_any_custom_resource_is_guarded() {
    let scene = shared();
    scene.make(&objects::crd("updates.example.com/v1", "Machine"));
    let machine = objects::object("updates.example.com/v1", "Machine", "m", &scene.namespace("updates"));
    scene.make(&machine.clone().with_finalizer("machine.cluster.x-k8s.io"));
    let (path, strip) = (format!("{}?dryRun=All", scene.path(&machine)), json!({"metadata": {"finalizers": null}}));
    wait_until("the new kind to be matched", || !scene.request("PATCH", &path, harness::MERGE, &strip, DEV_A).is_ok());
    scene.patch(&machine, strip.clone(), DEV_A).assert_refused("FinalizerStripped");
    assert_silent(scene.patch(&machine, strip, OPERATOR));
}

#[test]
fn a_stuck_namespace_is_finalized_by_hand_only_with_an_approval() {
    let scene = shared();
    let namespace = objects::namespace(&scene.namespace("stuck"));
    let blocker = scene.make(&objects::configmap("blocker", namespace.name()).with_finalizer("example.com/never"));
    scene.passes(&blocker, DEV_A);
    scene.passes(&namespace, DEV_A);
    let finalize = || {
        wait_for("a write that meets no conflict", || {
            let emptied = scene.get(&namespace)?.with(json!({"spec": {"finalizers": []}}));
            let reply = scene.request("PUT", &format!("{}/finalize", scene.path(&namespace)), JSON, &emptied, DEV_A);
            (reply.status != 409).then_some(reply)
        })
    };
    assert_says(&finalize().assert_refused("FinalizerStripped"), &["the namespace controller"]);
    assert_eq!(stored(scene, &namespace, "/spec/finalizers"), json!(["kubernetes"]));
    scene.approve(&format!("ns/{}", namespace.name()), &["--action", "remove-finalizer"], DEV_A);
    finalize().assert_ok();
    scene.gone(&namespace);
    scene.patch(&blocker, json!({"metadata": {"finalizers": null}}), OPERATOR);
}
