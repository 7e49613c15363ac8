//! Updates against a real API server.

mod conflicts;
mod destructive;
mod takeovers;
mod traffic;
mod untouched;
mod warnings;

use harness::{ControlPlane, MERGE, Object, Reply, Scene, objects, users};
use serde_json::{Value, json};

const IMAGE: &str = "spec.template.spec.containers[name=app].image";

fn with_image(workload: &Value, image: &str) -> Value {
    workload.clone().with(json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}}))
}

fn with_replicas(workload: &Value, replicas: u32) -> Value {
    workload.clone().with(json!({"spec": {"replicas": replicas}}))
}

/// A Deployment in a namespace of its own, applied by the manager `platform`. Returns the manifest.
fn platform_deployment(scene: &Scene) -> Value {
    let web = objects::deployment("web", &scene.namespace("updates"));
    scene.make_as(&web, users::DEV_B, "platform");
    web
}

/// A pipeline's `kubectl apply --server-side --force-conflicts`.
fn force(plane: &ControlPlane, object: &Value) -> Reply {
    plane.try_apply(object, users::CI, "pipeline", true)
}

/// Scales as the HorizontalPodAutoscaler controller does.
fn autoscale(plane: &ControlPlane, workload: &Value, replicas: u32) -> Reply {
    let path = format!("{}/scale?fieldManager=kube-controller-manager", plane.path(workload));
    plane.request("PATCH", &path, MERGE, &json!({"spec": {"replicas": replicas}}), users::OPERATOR)
}

#[track_caller]
fn stored(plane: &ControlPlane, object: &Value, pointer: &str) -> Value {
    plane.get(object).expect("the object is gone").pointer(pointer).cloned().unwrap_or_default()
}

#[track_caller]
fn assert_silent(reply: Reply) {
    let warnings = reply.assert_ok().warnings;
    assert!(!warnings.iter().any(|warning| warning.contains('[')), "{warnings:?}");
}

/// Asserts that the request passed with this warning, and returns the warning.
#[track_caller]
fn warning(reply: Reply, code: &str) -> String {
    let warnings = reply.assert_ok().warnings;
    let found = warnings.iter().find(|warning| warning.contains(&format!("[{code}]")));
    found.unwrap_or_else(|| panic!("no [{code}] in {warnings:?}")).clone()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
