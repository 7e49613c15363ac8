//! The journal, `history`, `undo` and volume grace.

mod failures;
mod history;
mod kinds;
mod undo;
mod volumes;

use std::sync::LazyLock;

use harness::{GUARD, Object, Output, Scene, objects::*, users::*};
use serde_json::{Value, json};

const GRACE: &str = "prune-guard.dev/grace";

/// A cluster that keeps Secrets' values and volumes.
fn keeping() -> &'static Scene {
    static SCENE: LazyLock<Scene> = LazyLock::new(|| {
        let journal = json!({"secretData": true, "volumeGrace": "24h"});
        Scene::with_policy(crate::BINARY, json!({"journal": journal}))
    });
    &SCENE
}

/// A new Namespace, and a person whose deletes are an action of their own.
fn place(scene: &Scene, stem: &str) -> (String, String) {
    let namespace = scene.namespace(stem);
    (namespace.clone(), format!("dev-of-{namespace}"))
}

fn history(scene: &Scene, arguments: &[&str]) -> Vec<Value> {
    let listed = scene.cli(&[&["history", "-o", "json"], arguments].concat(), ADMIN).assert_ok().json();
    listed.as_array().unwrap().clone()
}

fn names(action: &Value) -> Vec<&str> {
    action["objects"].as_array().unwrap().iter().map(|object| object.text("/name")).collect()
}

fn undo(scene: &Scene, arguments: &[&str]) -> Output {
    scene.cli(&[&["undo"], arguments].concat(), DEV_A)
}

/// The object without what the server and its controllers set.
fn as_written(mut object: Value) -> Value {
    let set = ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"];
    object["metadata"].as_object_mut().unwrap().retain(|key, _| !set.contains(&key.as_str()));
    object["metadata"]["annotations"]["pv.kubernetes.io/bound-by-controller"] = Value::Null;
    object["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten().for_each(|it| it["uid"] = Value::Null);
    object["status"] = Value::Null;
    object
}

fn chunks(scene: &Scene) -> Vec<Value> {
    scene.list("v1", "Secret", GUARD).into_iter().filter(|secret| secret["type"] == "prune-guard.dev/journal").collect()
}

fn volume_of(scene: &Scene, claim: &Value) -> Value {
    scene.get(&volume_for(claim, "Delete")).unwrap()
}

fn reclaim_policy(scene: &Scene, claim: &Value) -> String {
    volume_of(scene, claim).text("/spec/persistentVolumeReclaimPolicy").into()
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in: {text}"));
}
