//! Routine updates, which get no refusal and no warning.

use harness::{
    Object, Program, objects,
    users::{CI, DEV_A, DEV_B, OPERATOR},
    wait_until,
};
use serde_json::json;

use super::{assert_silent, autoscale, platform_deployment, stored, with_image, with_replicas};
use crate::shared;

#[track_caller]
fn assert_quiet(output: harness::Output) {
    let said = output.assert_ok().text();
    assert!(!said.contains("Warning: ["), "{said}");
}

#[test]
fn own_applies_autoscaling_and_restarts_are_untouched() {
    let scene = shared();
    let web = platform_deployment(scene);
    assert_silent(scene.try_apply(&with_replicas(&with_image(&web, "app:2"), 1), DEV_B, "platform", true));
    assert_silent(autoscale(scene, &web, 2));
    assert_quiet(scene.kubectl(&["-n", web.namespace(), "rollout", "restart", "deploy/web"], DEV_A));
}

#[test]
fn moving_from_client_side_to_server_side_apply_is_untouched() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    for manager in ["kubectl", "pipeline"] {
        let web = objects::deployment(manager, &namespace).labelled("prune-guard.dev/locked", "true");
        scene.run(Program::Kubectl, &["apply", "-f", "-"], &web.to_string(), CI).assert_ok();
        let words = ["apply", "--server-side", "--force-conflicts", "--field-manager", manager, "-f", "-"];
        assert_quiet(scene.run(Program::Kubectl, &words, &with_image(&web, "app:2").to_string(), CI));
        assert_eq!(stored(scene, &web, "/spec/template/spec/containers/0/image"), "app:2");
    }
}

#[test]
fn moving_from_helm_3_to_helm_4_is_untouched() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let web = objects::deployment("web", &namespace);
    scene.helm_release(Program::Helm3, "web", &namespace, std::slice::from_ref(&web), CI).assert_ok();
    let chart = scene.chart_of(&[with_image(&web, "app:2")]);
    assert_quiet(
        scene.helm4(&["upgrade", "web", &chart, "-n", &namespace, "--server-side=true", "--force-conflicts"], CI),
    );
    assert_eq!(stored(scene, &web, "/spec/template/spec/containers/0/image"), "app:2");
    assert!(scene.events(&web, "FieldTakeover").is_empty());
}

#[test]
fn injecting_a_ca_into_a_protected_object_is_untouched() {
    let scene = shared();
    let trusting = |bundle: &str| {
        let client = json!({"url": "https://127.0.0.1:1/convert", "caBundle": bundle});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        objects::crd("injected.example.com/v1", "Gadget")
            .with(json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}))
    };
    let bundle = scene.registration().text("/webhooks/0/clientConfig/caBundle").to_owned();
    let other = scene.get(&objects::configmap("kube-root-ca.crt", "kube-system")).unwrap();
    let encoded = scene.make(&objects::secret("ca", &scene.namespace("updates"), other.text("/data/ca.crt")));
    let crd = scene.make_as(&trusting(encoded.text("/data/value")), DEV_B, "platform");
    assert_silent(scene.try_apply(&trusting(&bundle), OPERATOR, "cainjector", true));
    assert_eq!(stored(scene, &crd, "/spec/conversion/webhook/clientConfig/caBundle"), bundle);
}

#[test]
fn kubernetes_removes_its_own_finalizers() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let claim = scene.make(&objects::pvc("unbound", &namespace));
    assert_eq!(claim["metadata"]["finalizers"], json!(["kubernetes.io/pvc-protection"]));
    let web = scene.make(&objects::deployment("web", &namespace));
    scene.passes(&claim, DEV_A);
    scene.delete_with(&web, json!({"propagationPolicy": "Foreground"}), DEV_A).assert_ok();
    wait_until("both to go", || scene.get(&claim).or(scene.get(&web)).is_none());
    let empty = objects::namespace(&scene.namespace("updates"));
    scene.passes(&empty, DEV_A);
    scene.gone(&empty);
}
