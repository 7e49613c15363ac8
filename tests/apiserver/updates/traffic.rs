//! Which updates reach the guard at all.

use harness::{
    APPLY, MERGE, Object, Scene, SceneOptions, objects,
    users::{ARGOCD, DEV_A, DEV_B, OPERATOR},
};
use serde_json::{Value, json};

use super::{autoscale, force, platform_deployment, warning, with_image};

fn reviews(scene: &Scene) -> f64 {
    scene.guard.metric("prune_guard_reviews_total", &[("operation", "UPDATE")]).unwrap_or_default()
}

fn setting(object: &Value, key: &str, value: usize) -> Value {
    object.clone().with(json!({"data": {"a": null, key: value.to_string()}}))
}

#[test]
fn only_updates_that_take_something_away_are_reviewed() {
    // With every entry closed, a condition that fails or costs too much is an error that the caller sees.
    let values = json!({"webhook": {"ordinaryFailurePolicy": "Fail"}});
    let scene =
        &Scene::start_with(env!("CARGO_BIN_EXE_prune-guard"), SceneOptions { values, ..SceneOptions::default() });
    let web = platform_deployment(scene);
    let namespace = web.namespace();
    let [settings, crowded, bare] = ["settings", "crowded", "bare"].map(|name| objects::configmap(name, namespace));
    let front = scene.make(&objects::load_balancer("front", namespace));
    let application = scene.argo(namespace, &[], &[]);
    scene.make_as(&setting(&settings, "theirs", 0), DEV_A, "neighbour");
    scene.try_create(&objects::object("v1", "ConfigMap", "bare", namespace), DEV_A).assert_ok();

    let before = reviews(scene);
    for round in 1..=250 {
        scene.make_as(&setting(&settings, "own", round), DEV_B, "platform");
        scene.make_as(&setting(&settings, &format!("key-{round}"), round), DEV_B, "growing");
        scene.set_status(
            &front,
            json!({"loadBalancer": {"ingress": [{"hostname": format!("lb-{round}.invalid")}]}}),
            OPERATOR,
        );
        scene.patch(&application, json!({"status": {"sync": {"revision": round.to_string()}}}), ARGOCD).assert_ok();
    }
    scene.try_apply(&with_image(&web, "app:2"), DEV_B, "platform", true).assert_ok();
    autoscale(scene, &web, 3).assert_ok();
    scene.kubectl(&["-n", namespace, "rollout", "restart", "deploy/web"], DEV_A).assert_ok();
    let status =
        objects::object("v1", "Service", "front", namespace).with(json!({"status": {"loadBalancer": {"ingress": []}}}));
    let path = format!("{}/status?fieldManager=cloud&force=true", scene.path(&front));
    scene.request("PATCH", &path, APPLY, &status, OPERATOR).assert_ok();

    for manager in 0..50 {
        scene.make_as(&setting(&crowded, &format!("key-{manager}"), 0), DEV_A, &format!("manager-{manager}"));
    }
    scene.make_as(&setting(&crowded, "key-0", 1), DEV_A, "manager-0");
    assert!(scene.get(&bare).unwrap()["metadata"]["managedFields"].is_null());
    scene.request("PATCH", &scene.path(&bare), MERGE, &json!({"data": {"a": "2"}}), DEV_A).assert_ok();
    force(scene, &bare).assert_ok();
    assert_eq!(reviews(scene), before);

    warning(force(scene, &setting(&crowded, "key-49", 1)), "FieldTakeover");
    assert_eq!(reviews(scene), before + 1.0);

    // The costliest object that is still compared, and the first that is left to the guard.
    for manager in 50..102 {
        scene.make_as(&setting(&crowded, &format!("key-{manager}"), 0), DEV_A, &format!("manager-{manager}"));
    }
    assert_eq!(reviews(scene), before + 2.0);

    // Without the guard, a takeover passes unless the chart closes that entry, and what destroys does not.
    scene.install(harness::Program::Helm4, json!({"webhook": {"ordinaryFailurePolicy": "Ignore"}})).assert_ok();
    scene.await_webhook_configurations();
    scene.guard.kill();
    force(scene, &with_image(&web, "app:3")).assert_ok();
    let reply = scene.patch(&front, json!({"spec": {"type": "ClusterIP"}}), DEV_A);
    assert!(reply.message().contains("destructive.prune-guard.dev"), "{}", reply.message());
    scene.patch(&front, json!({"metadata": {"labels": {"a": "1"}}}), DEV_A).assert_ok();
}
